// Three broker processes and a ZooKeeper ensemble, under load from our client and the Java client.

import { randomUUID } from 'node:crypto'
import { rm } from 'node:fs/promises'
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from 'vitest'
import { loadTopic } from '../peers/load/loaded-topic.js'
import { startOdradekCluster } from '../peers/odradek-cluster.js'
import { digestOfBatches } from '../peers/segment-files.js'
import { startZooKeeper } from '../peers/zookeeper.js'

const CONFIG = {
  'zookeeper.session.timeout.ms': 2000,
  'leader.imbalance.check.interval.seconds': 1,
  'offsets.topic.num.partitions': 1,
  'log.segment.bytes': 2 ** 20,
}

let zooKeeper
beforeAll(async () => void (zooKeeper = await startZooKeeper({ servers: 3 })))
afterAll(() => zooKeeper?.close())

/** Runs `faults` on a cluster of its own, and then checks what the clients saw and the disks hold. */
async function survive(faults, config = {}) {
  const zookeeper = `${zooKeeper.connect}/${randomUUID()}`
  const cluster = await startOdradekCluster({ zookeeper, config: { ...CONFIG, ...config } })
  onTestFinished(() => cluster.close())
  onTestFailed(() => console.error(cluster.logs().join('\n')))
  const topic = await loadTopic(cluster)
  await faults(cluster, topic)
  await topic.untilInSync()
  await topic.verify()

  for (const { name, partitions } of await topic.admin.describeTopics({ includeInternal: true })) {
    for (const { partition, replicas } of partitions) {
      const digestAt = (id) =>
        digestOfBatches({ dataDir: cluster.dataDirOf(id), topic: name, partition })
      await expect
        .poll(async () => new Set(await Promise.all(replicas.map(digestAt))).size, {
          message: `the different copies of ${name}[${partition}]`,
        })
        .toBe(1)
    }
  }
  expect(cluster.logs().join('\n'), 'errors in the logs').not.toContain('"level":50')
  for (const id of cluster.brokerIds) await cluster.stopBroker(id)
}

/** Waits until some broker other than the controller leads a partition. */
async function plainLeader(topic) {
  let id
  await expect
    .poll(async () => {
      const controller = await topic.controller()
      return (id = (await topic.leaders()).find((each) => each !== null && each !== controller))
    })
    .toBeDefined()
  return id
}

test('nothing is lost or repeated when a leader, the controller and a coordinator are killed', () =>
  survive(async (_cluster, topic) => {
    await topic.crash(await plainLeader(topic))
    await topic.crash(await topic.controller())
    await topic.crash(await topic.coordinator())
  }))

test('nor when all brokers are killed at once, and are back before their sessions end', () =>
  survive(async (cluster) => {
    await Promise.all(cluster.brokerIds.map(cluster.killBroker))
    await Promise.all(cluster.brokerIds.map(cluster.startBroker))
  }))

test('nor when a leader, the controller and a coordinator hang past their sessions, and wake', () =>
  survive(async (_cluster, topic) => {
    await topic.hang(await plainLeader(topic))
    await topic.hang(await topic.controller())
    await topic.hang(await topic.coordinator())
  }))

test('nor when every disk is wiped in turn, so that only copies are left', () =>
  survive(async (cluster, topic) => {
    for (const id of cluster.brokerIds) {
      await cluster.killBroker(id)
      await rm(cluster.dataDirOf(id), { recursive: true })
      await cluster.startBroker(id)
      await topic.untilFlowing()
      await topic.untilInSync()
    }
  }))

test("nor when ZooKeeper's leader is lost, alone and together with the controller", () =>
  survive(async (_cluster, topic) => {
    const first = await zooKeeper.leader()
    await first.kill()
    await zooKeeper.leader()
    await topic.untilFlowing()
    await first.start()
    await topic.untilInSync()

    const controller = await topic.controller()
    const second = await zooKeeper.leader()
    await Promise.all([second.kill(), topic.crash(controller)])
    await second.start()
  }))

test('a rolling restart fails no send, and waits for no session to end', () =>
  survive(
    async (cluster, topic) => {
      for (const id of cluster.brokerIds) await topic.restart(id)
    },
    { 'zookeeper.session.timeout.ms': 60_000 },
  ))
