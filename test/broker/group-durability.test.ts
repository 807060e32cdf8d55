import { describe, expect, test } from 'vitest'
import { DeleteGroups } from '../../src/protocol/apis/delete-groups.js'
import { FindCoordinator } from '../../src/protocol/apis/find-coordinator.js'
import { OffsetCommit } from '../../src/protocol/apis/offset-commit.js'
import { OffsetDelete } from '../../src/protocol/apis/offset-delete.js'
import { ErrorCode } from '../../src/protocol/errors.js'
import { SimulatedDisk, systemError } from '../storage/simulated-disk.js'
import { ConfigClient, topic } from './config-client.js'
import { startWithGroups } from './group-client.js'
import { commitBody, groupId, OUTSIDER, SESSION_MS } from './group-requests.js'
import { steppedClock } from './stepped-clock.js'
import { watchedNetwork } from './watched-network.js'
import { startWithTopic } from './wire-client.js'

const OFFSET_SEGMENTS = /__consumer_offsets-\d+\/\d+\.log$/

/** A client of a new broker on the same disk, after a power cut. */
async function afterPowerCut(disk) {
  disk.cutPower()
  return (await startWithGroups({ disk })).client
}

/** Resolves once the broker has read a request on the connection that follows so many others. */
function arrival(network, connections) {
  return expect.poll(() => network.ends[connections]?.frames).toBe(1)
}

describe('what was acknowledged', () => {
  test.each(['a clean stop', 'a power cut'])('survives %s', async (ending) => {
    const { broker, client, disk } = await startWithGroups()
    const member = await client.settle()
    await client.commit(member, 5, { committedMetadata: 'note', committedLeaderEpoch: 2 })
    const before = [await client.describe(), await client.fetchOffsets(null)]
    if (ending === 'a clean stop') await broker.close()
    const next = await afterPowerCut(disk)
    expect([await next.describe(), await next.fetchOffsets(null)]).toEqual(before)
    expect(await next.commit(member, 6)).toBe('NONE')
  })

  test.each([1, 2, 3, 4, 5])('survives power cuts in mid-write, with seed %i', async (seed) => {
    const disk = new SimulatedDisk(seed)
    let acknowledged = -1
    for (let life = 0; life < 4; life++) {
      const { client } = await startWithGroups({ disk })
      expect([acknowledged, acknowledged + 1]).toContain(await client.committed())
      let stepsLeft = 20 + seed + life
      disk.trap('any', /__consumer_offsets/, () => --stepsLeft === 0 && disk.cutPowerRoughly())
      while ((await client.commit(OUTSIDER, acknowledged + 1)) === 'NONE') acknowledged++
    }
    expect(acknowledged).toBeGreaterThan(0)
  })

  test.each([
    ['DeleteGroups', DeleteGroups, { groupsNames: [groupId] }, 'Dead'],
    ['OffsetDelete', OffsetDelete, commitBody(OUTSIDER, 0), 'Empty'],
  ])('stays deleted after %s', async (_, api, request, state) => {
    const { client, disk } = await startWithGroups()
    await client.commit(OUTSIDER, 5)
    await client.commit(OUTSIDER, 6, { partitionIndex: 1 })
    await client.request(api, 0, request)
    const next = await afterPowerCut(disk)
    expect([await next.committed(), await next.state()]).toEqual([-1, state])
  })

  test('is all loaded when it fills several batches', async () => {
    const { client, disk } = await startWithGroups()
    await client.createTopic('wide', { numPartitions: 700 })
    const partitions = Array.from({ length: 700 }, (_, index) => ({
      partitionIndex: index,
      committedOffset: index,
      metadata: 'm'.repeat(4000),
    }))
    const asked = partitions.map((each) => ({ ...each, committedMetadata: each.metadata }))
    const topics = [{ name: 'wide', partitions: asked }]
    await client.request(OffsetCommit, 9, { ...commitBody(OUTSIDER, 0), topics })
    const next = await afterPowerCut(disk)
    expect((await next.fetchOffsets(null)).topics).toMatchObject([{ name: 'wide', partitions }])
  })
})

describe('until the disk has it', () => {
  test('a commit is neither acknowledged nor shown, and not at all if it fails', async () => {
    const network = watchedNetwork()
    const { client, connect, disk } = await startWithGroups({ network })
    await client.commit(OUTSIDER, 1)
    const writes = disk.hold('write', OFFSET_SEGMENTS)
    const commit = client.commit(OUTSIDER, 2)
    await expect.poll(writes.count).toBe(1)
    const connections = network.ends.length
    const read = connect().committed()
    await arrival(network, connections)
    disk.freeBytes = 0
    writes.release()
    expect([await commit, await read]).toEqual(['NOT_COORDINATOR', 'NOT_COORDINATOR'])
    expect(await client.committed()).toBe(1)
  })

  test('no member learns its assignment', async () => {
    const network = watchedNetwork()
    const { client, connect, disk } = await startWithGroups({ network })
    const { memberId } = await client.settle()
    const joining = connect().join()
    await expect.poll(() => client.state()).toBe('PreparingRebalance')
    const leader = await client.join({ memberId })
    const follower = await joining
    const connections = network.ends.length
    const waiting = connect().sync(follower)
    await arrival(network, connections)
    disk.freeBytes = 0
    expect((await client.sync(leader, { [follower.memberId]: 'x' })).error).toBe('NOT_COORDINATOR')
    expect((await waiting).error).toBe('NOT_COORDINATOR')
    expect((await client.describe()).members).toMatchObject([{ memberId }])
  })
})

