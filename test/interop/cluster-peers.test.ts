// Other people's clients write, and read in a group, while one of our brokers is killed.

import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { Admin } from '../../src/index.js'
import { MEMBERS } from '../peers/group-members.js'
import { WRITERS } from '../peers/load/writers.js'
import { startOdradekCluster } from '../peers/odradek-cluster.js'
import { createFreshTopic, readWithOdradek } from '../peers/odradek.js'
import { startZooKeeper } from '../peers/zookeeper.js'
import { numbers, valuesOf } from '../support/clients.js'

const RECORDS_PER_WRITE = 2000
const CONFIG = { 'zookeeper.session.timeout.ms': 2000, 'offsets.topic.num.partitions': 1 }

let zooKeeper
beforeAll(async () => void (zooKeeper = await startZooKeeper()))
afterAll(() => zooKeeper?.close())

test.for(Object.keys(WRITERS))('%s carries on when its coordinator is killed', async (client) => {
  const zookeeper = `${zooKeeper.connect}/${randomUUID()}`
  const cluster = await startOdradekCluster({ zookeeper, config: CONFIG })
  const { address } = cluster
  const admin = new Admin({ brokers: address })
  onTestFinished(() => admin.close().then(cluster.close))
  const topic = await createFreshTopic({ address, partitions: 6 })
  const groupId = 'readers'

  const member = await MEMBERS[client]({
    address,
    topic,
    groupId,
    clientId: 'member',
    expectsOutage: true,
  })
  onTestFinished(() => member.stop())
  const read = new Set()
  const ended = member.forEachLine((line) => read.add(line)).then((error) => Promise.reject(error))
  const until = (expectation) => Promise.race([vi.waitFor(expectation, 60_000), ended])
  const writer = await WRITERS[client]({ address, topic })
  await writer.write(numbers(RECORDS_PER_WRITE))
  await until(() => expect(read.size).toBeGreaterThan(0))

  const { coordinator } = await admin.describeGroup({ groupId })
  const { partitions } = await admin.describeTopic({ name: topic })
  expect(partitions.map(({ leader }) => leader)).toContain(coordinator)
  await cluster.killBroker(coordinator)
  await writer.write(numbers(RECORDS_PER_WRITE, RECORDS_PER_WRITE))
  await writer.close()

  const stored = await readWithOdradek({ address, topic })
  expect(valuesOf(stored).sort()).toEqual(numbers(2 * RECORDS_PER_WRITE).sort())
  const places = stored.map(({ partition, offset }) => `${partition} ${offset}`)
  await until(() => expect(places.filter((place) => !read.has(place))).toHaveLength(0))
  await until(async () => expect((await admin.describeGroup({ groupId })).lag).toBe(0))
})
