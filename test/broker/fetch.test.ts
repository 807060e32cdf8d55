import { describe, expect, test } from 'vitest'
import { Fetch } from '../../src/protocol/apis/fetch.js'
import { FindCoordinator } from '../../src/protocol/apis/find-coordinator.js'
import { ListOffsets, OffsetQuery } from '../../src/protocol/apis/list-offsets.js'
import { OffsetCommit } from '../../src/protocol/apis/offset-commit.js'
import { ErrorCode } from '../../src/protocol/errors.js'
import { codecs } from '../../src/records/compression/index.js'
import { batchOf } from '../storage/batches.js'
import { SEGMENTS } from '../storage/open-log.js'
import { steppedClock } from './stepped-clock.js'
import { fetchBody, startWithTopic, versionsOf } from './wire-client.js'

const WAIT_MS = 12_345

describe('Fetch', () => {
  test.each(versionsOf(Fetch))(
    'returns whole batches, or empty records, in version %i',
    async (version) => {
      const { client, topicId } = await startWithTopic()
      await client.produce(batchOf(['a', 'b', 'c']))
      const wanted = [{ fetchOffset: 1 }, { partition: 1 }, { partition: 2 }]
      expect(await client.fetchFrom(wanted, { version, topicId })).toMatchObject([
        { error: 'NONE', values: ['a', 'b', 'c'], highWatermark: 3, lastStableOffset: 3 },
        { error: 'NONE', records: Buffer.alloc(0), highWatermark: 0 },
        { error: 'UNKNOWN_TOPIC_OR_PARTITION', records: Buffer.alloc(0) },
      ])
    },
  )

  test.each([
    [{ fetchOffset: 1 }, {}, 'OFFSET_OUT_OF_RANGE'],
    [{ fetchOffset: -1 }, {}, 'OFFSET_OUT_OF_RANGE'],
    [{ currentLeaderEpoch: 1 }, {}, 'UNKNOWN_LEADER_EPOCH'],
    [{}, { version: 13 }, 'UNKNOWN_TOPIC_ID'],
  ])('answers %o %o at once with %s', async (wanted, options, error) => {
    const { client } = await startWithTopic({ clock: steppedClock() })
    expect((await client.fetch(wanted, { maxWaitMs: WAIT_MS, ...options })).error).toBe(error)
  })

  test('lets only the first batch exceed the size limits', async () => {
    const { client } = await startWithTopic({ config: { 'fetch.max.bytes': 2500 } })
    for (const partition of [0, 0, 1, 1])
      await client.produce(batchOf(['x'.repeat(700)]), { partition })
    const counts = async (partitionMaxBytes, maxBytes) => {
      const wanted = [0, 1].map((partition) => ({ partition, partitionMaxBytes }))
      return (await client.fetchFrom(wanted, { maxBytes })).map(({ values }) => values.length)
    }
    expect(await counts(1, 9999)).toEqual([1, 0])
    expect(await counts(9999, 0)).toEqual([1, 0])
    expect(await counts(1000, 9999)).toEqual([1, 1])
    expect(await counts(9999, 9999)).toEqual([2, 1])
  })

  test('reads a partition once, however often the request names it', async () => {
    const { client, disk } = await startWithTopic()
    await client.produce(batchOf(['a']))
    expect(await client.fetchFrom(Array(1000).fill({}))).toMatchObject([{ values: ['a'] }])
    expect(disk.stepsOf('read', SEGMENTS).length).toBeLessThanOrEqual(1)
  })

  test('does not read batch after batch that it then cannot return', async () => {
    const { client, disk } = await startWithTopic()
    await client.createTopic('wide', { numPartitions: 30 })
    const indexes = [...Array(30).keys()]
    const { bytes } = batchOf(['x'.repeat(200_000)])
    await client.produceTo(
      indexes.map((index) => [index, bytes]),
      { topic: 'wide' },
    )
    const wanted = indexes.map((partition) => ({ partition }))
    const fetched = await client.fetchFrom(wanted, { topic: 'wide', maxBytes: 390_000 })
    expect(fetched.flatMap(({ values }) => values)).toHaveLength(1)
    expect(disk.stepsOf('read', SEGMENTS).length).toBeLessThanOrEqual(2)
  })

  describe('that has to wait', () => {
    async function startWaiting(options = {}) {
      const clock = steppedClock()
      const started = await startWithTopic({ clock })
      const wanted = [{ partition: 0 }, { partition: 1 }]
      const fetched = started.client.fetchFrom(wanted, { maxWaitMs: WAIT_MS, ...options })
      await expect.poll(() => clock.hasTimerOf(WAIT_MS)).toBe(true)
      return { ...started, clock, fetched, producer: started.connect() }
    }

    test('is answered by its maximum wait', async () => {
      const { clock, fetched } = await startWaiting()
      clock.advance(WAIT_MS)
      expect(await fetched).toMatchObject([{ values: [] }, { values: [] }])
    })

    test('is answered as soon as a record is committed, from memory, and leaves no timer', async () => {
      const { clock, disk, fetched, producer } = await startWaiting()
      await producer.produce(batchOf(['a']), { partition: 1 })
      expect(await fetched).toMatchObject([{ values: [] }, { values: ['a'] }])
      expect(clock.hasTimerOf(WAIT_MS)).toBe(false)
      expect(disk.stepsOf('read', SEGMENTS)).toEqual([])
    })

    test('goes on until it has minBytes', async () => {
      const { fetched, producer } = await startWaiting({ minBytes: 200 })
      for (const value of 'abc') await producer.produce(batchOf([value]))
      expect(await fetched).toMatchObject([{ values: ['a', 'b', 'c'] }, { values: [] }])
    })

    test('gives what little has come when its time is up', async () => {
      const { clock, fetched, producer } = await startWaiting({ minBytes: 200 })
      await producer.produce(batchOf(['a']))
      clock.advance(WAIT_MS)
      expect(await fetched).toMatchObject([{ values: ['a'] }, { values: [] }])
    })

    test('ends when its client leaves, and so do the requests behind it', async () => {
      const { broker, client, clock, disk, fetched, producer } = await startWaiting({
        minBytes: 999,
      })
      await producer.produce(batchOf(['a']))
      for (let n = 0; n < 10; n++) client.post(Fetch, 12, fetchBody([{}]))
      client.link.end()
      await expect(fetched).rejects.toThrow(/closed/)
      await expect.poll(() => clock.hasTimerOf(WAIT_MS)).toBe(false)
      await broker.close()
      expect(disk.stepsOf('read', SEGMENTS).length).toBeLessThanOrEqual(1)
    })

    test('does not hold up a broker that is closing', async () => {
      const { broker, clock, fetched } = await startWaiting()
      await broker.close()
      expect(await fetched).toMatchObject([{ error: 'NONE' }, { error: 'NONE' }])
      expect([...clock.timers]).toEqual([])
    })
  })
})

