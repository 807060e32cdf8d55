import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Partition } from '../../src/broker/partition.js'
import { Replicas } from '../../src/broker/replicas.js'
import { DeleteRecords } from '../../src/protocol/apis/delete-records.js'
import { DeleteTopics } from '../../src/protocol/apis/delete-topics.js'
import { Fetch } from '../../src/protocol/apis/fetch.js'
import { errorName } from '../../src/protocol/errors.js'
import { batchOf, valuesIn } from '../storage/batches.js'
import { steppedClock } from './stepped-clock.js'
import { fetchBody, startWithTopic } from './wire-client.js'

const WAIT_MS = 12_345
const EVICTION_MS = 120_000
const SLOTS = 'max.incremental.fetch.session.cache.slots'

const firstPartitions = (count) => Array.from({ length: count }, (_, partition) => ({ partition }))

/** The client's side of a session. `said` has each partition of a response: its values or error. */
function newSession(client, { version = 12, ...common } = {}) {
  const session = {
    id: 0,
    epoch: 0,
    async fetch(wanted = [], { forget = [], via = client, ...options } = {}) {
      const { topic = 'orders', topicId } = { ...common, ...options }
      const body = fetchBody(wanted, {
        sessionId: session.id,
        sessionEpoch: session.epoch++,
        forgottenTopicsData: [{ topic, topicId, partitions: forget }],
        ...common,
        ...options,
      })
      const response = await via.request(Fetch, options.version ?? version, body)
      if (response.errorCode === 0) session.id = response.sessionId
      const partitions = response.responses.flatMap((each) => each.partitions)
      const said = partitions.map(({ partitionIndex, errorCode, records }) => [
        partitionIndex,
        errorCode === 0 ? valuesIn(records).join('') : errorName(errorCode),
      ])
      return { error: errorName(response.errorCode), partitions, said: Object.fromEntries(said) }
    },
  }
  return session
}

async function openSession(client, partitionCount = 2, options = {}) {
  const session = newSession(client, options)
  await session.fetch(firstPartitions(partitionCount))
  return session
}

function spyOn(prototype, method) {
  const spy = vi.spyOn(prototype, method)
  onTestFinished(() => spy.mockRestore())
  return spy
}