describe('a failing disk', () => {
  test('that is full keeps members and offsets, and takes commits once there is room', async () => {
    const { client, disk } = await startWithGroups()
    const member = await client.settle()
    await client.commit(member, 1)
    disk.freeBytes = 0
    expect(await client.commit(member, 2)).toBe('NOT_COORDINATOR')
    expect([await client.heartbeat(member), await client.committed()]).toEqual(['NONE', 1])
    disk.freeBytes = Infinity
    expect([await client.commit(member, 3), await client.committed()]).toEqual(['NONE', 3])
  })

  test('ends the joins that are held', async () => {
    const { client, connect, disk } = await startWithGroups()
    const member = await client.settle()
    const joining = connect().join()
    await expect.poll(() => client.state()).toBe('PreparingRebalance')
    disk.freeBytes = 0
    await client.commit(member, 1)
    expect((await joining).error).toBe('NOT_COORDINATOR')
  })

  test('that fails a sync takes the groups of that partition offline, and no others', async () => {
    const { client, disk, logged } = await startWithGroups()
    disk.failOnce('sync', OFFSET_SEGMENTS, systemError('EIO', 'fdatasync'))
    expect(await client.commit(OUTSIDER, 1)).toBe('NOT_COORDINATOR')
    expect([await client.committed(), await client.committed()]).toEqual(
      Array(2).fill('NOT_COORDINATOR'),
    )
    expect(logged.filter(({ message }) => /coordinator/.test(message))).toHaveLength(1)
    expect((await client.join({ groupId: 'audit' })).error).toBe('NONE')
  })

  test('that cannot take the offsets topic leaves no coordinator until it can', async () => {
    const { client, disk } = await startWithTopic()
    const find = async () => (await client.request(FindCoordinator, 0, { key: groupId })).errorCode
    disk.freeBytes = 0
    expect(await find()).toBe(ErrorCode.COORDINATOR_NOT_AVAILABLE)
    disk.freeBytes = Infinity
    expect(await find()).toBe(ErrorCode.NONE)
  })
})

test('a write that the partition refuses is undone, and never acknowledged', async () => {
  const { broker, client } = await startWithGroups()
  await client.request(FindCoordinator, 0, { key: 'any' })
  const change = ['set', 'min.insync.replicas', '2']
  await new ConfigClient(broker.address).alter(topic('__consumer_offsets'), [change])
  expect(await client.commit(OUTSIDER, 1)).toBe('COORDINATOR_NOT_AVAILABLE')
  expect(await client.committed()).toBe(-1)
  expect((await client.sync(await client.join())).error).toBe('COORDINATOR_NOT_AVAILABLE')
})

test('a slow load says so rather than show a part, and members keep their place', async () => {
  const { broker, client, disk } = await startWithGroups()
  const member = await client.settle()
  await client.commit(member, 5)
  await broker.close()
  const reads = disk.hold('read', OFFSET_SEGMENTS)
  const clock = steppedClock()
  const { client: next } = await startWithGroups({ disk, clock })
  const waits = () => [...clock.timers].filter(({ delayMs }) => delayMs === 1000).length
  const waitsBefore = waits()
  const early = next.committed()
  await expect.poll(waits).toBe(waitsBefore + 1)
  clock.advance(2 * SESSION_MS)
  expect(await early).toBe('COORDINATOR_LOAD_IN_PROGRESS')
  expect(await next.heartbeat(member)).toBe('NONE')
  expect((await next.sync(member)).error).toBe('REBALANCE_IN_PROGRESS')
  reads.release()
  await expect.poll(() => next.committed()).toBe(5)
  expect(await next.commit(member, 6)).toBe('NONE')
})

describe('a held join', () => {
  async function holdJoin(config = {}) {
    const clock = steppedClock()
    const started = await startWithGroups({ clock, config })
    await started.client.settle()
    const waiter = started.connect()
    const joining = waiter.join()
    await expect.poll(() => started.client.state()).toBe('PreparingRebalance')
    return { ...started, clock, waiter, joining }
  }

  test('outlasts the idle time-out, and keeps the requests behind it waiting', async () => {
    const { client, clock, waiter, joining } = await holdJoin({ 'connections.max.idle.ms': 1000 })
    const behind = waiter.state()
    clock.advance(SESSION_MS - 1)
    await client.closed
    clock.advance(1)
    expect(await joining).toMatchObject({ error: 'NONE', generationId: 2 })
    expect(await behind).toBe('CompletingRebalance')
  })

  test('is sent to find its coordinator again by a close, which leaves no timer', async () => {
    const { broker, clock, joining } = await holdJoin()
    await broker.close()
    expect((await joining).error).toBe('NOT_COORDINATOR')
    expect(clock.timers.size).toBe(0)
  })
})
