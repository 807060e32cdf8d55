// A real partition and log as a leader. The test plays its followers and the controller.

import { describe, expect, onTestFinished, test } from 'vitest'
import { readPartition } from '../../src/broker/fetch/partition-read.js'
import { Partition } from '../../src/broker/partition.js'
import { resolveBrokerSettings, resolveTopicSettings } from '../../src/broker/settings.js'
import { errorName } from '../../src/protocol/errors.js'
import { steppedClock } from '../broker/stepped-clock.js'
import { batchOf, valuesIn } from '../storage/batches.js'
import { openDirectory } from '../storage/open-log.js'
import { SimulatedDisk } from '../storage/simulated-disk.js'

const MAX_LAG_MS = 10_000
const ROOM = { maxBytes: 2 ** 20, atLeastOneBatch: true }
const recordsOf = (epochs) =>
  new Map([1, 2, 3].map((id) => [id, { id, epoch: epochs?.[id] ?? id, status: 'live' }]))

async function lead(isr = [1, 2, 3]) {
  const directory = await openDirectory(new SimulatedDisk().mount())
  onTestFinished(() => directory.close())
  const clock = steppedClock()
  const context = {
    nodeId: 1,
    clock,
    maxLagMs: MAX_LAG_MS,
    servingSince: () => 0,
    propose() {},
    follow() {},
    unfollow() {},
  }
  let state = {
    info: { replicas: [1, 2, 3], isr, leader: 1, leaderEpoch: 0, partitionEpoch: 0 },
    settings: resolveTopicSettings(resolveBrokerSettings({}), {}),
    minInSync: 2,
    brokerRecords: recordsOf(),
    brokerEpoch: 1,
  }
  const log = directory.partitionLog('orders', 0, 'id')
  const partition = new Partition({ topic: 'orders', topicId: 'id', index: 0 }, log, context, state)
  async function read(fetchOffset, follower, wanted) {
    const defaults = {
      currentLeaderEpoch: -1,
      lastFetchedEpoch: log.epochAt(fetchOffset - 1) ?? -1,
      logStartOffset: 0,
    }
    const { answer } = await readPartition(
      partition,
      { ...defaults, fetchOffset, ...wanted },
      ROOM,
      follower,
    )
    return { ...answer, error: errorName(answer.errorCode), values: valuesIn(answer.records) }
  }
  return {
    partition,
    clock,
    context,
    /** Resolves once it is durable here, with an object whose `outcome` is set when it has one. */
    async write(value, needsAllReplicas = true) {
      const write = {}
      partition.append(
        batchOf([value]),
        needsAllReplicas,
        (error) => (write.outcome = error?.code ?? 'acknowledged'),
      )
      await log.atRest()
      return write
    },
    consume: (offset) => read(offset),
    fetch: (id, offset, { epoch = id, ...wanted } = {}) => read(offset, { id, epoch }, wanted),
    proposedIsr: () => partition.checkLeader().proposal?.isr,
    change(info, brokerRecords = state.brokerRecords) {
      const partitionEpoch = state.info.partitionEpoch + (info === null ? 0 : 1)
      state = { ...state, info: { ...state.info, ...info, partitionEpoch }, brokerRecords }
      partition.update(state)
    },
  }
}

describe('a record', () => {
  test('is acknowledged and shown only once every in-sync replica has it', async () => {
    const it = await lead()
    const write = await it.write('a')
    expect((await it.fetch(2, 0)).values).toEqual(['a'])
    await it.fetch(2, 1)
    expect([write.outcome, (await it.consume(0)).values]).toEqual([undefined, []])
    await it.fetch(3, 1)
    expect([write.outcome, (await it.consume(0)).values]).toEqual(['acknowledged', ['a']])
  })

  test('with acks=1 is acknowledged once it is durable here, and not shown yet', async () => {
    const it = await lead()
    expect([(await it.write('a', false)).outcome, (await it.consume(0)).values]).toEqual([
      'acknowledged',
      [],
    ])
  })

  test('is not acknowledged if the ISR has fallen below its minimum meanwhile', async () => {
    const it = await lead()
    const write = await it.write('a')
    it.change({ isr: [1] })
    expect(write.outcome).toBe('NOT_ENOUGH_REPLICAS_AFTER_APPEND')
  })

  test('fails when leadership is lost', async () => {
    const it = await lead()
    const write = await it.write('a')
    it.change({ leader: 2, leaderEpoch: 1 })
    expect(write.outcome).toBe('NOT_LEADER_OR_FOLLOWER')
  })
})