describe('a fetch session', () => {
  test.each([7, 12, 13, 18])('names only what has changed, in version %i', async (version) => {
    const { client, topicId } = await startWithTopic()
    const session = newSession(client, { version, topicId })
    expect((await session.fetch(firstPartitions(2))).said).toEqual({ 0: '', 1: '' })
    expect(session.id).toBeGreaterThan(0)
    expect((await session.fetch()).said).toEqual({})

    await client.produce(batchOf(['a']), { partition: 1 })
    expect((await session.fetch()).said).toEqual({ 1: 'a' })
    expect((await session.fetch()).said, 'until the client moves on').toEqual({ 1: 'a' })
    expect((await session.fetch([{ partition: 1, fetchOffset: 1 }])).said).toEqual({})
    expect((await session.fetch([{ partition: 1, fetchOffset: 0 }])).said).toEqual({ 1: 'a' })
  })

  test('is woken by a partition that the request does not name', async () => {
    const clock = steppedClock()
    const { client, connect } = await startWithTopic({ clock })
    const session = await openSession(client)
    const fetched = session.fetch([], { maxWaitMs: WAIT_MS, minBytes: 100 })
    await expect.poll(() => clock.hasTimerOf(WAIT_MS)).toBe(true)
    const producer = connect()
    for (const value of 'ab') await producer.produce(batchOf([value]))
    expect((await fetched).said).toEqual({ 0: 'ab' })
  })

  test('forgets partitions, takes them back, and ends with the last', async () => {
    const { client } = await startWithTopic()
    const session = await openSession(client)
    await client.produce(batchOf(['a']))
    expect((await session.fetch([], { forget: [0, 7] })).said).toEqual({})
    await client.produce(batchOf(['b']))
    expect((await session.fetch()).said).toEqual({})
    expect((await session.fetch([{ partition: 0 }])).said).toEqual({ 0: 'ab' })

    const { id } = session
    expect(await session.fetch([], { forget: [0, 1] })).toMatchObject({ error: 'NONE', said: {} })
    expect(session.id).toBe(0)
    expect((await session.fetch([], { sessionId: id })).error).toBe('FETCH_SESSION_ID_NOT_FOUND')
  })

  test('takes turns when a response has room for one partition, yet tells all watermarks', async () => {
    const { client } = await startWithTopic()
    const session = await openSession(client, 2, { maxBytes: 1 })
    for (const partition of [0, 1]) await client.produce(batchOf([`${partition}`]), { partition })
    const first = await session.fetch()
    expect(first.said).toEqual({ 0: '0', 1: '' })
    expect(first.partitions[1].highWatermark).toBe(1)
    expect((await session.fetch()).said).toEqual({ 1: '1' })
    expect((await session.fetch()).said).toEqual({ 0: '0' })
  })

  test('repeats an error until the topic exists', async () => {
    const { client } = await startWithTopic()
    const session = await openSession(client, 1, { topic: 'later' })
    expect((await session.fetch()).said).toEqual({ 0: 'UNKNOWN_TOPIC_OR_PARTITION' })
    await client.createTopic('later')
    expect((await session.fetch()).said).toEqual({ 0: '' })
    await client.produce(batchOf(['a']), { topic: 'later' })
    expect((await session.fetch()).said).toEqual({ 0: 'a' })
  })

  test.each([
    [12, 'UNKNOWN_TOPIC_OR_PARTITION', 'new'],
    [13, 'UNKNOWN_TOPIC_ID', 'UNKNOWN_TOPIC_ID'],
  ])('is woken when its topic is deleted, in version %i', async (version, gone, recreated) => {
    const clock = steppedClock()
    const { client, connect, topicId } = await startWithTopic({ clock })
    const session = await openSession(client, 1, { version, topicId })
    const fetched = session.fetch([], { maxWaitMs: WAIT_MS })
    await expect.poll(() => clock.hasTimerOf(WAIT_MS)).toBe(true)
    await connect().request(DeleteTopics, 5, { topicNames: ['orders'], timeoutMs: 30_000 })
    expect((await fetched).said).toEqual({ 0: gone })

    const created = await client.createTopic('orders')
    await client.produce(batchOf(['new']))
    expect((await session.fetch()).said).toEqual({ 0: recreated })
    await session.fetch([{ partition: 0 }], { topicId: created.topicId })
    const after = await session.fetch([], { forget: version === 13 ? [0] : [] })
    expect(after.said).toEqual({ 0: 'new' })
  })

  test('learns that the start of a log has moved', async () => {
    const { client } = await startWithTopic()
    await client.produce(batchOf(['a', 'b']))
    const session = newSession(client)
    await session.fetch([{ fetchOffset: 2 }])
    const topics = [{ name: 'orders', partitions: [{ partitionIndex: 0, offset: 1 }] }]
    await client.request(DeleteRecords, 2, { topics, timeoutMs: 30_000 })
    expect((await session.fetch()).partitions).toMatchObject([{ logStartOffset: 1 }])
  })

  test.each([
    [{ sessionId: 5 }, 'FETCH_SESSION_ID_NOT_FOUND'],
    [{ sessionEpoch: 2 }, 'INVALID_FETCH_SESSION_EPOCH'],
    [{ version: 13 }, 'FETCH_SESSION_TOPIC_ID_ERROR'],
  ])('answers %o with %s, and lives on', async (options, error) => {
    const { client } = await startWithTopic()
    const session = await openSession(client)
    expect((await session.fetch([], options)).error).toBe(error)
    expect((await session.fetch([], { sessionEpoch: 1 })).error).toBe('NONE')
  })

  test.each([0, -1])('is closed by a full fetch with epoch %i', async (sessionEpoch) => {
    const { client } = await startWithTopic()
    const session = await openSession(client)
    const { id } = session
    expect((await session.fetch([{}], { sessionEpoch })).said).toEqual({ 0: '' })
    expect(session.id > 0).toBe(sessionEpoch === 0)
    const late = await session.fetch([], { sessionId: id, sessionEpoch: 1 })
    expect(late.error).toBe('FETCH_SESSION_ID_NOT_FOUND')
  })

  test('gives its news to the later of two overlapping requests', async () => {
    const clock = steppedClock()
    const { client, connect } = await startWithTopic({ clock })
    const session = await openSession(client)
    const earlier = session.fetch([], { maxWaitMs: WAIT_MS })
    await expect.poll(() => clock.hasTimerOf(WAIT_MS)).toBe(true)
    const later = session.fetch([], { maxWaitMs: WAIT_MS, via: connect() })
    expect((await earlier).error).toBe('INVALID_FETCH_SESSION_EPOCH')
    await client.produce(batchOf(['a']))
    expect((await later).said).toEqual({ 0: 'a' })
  })

  test('looks at the one partition of a thousand that has changed', async () => {
    const { client } = await startWithTopic()
    await client.createTopic('wide', { numPartitions: 1000 })
    const session = await openSession(client, 1000, { topic: 'wide' })
    await client.produce(batchOf(['a']), { topic: 'wide', partition: 777 })
    const find = spyOn(Replicas.prototype, 'find')
    expect((await session.fetch()).said).toEqual({ 777: 'a' })
    expect(find).toHaveBeenCalledOnce()
  })

  test('stops watching what nobody asks for, as does a fetch without a session', async () => {
    const { client } = await startWithTopic()
    const watch = spyOn(Partition.prototype, 'watch')
    const unwatch = spyOn(Partition.prototype, 'unwatch')
    await client.fetch()
    await openSession(client, 1)
    await client.produce(batchOf(['a']))
    expect(watch).toHaveBeenCalledTimes(2)
    expect(unwatch.mock.calls).toEqual(watch.mock.calls.map(([watcher]) => [watcher]))
  })
})

