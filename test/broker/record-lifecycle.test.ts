import { describe, expect, test } from 'vitest'
import { DeleteRecords } from '../../src/protocol/apis/delete-records.js'
import { DeleteTopics } from '../../src/protocol/apis/delete-topics.js'
import { OffsetQuery } from '../../src/protocol/apis/list-offsets.js'
import { OffsetForLeaderEpoch } from '../../src/protocol/apis/offset-for-leader-epoch.js'
import { RecordBatch } from '../../src/records/batch.js'
import { systemClock } from '../../src/runtime/clock.js'
import { batchOf, sequenced } from '../storage/batches.js'
import { startWithGroups } from './group-client.js'
import { OUTSIDER } from './group-requests.js'
import { named, startWithTopic, versionsOf } from './wire-client.js'

const HOUR_MS = 3_600_000

async function deleteBefore(client, offset, { name = 'orders', version = 2 } = {}) {
  const topics = [{ name, partitions: [{ partitionIndex: 0, offset }] }]
  const response = await client.request(DeleteRecords, version, { topics, timeoutMs: 30_000 })
  return named(response.topics[0].partitions[0])
}

const earliest = async (client) => (await client.listOffset(OffsetQuery.earliest)).offset

/** A clock whose date can be moved on. Its timers are real. */
function driftingClock() {
  const clock = { ...systemClock, aheadMs: 0, now: () => Date.now() + clock.aheadMs }
  return clock
}

function bytesUnder(disk, pattern) {
  const files = disk
    .namesIn('/data')
    .filter((name) => pattern.test(name))
    .flatMap((name) => disk.namesIn(`/data/${name}`).map((file) => `/data/${name}/${file}`))
  return files.reduce((sum, path) => sum + disk.contentOf(path).length, 0)
}

test("a deleted topic's producers carry on in its successor, and no later ones", async () => {
  const { client } = await startWithTopic()
  await client.produce(sequenced(7, 0, ['old']))
  await client.request(DeleteTopics, 5, { topicNames: ['orders'], timeoutMs: 30_000 })
  await client.createTopic('orders')
  expect((await client.produce(sequenced(7, 1, ['new']))).error).toBe('NONE')
  expect((await client.produce(sequenced(8, 1, ['gap']))).error).toBe('UNKNOWN_PRODUCER_ID')
})

describe('DeleteRecords', () => {
  test('is allowed where the cleanup policy is empty', async () => {
    const { client } = await startWithTopic()
    await client.createTopic('kept', { config: { 'cleanup.policy': '' } })
    expect((await deleteBefore(client, 0, { name: 'kept' })).error).toBe('NONE')
  })

  test('of many partitions lets other work run in between', async () => {
    let now = 0
    let turns = 0
    const defer = (callback) => systemClock.defer(() => (turns++, callback()))
    // Every look at this clock finds that a time slice is over.
    const clock = { ...systemClock, monotonic: () => (now += 10), defer }
    const { client } = await startWithTopic({ clock })
    await client.createTopic('wide', { numPartitions: 100 })
    const partitions = Array.from({ length: 100 }, (_, partitionIndex) => ({
      partitionIndex,
      offset: 0,
    }))
    turns = 0
    const request = { topics: [{ name: 'wide', partitions }], timeoutMs: 30_000 }
    const { topics } = await client.request(DeleteRecords, 2, request)
    expect(topics[0].partitions.map((each) => named(each).error)).toEqual(Array(100).fill('NONE'))
    expect(turns).toBeGreaterThan(20)
  })

  test.each(versionsOf(DeleteRecords))('moves the start for good in v%i', async (version) => {
    const { client, disk } = await startWithTopic()
    for (const value of 'abc') await client.produce(batchOf([value]))
    expect(await deleteBefore(client, 2, { version })).toMatchObject({
      error: 'NONE',
      lowWatermark: 2,
    })
    disk.cutPower()
    const next = (await startWithTopic({ disk })).client
    expect(await earliest(next)).toBe(2)
    expect((await next.fetch({ fetchOffset: 1 })).error).toBe('OFFSET_OUT_OF_RANGE')
    expect((await next.fetch({ fetchOffset: 2 })).values).toEqual(['c'])
  })

  test('takes -1 for the end, and never moves the start back', async () => {
    const { client } = await startWithTopic()
    await client.produce(batchOf(['a', 'b']))
    expect((await deleteBefore(client, -1)).lowWatermark).toBe(2)
    expect((await deleteBefore(client, 1)).lowWatermark).toBe(2)
    expect((await client.produce(batchOf(['c']))).baseOffset).toBe(2)
  })

  test.each([
    ['past the end', 'orders', 1, 'OFFSET_OUT_OF_RANGE'],
    ['below -1', 'orders', -2, 'OFFSET_OUT_OF_RANGE'],
    ['in a topic that is only compacted', 'table', 0, 'POLICY_VIOLATION'],
    ['in the offsets topic', '__consumer_offsets', 0, 'INVALID_TOPIC_EXCEPTION'],
    ['in an unknown topic', 'other', 0, 'UNKNOWN_TOPIC_OR_PARTITION'],
  ])('refuses an offset %s', async (_, name, offset, error) => {
    const { client } = await startWithGroups()
    await client.createTopic('table', { config: { 'cleanup.policy': 'compact' } })
    expect(await deleteBefore(client, offset, { name })).toMatchObject({ error, lowWatermark: -1 })
  })
})