describe('a fetch is no progress', () => {
  test.each([
    ['from an older leader epoch', { currentLeaderEpoch: 0 }, { error: 'FENCED_LEADER_EPOCH' }],
    ['under another broker epoch', { epoch: 9 }, { error: 'NOT_LEADER_OR_FOLLOWER' }],
    [
      'from a log that has diverged',
      { lastFetchedEpoch: 0 },
      { divergingEpoch: { epoch: 0, endOffset: 1 } },
    ],
  ])('%s', async (_, wanted, expected) => {
    const it = await lead([1, 2])
    await it.write('a')
    it.change({ leaderEpoch: 1 })
    const write = await it.write('b')
    expect(await it.fetch(2, 2, wanted)).toMatchObject(expected)
    expect(write.outcome).toBeUndefined()
  })
})

describe('a follower leaves the ISR', () => {
  test('when it has been behind for too long, and counts until that is stored', async () => {
    const it = await lead()
    const write = await it.write('a')
    await it.fetch(2, 1)
    it.clock.advance(MAX_LAG_MS - 1)
    expect(it.proposedIsr()).toBeUndefined()
    it.clock.advance(1)
    expect([it.proposedIsr(), write.outcome]).toEqual([[1, 2], undefined])
    it.change({ isr: [1, 2] })
    expect([it.proposedIsr(), write.outcome]).toEqual([undefined, 'acknowledged'])
  })

  test('not for being idle at the end, nor for the first write after that', async () => {
    const it = await lead()
    for (const id of [2, 3]) await it.fetch(id, 0)
    it.clock.advance(5 * MAX_LAG_MS)
    await it.write('a')
    it.clock.advance(MAX_LAG_MS - 1)
    expect(it.proposedIsr()).toBeUndefined()
  })

  test('not while it keeps up with steady writes', async () => {
    const it = await lead([1, 2])
    for (let offset = 0; offset < 10; offset++) {
      await it.write('a')
      await it.fetch(2, offset)
      it.clock.advance(MAX_LAG_MS / 4)
    }
    expect(it.proposedIsr()).toBeUndefined()
  })

  test('not while this broker turns everybody away', async () => {
    const it = await lead()
    await it.write('a')
    it.context.servingSince = () => undefined
    it.clock.advance(MAX_LAG_MS)
    expect(it.proposedIsr()).toBeUndefined()
  })
})

describe('a follower joins the ISR', () => {
  test('at the watermark, and counts from the proposal on', async () => {
    const it = await lead([1, 2])
    await it.write('a')
    await it.fetch(2, 1)
    await it.fetch(3, 0)
    expect(it.proposedIsr()).toBeUndefined()
    await it.fetch(3, 1)
    const write = await it.write('b')
    await it.fetch(2, 2)
    it.change(null)
    expect([it.proposedIsr(), write.outcome]).toEqual([[1, 2, 3], undefined])
    it.change(null, recordsOf({ 3: 9 }))
    expect([it.proposedIsr(), write.outcome]).toEqual([undefined, 'acknowledged'])
  })

  test("not before the start of the leader's epoch, which is also when latest is known", async () => {
    const it = await lead([1, 2])
    await it.write('a')
    it.change({ leaderEpoch: 1 })
    await it.fetch(3, 0)
    expect(it.proposedIsr()).toBeUndefined()
    expect(() => it.partition.latestOffset()).toThrow(
      expect.objectContaining({ code: 'OFFSET_NOT_AVAILABLE' }),
    )
    for (const id of [2, 3]) await it.fetch(id, 1)
    expect([it.proposedIsr(), it.partition.latestOffset()]).toEqual([[1, 2, 3], 1])
  })
})

test('deleting records ends when every in-sync replica has deleted them', async () => {
  const it = await lead([1, 2])
  await it.write('a')
  await it.fetch(2, 1)
  let start
  void it.partition.deleteRecordsBefore(1).then((offset) => (start = offset))
  await expect.poll(async () => (await it.fetch(2, 1)).logStartOffset).toBe(1)
  expect(start).toBeUndefined()
  await it.fetch(2, 1, { logStartOffset: 1 })
  await expect.poll(() => start).toBe(1)
})