describe('a full cache of fetch sessions', () => {
  async function startFull() {
    const clock = steppedClock()
    const { client, connect } = await startWithTopic({ clock, config: { [SLOTS]: 2 } })
    const small = await openSession(connect(), 1)
    const large = await openSession(connect(), 3)
    const areAlive = async () => [
      (await small.fetch()).error === 'NONE',
      (await large.fetch()).error === 'NONE',
    ]
    return { clock, client, small, areAlive }
  }

  test('serves a newcomer without a session while its own are new', async () => {
    const { client, areAlive } = await startFull()
    const newcomer = newSession(client)
    expect((await newcomer.fetch(firstPartitions(9))).partitions).toHaveLength(9)
    expect(newcomer.id).toBe(0)
    expect(await areAlive()).toEqual([true, true])
  })

  test('does not come from a client that asks for a session with every fetch', async () => {
    const { client, connect } = await startWithTopic({ config: { [SLOTS]: 2 } })
    for (let fetches = 0; fetches < 5; fetches++) await openSession(client)
    expect((await openSession(connect())).id).not.toBe(0)
  })

  test('evicts a stale session for any newcomer', async () => {
    const { clock, client, small, areAlive } = await startFull()
    clock.advance(EVICTION_MS + 1)
    await small.fetch()
    expect((await openSession(client, 1)).id).not.toBe(0)
    expect(await areAlive()).toEqual([true, false])
  })

  test('evicts an old session that is in use only for a larger one', async () => {
    const { clock, client, areAlive } = await startFull()
    clock.advance(EVICTION_MS + 1)
    await areAlive()
    expect((await openSession(client, 1)).id).toBe(0)
    expect((await openSession(client, 2)).id).not.toBe(0)
    expect(await areAlive()).toEqual([false, true])
  })
})