describe('timestamps', () => {
  const config = { 'log.message.timestamp.type': 'LogAppendTime' }

  test("are the broker's under LogAppendTime, in the log and in the answer", async () => {
    const { client } = await startWithTopic({ config, clock: { ...systemClock, now: () => 5000 } })
    expect((await client.produce(batchOf(['a', 'b']))).logAppendTimeMs).toBe(5000)
    const stored = new RecordBatch((await client.fetch()).records)
    expect([stored.hasLogAppendTime, stored.hasValidChecksum()]).toEqual([true, true])
    expect(await client.listOffset(2000)).toMatchObject({ offset: 0, timestamp: 5000 })
  })

  test('of a repeated batch are those that it was stored with', async () => {
    const clock = driftingClock()
    const { client } = await startWithTopic({ config, clock })
    const first = await client.produce(sequenced(1, 0, ['a']))
    clock.aheadMs = HOUR_MS
    expect(await client.produce(sequenced(1, 0, ['a']))).toEqual(first)
  })

  test.each([
    [-3 * HOUR_MS, 'INVALID_TIMESTAMP'],
    [-HOUR_MS, 'NONE'],
    [HOUR_MS / 2, 'NONE'],
    [2 * HOUR_MS, 'INVALID_TIMESTAMP'],
  ])('that are %i ms from now get %s', async (aheadMs, error) => {
    const config = { 'log.message.timestamp.before.max.ms': 2 * HOUR_MS }
    const { client } = await startWithTopic({ config })
    const records = [0, aheadMs].map((ms) => ({ value: 'a', timestamp: Date.now() + ms }))
    expect((await client.produce(batchOf(records))).error).toBe(error)
  })
})

test('a compacted topic refuses a record without a key', async () => {
  const { client } = await startWithTopic({ config: { 'log.cleanup.policy': 'compact' } })
  const { error, errorMessage } = await client.produce(batchOf(['a']))
  expect([error, errorMessage]).toEqual(['INVALID_RECORD', expect.stringContaining('no key')])
})

test('retention empties an idle partition, whose offsets go on', async () => {
  const config = { 'log.retention.ms': 20, 'log.retention.check.interval.ms': 5 }
  const { client } = await startWithTopic({ config })
  await client.produce(batchOf([{ value: 'a', timestamp: Date.now() }]))
  await expect.poll(() => earliest(client)).toBe(1)
  expect((await client.produce(batchOf(['b']))).baseOffset).toBe(1)
})

test.each([
  [0, { error: 'NONE', leaderEpoch: 0, endOffset: 2 }],
  [1, { error: 'NONE', leaderEpoch: -1, endOffset: -1 }],
])('OffsetForLeaderEpoch says where epoch %i ends', async (leaderEpoch, expected) => {
  const { client } = await startWithTopic()
  await client.produce(batchOf(['a', 'b']))
  const topics = [{ topic: 'orders', partitions: [{ partition: 0, leaderEpoch }] }]
  const response = await client.request(OffsetForLeaderEpoch, 4, { topics })
  expect(named(response.topics[0].partitions[0])).toMatchObject(expected)
})

describe('the internal topics', () => {
  test('hold little of many commits, and the last one after a power cut', async () => {
    const config = { 'offsets.topic.segment.bytes': 2048, 'log.retention.check.interval.ms': 5 }
    const { client, disk } = await startWithGroups({ config })
    for (let offset = 0; offset < 300; offset++) await client.commit(OUTSIDER, offset)
    await expect.poll(() => bytesUnder(disk, /^__consumer_offsets/)).toBeLessThan(8000)
    disk.cutPower()
    expect(await (await startWithGroups({ disk })).client.committed()).toBe(299)
  })

  test.for([
    ['log.message.timestamp.before.max.ms', 1],
    ['log.message.timestamp.after.max.ms', -1],
  ])('take commits whatever %s is', async ([key, stepMs]) => {
    let now = Date.now()
    const clock = { ...systemClock, now: () => (now += stepMs) }
    const { client } = await startWithGroups({ clock, config: { [key]: 0 } })
    expect(await client.commit(OUTSIDER, 1)).toBe('NONE')
  })

  test('are not loaded over and over on a full disk because offsets have expired', async () => {
    const clock = driftingClock()
    const config = { 'offsets.retention.minutes': 60 }
    const { broker, client: first, disk } = await startWithGroups({ clock, config })
    await first.createTopic('unread')
    const member = await first.settle()
    await first.commit(member, 1)
    await first.commit(member, 2, { name: 'unread' })
    await broker.close()
    const { client } = await startWithGroups({ clock, config, disk })
    disk.freeBytes = 0
    clock.aheadMs = 2 * HOUR_MS
    expect(await client.commit(member, 3)).toBe('NOT_COORDINATOR')
    const answers = new Set()
    for (let round = 0; round < 100; round++) {
      answers.add(await client.heartbeat(member)).add(await client.committed())
    }
    disk.freeBytes = Infinity
    expect(answers).toEqual(new Set(['NONE', 1]))
  })

  test('keep offsets for offsets.retention.minutes after the last member', async () => {
    const clock = driftingClock()
    const config = { 'offsets.retention.minutes': 60, 'offsets.retention.check.interval.ms': 2 }
    const { client } = await startWithGroups({ clock, config })
    await client.createTopic('unread')
    const member = await client.settle()
    await client.commit(member, 1)
    await client.commit(member, 2, { name: 'unread' })
    const committedTopics = async () =>
      (await client.fetchOffsets(null)).topics.map(({ name }) => name)
    expect(await committedTopics()).toEqual(['orders', 'unread'])
    clock.aheadMs = 2 * HOUR_MS
    await expect.poll(committedTopics).toEqual(['orders'])
    await client.leave(member)
    clock.aheadMs += 2 * HOUR_MS
    await expect.poll(committedTopics).toEqual([])
  })
})
