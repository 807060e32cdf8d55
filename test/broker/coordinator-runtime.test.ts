// The runtime under a shard that only counts, on real partitions whose leader the test moves.

import { expect, onTestFinished, test } from 'vitest'
import { CoordinatorRuntime } from '../../src/broker/coordinator/coordinator-runtime.js'
import { Held } from '../../src/broker/coordinator/shard.js'
import { Replicas } from '../../src/broker/replicas.js'
import { resolveBrokerSettings } from '../../src/broker/settings.js'
import { EMPTY_SNAPSHOT } from '../../src/controller/metadata-image.js'
import { ZERO_UUID } from '../../src/protocol/schema.js'
import { systemClock } from '../../src/runtime/clock.js'
import { openDirectory, recordingLogger, SEGMENTS } from '../storage/open-log.js'
import { SimulatedDisk } from '../storage/simulated-disk.js'

const name = 'counters'
const read = (shard) => ({ response: shard.count })
const increment = (shard) => ({
  response: ++shard.count,
  records: [{ key: Buffer.from('count'), value: Buffer.from(String(shard.count)) }],
})

function newShard() {
  return {
    count: 0,
    replay({ value }) {
      this.count = Number(String(value))
    },
    start() {},
    stop() {},
  }
}

async function startRuntime() {
  const disk = new SimulatedDisk()
  const directory = await openDirectory(disk.mount())
  const context = { nodeId: 1, clock: systemClock, maxLagMs: 1, follow() {}, unfollow() {} }
  const replicas = new Replicas(resolveBrokerSettings({}), directory, context, EMPTY_SNAPSHOT)
  const logger = recordingLogger()
  const parts = { topic: { name }, nodeId: 1, replicas, clock: systemClock, logger, newShard }
  const runtime = new CoordinatorRuntime(parts)
  onTestFinished(() => runtime.close().then(() => directory.close()))
  let leaderEpoch = 0
  function moveLeaderTo(leader) {
    const partitions = [
      { replicas: [1, 2], isr: [1], leader, leaderEpoch: leaderEpoch++, partitionEpoch: 0 },
    ]
    const topics = new Map([[name, { name, id: ZERO_UUID, config: {}, partitions }]])
    replicas.apply({ ...replicas.image, topics, brokers: [{ id: 1 }, { id: 2 }] }, 0)
    runtime.reconcile()
  }
  moveLeaderTo(1)
  const run = (operation) => runtime.run('key', operation).catch(({ code }) => code)
  return { runtime, run, disk, moveLeaderTo, logged: logger.lines }
}

test('operations that come together share a write', async () => {
  const { run, disk } = await startRuntime()
  expect(await Promise.all([increment, increment, read, increment].map(run))).toEqual([1, 2, 2, 3])
  expect(disk.stepsOf('write', SEGMENTS)).toHaveLength(1)
})

test('a shard goes where its partition is led, and lets go of what it holds', async () => {
  const { runtime, run, moveLeaderTo } = await startRuntime()
  await run(increment)
  const held = run(() => ({ response: new Held() }))
  moveLeaderTo(2)
  expect([await held, await run(read)]).toEqual(['NOT_COORDINATOR', 'NOT_COORDINATOR'])
  expect([runtime.coordinatorOf('key').id, runtime.runOnAll(read)]).toEqual([2, []])
  moveLeaderTo(1)
  expect(await run(read)).toBe(1)
})

test('a new epoch loads the writes that the last one left under way', async () => {
  const { run, disk, moveLeaderTo } = await startRuntime()
  const writes = disk.hold('write', SEGMENTS)
  const first = run(increment)
  await expect.poll(writes.count).toBe(1)
  moveLeaderTo(1)
  const second = run(increment)
  writes.release()
  expect([await first, await second]).toEqual(['NOT_COORDINATOR', 2])
})

test('an operation that throws halfway leaves no trace, and is logged', async () => {
  const { run, logged } = await startRuntime()
  await run(increment)
  const bug = new Error('A bug')
  const failure = await run((shard) => {
    shard.count = 99
    throw bug
  })
  expect([failure, await run(read)]).toEqual(['COORDINATOR_NOT_AVAILABLE', 1])
  expect(logged).toMatchObject([{ level: 'error', err: bug }])
})

test('a held response is withdrawn if the operation that gave it fails', async () => {
  const { run } = await startRuntime()
  await run(read)
  const held = new Held()
  const waiting = run(() => ({ response: held }))
  await run(() => {
    held.answer('never stored')
    throw new Error('A bug')
  })
  expect(await waiting).toBe('COORDINATOR_NOT_AVAILABLE')
})
