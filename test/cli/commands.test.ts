// What only a real process shows: files, pipes, signals and exit codes.

import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, open, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { clientsOf, numbers, ownBroker, recordsFor } from '../support/clients.js'
import { runNode, startNode } from '../support/node-process.js'
import { temporaryDirectory } from '../storage/temporary-directory.js'

const MAIN = 'dist/cli/main.js'
const odradek = (line, input) => runNode([MAIN, ...line.split(' ')], input)

async function startBrokerProcess(...flags) {
  const child = startNode([MAIN, 'broker', '--port', '0', ...flags])
  const [line] = await once(child.stdout, 'data')
  const [, address] = /^listening on (127\.0\.0\.1:\d+)\n$/.exec(line)
  return { child, address }
}

test('what is produced survives a restart of the broker, and is consumed', async () => {
  const directory = await mkdtemp(join(tmpdir(), 'odradek-'))
  onTestFinished(() => rm(directory, { recursive: true }))
  const [config, input, dataDir] = ['server.properties', 'input.txt', 'data'].map((name) =>
    join(directory, name),
  )
  await writeFile(
    config,
    '\ufeffnum.partitions = 3 \r\n# a comment\r\nauto.create.topics.enable=false\r\n',
  )
  await writeFile(input, 'a:1\na:2:x\n')
  const flags = [
    '--data-dir',
    dataDir,
    '--config',
    config,
    '--set',
    'auto.create.topics.enable=true',
  ]

  const first = await startBrokerProcess(...flags)
  expect(await odradek(`produce t ${input} -b ${first.address} --key-separator :`)).toMatchObject({
    status: 0,
    stderr: '',
  })
  first.child.kill('SIGTERM')
  expect(await once(first.child, 'exit')).toEqual([0, null])

  const { address } = await startBrokerProcess(...flags)
  expect(await odradek(`consume t -b ${address} --exit --key-separator =`)).toMatchObject({
    status: 0,
    stdout: 'a=1\na=2:x\n',
  })
  expect(
    await clientsOf(address).producer().send({ topic: 't', partition: 2, value: 'x' }),
  ).toMatchObject({ partition: 2 })
})

test('consume passes bytes through, from an offset and up to a count', async () => {
  const clients = await ownBroker()
  await clients
    .producer()
    .sendMany(recordsFor('t', ['skipped', Buffer.from([0xff, 0x1b]), null, 'not reached']))
  const { bytes, status } = await odradek(
    `consume t -b ${clients.brokers} --partition 0 --offset 1 -n 2`,
  )
  expect([status, ...bytes]).toEqual([0, 0xff, 0x1b, 10, 10])
})

test('consume --group carries on after exactly what it has printed', async () => {
  const clients = await ownBroker()
  await clients.producer().sendMany(recordsFor('t', numbers(5)))
  const consume = `consume t -b ${clients.brokers} --group g`
  expect(await odradek(`${consume} -n 2`)).toMatchObject({ status: 0, stdout: '0\n1\n' })

  const child = startNode([MAIN, ...consume.split(' ')])
  expect(`${await once(child.stdout, 'data')}`).toBe('2\n3\n4\n')
  child.kill('SIGINT')
  expect(await once(child, 'exit')).toEqual([0, null])
  expect(await odradek(`${consume} --exit`)).toMatchObject({ status: 0, stdout: '' })
})

test('consume ends quietly when its reader does', async () => {
  const clients = await ownBroker()
  await clients.producer().sendMany(
    recordsFor(
      't',
      numbers(5000).map((n) => n.padEnd(1000)),
    ),
  )
  const child = startNode([MAIN, 'consume', 't', '-b', clients.brokers])
  child.stdout.once('data', () => child.stdout.destroy())
  expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual(['', [0, null]])
})

test('a misspelt setting stops the broker and names the right one', async () => {
  expect(await odradek('broker --memory --port 0 --set num.partition=3')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("'num.partitions'"),
  })
})

test('consume fails, and commits nothing, when a file takes only part of a write', async () => {
  const clients = await ownBroker()
  await clients.producer().sendMany(recordsFor('t', ['x'.repeat(5000)]))
  const file = join(await temporaryDirectory(), 'out')
  const consume = `consume t -b ${clients.brokers} --group g --exit`
  const script = `ulimit -f 1; exec "$0" ${MAIN} ${consume} > "$1"`
  const child = spawn('sh', ['-c', script, process.execPath, file])
  expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual([
    expect.stringContaining('EFBIG'),
    [1, null],
  ])
  expect(await clients.admin().describeGroup({ groupId: 'g' })).toMatchObject({ lag: 1 })
})

test('SIGTERM ends a produce whose named pipe is silent', async () => {
  const clients = await ownBroker()
  const topic = await clients.topic()
  const path = join(await temporaryDirectory(), 'pipe')
  execFileSync('mkfifo', [path])
  const child = startNode([MAIN, 'produce', topic, path, '-b', clients.brokers])
  await using pipe = await open(path, 'w')
  await pipe.write('a\n')
  await expect.poll(() => clients.readValues(topic)).toEqual(['a'])
  child.kill('SIGTERM')
  expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual([
    expect.stringContaining('Interrupted. Records stored: 1.'),
    [1, null],
  ])
})

test("a group's id cannot command a terminal from the broker's log", async () => {
  const { child, address } = await startBrokerProcess('--memory')
  await clientsOf(address).producer().send({ topic: 't', value: 'x' })
  await odradek(`consume t -b ${address} --exit --group g\x9b\u202e`)
  child.kill('SIGTERM')
  const log = await text(child.stderr)
  expect(log).toContain('g\\u009b\\u202e')
  expect(log).not.toMatch(/[\x9b\u202e]/)
})