describe('ListOffsets', () => {
  async function startWithTimes() {
    const { client } = await startWithTopic()
    const at = (...times) => times.map((timestamp) => ({ value: 'v', timestamp }))
    await client.produce(batchOf(at(10, 30, 20)))
    await client.produce(batchOf(at(25, 50, 50, 40), { codec: codecs.gzip }))
    return client
  }

  test.each(versionsOf(ListOffsets))('finds the ends and a time in version %i', async (version) => {
    const client = await startWithTimes()
    const find = (timestamp) => client.listOffset(timestamp, { version })
    expect(await find(OffsetQuery.earliest)).toMatchObject({ error: 'NONE', offset: 0 })
    expect(await find(OffsetQuery.latest)).toMatchObject({ offset: 7, timestamp: -1 })
    expect(await find(15)).toMatchObject({ offset: 1, timestamp: 30 })
    expect(await find(31)).toMatchObject({ offset: 4, timestamp: 50 })
    expect(await find(51)).toMatchObject({ error: 'NONE', offset: -1, timestamp: -1 })
    expect(await find(OffsetQuery.maxTimestamp)).toMatchObject(
      version >= 7 ? { offset: 4, timestamp: 50 } : { error: 'UNSUPPORTED_VERSION' },
    )
  })

  test('finds nothing by time in an empty partition, and nothing tiered', async () => {
    const { client } = await startWithTopic()
    for (const query of [0, OffsetQuery.maxTimestamp, OffsetQuery.latestTiered]) {
      expect(await client.listOffset(query)).toMatchObject({ error: 'NONE', offset: -1 })
    }
    expect((await client.listOffset(0, { name: 'unknown' })).error).toBe(
      'UNKNOWN_TOPIC_OR_PARTITION',
    )
  })

  test('refuses a partition that is named twice', async () => {
    const { client } = await startWithTopic()
    const partitions = [0, 1, 0].map((partitionIndex) => ({ partitionIndex, timestamp: 0 }))
    const request = { replicaId: -1, topics: [{ name: 'orders', partitions }] }
    const { topics } = await client.request(ListOffsets, 5, request)
    const { INVALID_REQUEST, NONE } = ErrorCode
    expect(topics[0].partitions.map(({ errorCode }) => errorCode)).toEqual([
      INVALID_REQUEST,
      NONE,
      INVALID_REQUEST,
    ])
  })
})

test("an int64 beyond 2^53 in a request gets Kafka's answer, and is never stored", async () => {
  const { client } = await startWithTopic()
  await client.produce(batchOf(['a']))
  const placeholder = 0x1122334455
  async function askWithLongMax(api, version, body) {
    const frame = client.encode(api, version, body)
    frame.writeBigInt64BE(2n ** 63n - 1n, frame.indexOf('0000001122334455', 'hex'))
    return api.decodeResponse(await client.exchange(frame), version)
  }
  const topicsWith = (fields) => [
    { name: 'orders', partitions: [{ partitionIndex: 0, ...fields }] },
  ]

  const fetched = await askWithLongMax(Fetch, 12, fetchBody([{ fetchOffset: placeholder }]))
  expect(fetched.responses[0].partitions[0].errorCode).toBe(ErrorCode.OFFSET_OUT_OF_RANGE)

  const query = { replicaId: -1, topics: topicsWith({ timestamp: placeholder }) }
  const listed = await askWithLongMax(ListOffsets, 7, query)
  expect(listed.topics[0].partitions[0]).toMatchObject({ errorCode: 0, offset: -1 })

  await client.request(FindCoordinator, 2, { key: 'billing' })
  const commit = { groupId: 'billing', topics: topicsWith({ committedOffset: placeholder }) }
  await expect
    .poll(async () => (await askWithLongMax(OffsetCommit, 8, commit)).topics[0].partitions[0])
    .toMatchObject({ errorCode: ErrorCode.INVALID_COMMIT_OFFSET_SIZE })
})
