// Elections and reassignments when answers are lost or late, or the call is wrong.

import { expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../../src/broker/index.js'
import { clientsOf, deadAddress, failureOf, ownBroker } from '../support/clients.js'

const topic = 'orders'
const first = { topic, partition: 0 }

/** A partition on the brokers 1 and 2, and an Admin whose every request passes a proxy. */
async function staged() {
  const cluster = await startCluster({ config: { 'auto.leader.rebalance.enable': false } })
  onTestFinished(() => cluster.close())
  const clients = clientsOf(cluster.addressOf(1))
  const direct = clients.admin()
  await direct.createTopic({ name: topic, assignments: [[1, 2]] })
  const proxy = await clients.proxied()
  const loseNext = (api) => {
    proxy.on[api] = async ({ forward, cut }) => {
      delete proxy.on[api]
      await forward()
      cut()
    }
  }
  return { cluster, direct, proxy, loseNext, admin: proxy.clients.admin() }
}

const moveTo = (admin, replicas) =>
  admin.reassignPartitions({ partitions: [{ ...first, replicas }] })

test('a move, its calling off and an election succeed when their answers are lost', async () => {
  const { cluster, admin, proxy, loseNext } = await staged()
  await cluster.stopBroker(3)
  for (const [replicas, underWay] of [
    [[3, 2], 1],
    [null, 0],
    [[2, 1], 0],
  ]) {
    loseNext('AlterPartitionReassignments')
    await moveTo(admin, replicas)
    expect(await admin.listReassignments()).toHaveLength(underWay)
  }
  loseNext('ElectLeaders')
  expect(await admin.electLeaders()).toEqual([{ ...first, outcome: 'elected', leader: 2 }])
  expect(proxy.seen('AlterPartitionReassignments')).toHaveLength(6)
  expect(proxy.seen('ElectLeaders')).toHaveLength(2)
})

test.each([
  ['a move', [1, 2], (admin) => moveTo(admin, [2, 1]), { replicas: [2, 1] }],
  ['a smaller set of replicas', [1, 2], (admin) => moveTo(admin, [1]), { replicas: [1] }],
  ['calling a move off', [3, 1], (admin) => moveTo(admin, null), { replicas: [1, 2] }],
  ['an election', [2, 1], (admin) => admin.electLeaders(), { leader: 2 }],
])('%s resolves only once a broker that lags shows it', async (_, before, change, expected) => {
  const { cluster, direct, admin, proxy } = await staged()
  await cluster.stopBroker(3)
  await moveTo(direct, before)
  let stale
  let staleAnswers = 0
  proxy.on.Metadata = async ({ request, forward }) => {
    const response = await forward()
    if (request.topics?.length === 0) return response
    stale ??= response
    return ++staleAnswers < 12 ? stale : response
  }
  await change(admin)
  expect((await admin.describeTopic({ name: topic })).partitions).toMatchObject([expected])
})

test('an old broker is told apart from a refusal', async () => {
  const maxVersions = { ElectLeaders: 0, AlterPartitionReassignments: -1 }
  const clients = await ownBroker()
  const topics = [await clients.topic()]
  const admin = (await clients.proxied({ maxVersions })).clients.admin()
  expect(await admin.electLeaders({ topics })).toMatchObject([{ outcome: 'notNeeded' }])
  for (const call of [
    admin.electLeaders({ topics, type: 'unclean' }),
    admin.listReassignments(),
  ].map(failureOf)) {
    expect((await call).message).toContain('needs Kafka 2.4')
  }
})

test.each([
  ['createTopic', { name: topic, assignments: [] }, 'for each partition'],
  ['createTopic', { name: topic, assignments: [[1], [1, 2]] }, 'all of one length'],
  ['createTopic', { name: topic, assignments: [[1]], partitions: 1 }, 'in the place of'],
  ['electLeaders', { type: 'dirty' }, "one of 'preferred', 'unclean'"],
  ['reassignPartitions', { partitions: [first] }, "orders[0] needs the option 'replicas'"],
  ['reassignPartitions', { partitions: [{ ...first, replicas: [] }] }, 'one or more'],
  ['reassignPartitions', { partitions: [{ ...first, replicas: [1, 1] }] }, 'different broker'],
  ['reassignPartitions', { partitions: Array(2).fill({ ...first, replicas: [1] }) }, 'twice'],
])('%s refuses %j before it asks a broker', async (method, options, message) => {
  const admin = clientsOf(await deadAddress()).admin()
  expect((await failureOf(admin[method](options))).message).toContain(message)
})
