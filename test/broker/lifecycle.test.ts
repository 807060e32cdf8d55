import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { startBroker } from '../../src/broker/index.js'
import { resolveOptions } from '../../src/broker/options.js'
import { resolveBrokerSettings } from '../../src/broker/settings.js'
import { parseAddress } from '../../src/network/address.js'
import { Fetch } from '../../src/protocol/apis/fetch.js'
import { batchOf, valuesIn } from '../storage/batches.js'
import { flipByte, SEGMENTS } from '../storage/open-log.js'
import { systemError } from '../storage/simulated-disk.js'
import { temporaryDirectory } from '../storage/temporary-directory.js'
import { steppedClock } from './stepped-clock.js'
import { watchedNetwork } from './watched-network.js'
import { fetchBody, startWithTopic, WireClient } from './wire-client.js'

async function started(options) {
  const broker = await startBroker(options)
  onTestFinished(() => broker.close())
  return broker
}

describe('options', () => {
  test.each([
    [{ datadir: 'x' }, /Did you mean 'dataDir'/],
    [{ port: 70_000 }, /'port' must be a whole number/],
    [{ host: '0.0.0.0' }, /insecure/],
    [{ host: '127.example.invalid' }, /insecure/],
    [{ config: { numPartitions: 3 } }, /Did you mean 'num.partitions'/],
    [{ config: { 'num.partitions': '3x' } }, /'num.partitions' must be a whole number.*'3x'/],
    [{ config: { 'log.sync.enable': 'no' } }, /must be one of true, false/],
    [{ config: { 'advertised.listeners': 'SSL://a:1' } }, /no TLS/],
  ])('refuses %j', (options, message) => {
    expect(() => resolveOptions(options)).toThrow(message)
  })

  test('rejects rather than throws', async () => {
    await expect(startBroker({ prot: 1 })).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  })

  test('allows another host when told that this is insecure', () => {
    expect(resolveOptions({ host: '0.0.0.0', insecure: true }).host).toBe('0.0.0.0')
  })

  test('reads settings from text as Kafka does', () => {
    const config = { 'num.partitions': ' 3 ', 'auto.create.topics.enable': 'FALSE' }
    expect(resolveBrokerSettings(config)).toMatchObject({
      'num.partitions': 3,
      'auto.create.topics.enable': false,
    })
  })
})

describe('starting', () => {
  test('serves from memory on a loopback port by default, and forgets all when disposed', async () => {
    const broker = await startBroker()
    expect(broker.address).toMatch(/^127\.0\.0\.1:\d+$/)
    const client = new WireClient(broker.address)
    await client.createTopic('orders')
    await client.produce(batchOf(['a']))
    expect((await client.fetch()).values).toEqual(['a'])
    await broker[Symbol.asyncDispose]()
    await Promise.all([broker.stopped, broker.close(), client.closed])
    const next = await started(parseAddress(broker.address))
    expect((await new WireClient(next.address).fetch()).error).toBe('UNKNOWN_TOPIC_OR_PARTITION')
  })

  test('finds its records again on disk, on the same port', async () => {
    const dataDir = join(temporaryDirectory(), 'new', 'data')
    const first = await started({ dataDir })
    const client = new WireClient(first.address)
    await client.createTopic('orders')
    await client.produce(batchOf(['a']))
    await first.close()
    expect(valuesIn(readFileSync(join(dataDir, 'orders-0/00000000000000000000.log')))).toEqual([
      'a',
    ])
    await started({ dataDir, ...parseAddress(first.address) })
    expect((await new WireClient(first.address).fetch()).values).toEqual(['a'])
  })

  test('uses a linked directory, and passes over what else it holds', async () => {
    const [target, dataDir] = [temporaryDirectory(), join(temporaryDirectory(), 'my data')]
    symlinkSync(target, dataDir)
    mkdirSync(join(target, 'lost+found'))
    const first = await started({ dataDir })
    const client = new WireClient(first.address)
    await client.createTopic('orders')
    await client.produce(batchOf(['a']))
    await first.close()
    mkdirSync(join(target, 'notes-2026'))
    writeFileSync(join(target, 'broker.log-20260101'), 'text')
    const second = await started({ dataDir })
    expect((await new WireClient(second.address).fetch()).values).toEqual(['a'])
  })

  test.each([
    ['is gone', (disk) => disk.remove('/data/metadata'), 'DATA_DIRECTORY_MISMATCH', /orders-0/],
    [
      'is damaged',
      (disk) => disk.alter('/data/metadata/00000000000000000000.log', flipByte(-5)),
      'DATA_DAMAGED',
      /metadata/,
    ],
  ])('refuses partitions whose metadata %s', async (_, damage, code, message) => {
    const { broker, client, disk } = await startWithTopic()
    await client.produce(batchOf(['a']))
    await broker.close()
    damage(disk)
    await expect(startWithTopic({ disk })).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    })
  })

  test('refuses a directory or a port that is in use, and holds on to neither', async () => {
    const [dataDir, otherDir] = [temporaryDirectory(), temporaryDirectory()]
    const { port } = parseAddress((await started({ dataDir })).address)
    await expect(startBroker({ dataDir })).rejects.toMatchObject({ code: 'DATA_DIRECTORY_LOCKED' })
    await expect(startBroker({ dataDir: otherDir, port })).rejects.toMatchObject({
      code: 'LISTEN_FAILED',
    })
    await started({ dataDir: otherDir })
  })
})

describe('stopping', () => {
  test('first answers the requests that it has read', async () => {
    const network = watchedNetwork()
    const config = { 'queued.max.request.bytes': 1 }
    const { broker, client, disk } = await startWithTopic({ config, network })
    const syncs = disk.hold('sync', SEGMENTS)
    const stored = Promise.all([...'abc'].map((value) => client.produce(batchOf([value]))))
    await expect.poll(() => [syncs.count(), network.ends[0].frames]).toEqual([1, 3])
    const closed = broker.close()
    syncs.release()
    expect((await stored).map(({ baseOffset }) => baseOffset)).toEqual([0, 1, 2])
    await closed
    expect(disk.openFiles).toBe(0)
  })

  test('waits only so long for a client that does not read', async () => {
    const [clock, network] = [steppedClock(), watchedNetwork()]
    const { broker, client } = await startWithTopic({ clock, network })
    await client.produce(batchOf(['x'.repeat(1_000_000)]))
    client.link.pause()
    for (let n = 0; n < 100; n++) client.post(Fetch, 12, fetchBody([{}]))
    await expect.poll(() => network.ends[0].link.unsentBytes).toBeGreaterThan(2 ** 20)
    const closed = broker.close()
    await expect.poll(() => clock.hasTimerOf(5000)).toBe(true)
    clock.advance(5000)
    await closed
    expect([...clock.timers]).toEqual([])
  })

  test('happens by itself when the metadata cannot be synced', async () => {
    const { broker, client, disk } = await startWithTopic()
    disk.failOnce('sync', /metadata/, systemError('EIO', 'write'))
    expect((await client.createTopic('new')).error).toBe('REQUEST_TIMED_OUT')
    await client.closed
    await broker.close()
    await expect(broker.stopped).rejects.toThrow(/metadata is offline/)
  })

  test('does not happen when the disk is only full', async () => {
    const { client, disk } = await startWithTopic()
    disk.freeBytes = 10
    expect((await client.createTopic('new')).errorMessage).toMatch(/no room/)
    disk.freeBytes = Infinity
    expect((await client.createTopic('new')).error).toBe('NONE')
  })
})
