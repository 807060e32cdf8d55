import { expect, test } from 'vitest'
import { collect, eventsOf, valuesOf } from '../support/clients.js'
import { inTurn, silence } from '../support/proxy.js'
import { posedCluster } from './posed-cluster.js'

/** No test lasts this long, so none passes by sitting out a time-out. */
const PATIENT = { requestTimeoutMs: 100_000, socketConnectionSetupTimeoutMs: 100_000 }
const APIS = [
  'ApiVersions',
  'Metadata',
  'Produce',
  'Fetch',
  'JoinGroup',
  'Heartbeat',
  'OffsetCommit',
]

/** The first of two brokers is all that clients are told of, and leads and coordinates everything. */
async function twoBrokers() {
  const cluster = await posedCluster(2)
  const [first, second] = cluster.proxies
  cluster.leaderOf = cluster.coordinatorOf = () => 0
  return {
    first,
    second,
    direct: cluster.direct,
    topic: await cluster.direct.topic(),
    hangFirst: () => APIS.forEach((api) => (first.on[api] = silence)),
    replaceFirst() {
      cluster.live = [1]
      cluster.leaderOf = cluster.coordinatorOf = () => 1
    },
  }
}

test('a producer whose only connection is to a hung leader asks on until there is another', async () => {
  const { first, second, direct, topic, hangFirst, replaceFirst } = await twoBrokers()
  const producer = first.clients.producer(PATIENT)
  const losses = eventsOf(producer, 'disconnect')
  await producer.send({ topic, value: 'before' })
  hangFirst()
  const sent = producer.send({ topic, value: 'during' })
  await expect.poll(() => second.seen('Metadata').length).toBeGreaterThan(2)
  expect(losses, 'while the cluster lists it').toEqual([])

  replaceFirst()
  await sent
  expect(await direct.readValues(topic)).toEqual(['before', 'during'])
  expect(losses[0].error.message).toMatch(/does not answer, and the cluster no longer lists it/)
})

test('a group member leaves a hung leader and coordinator, and keeps its partitions', async () => {
  const { first, second, direct, topic, hangFirst, replaceFirst } = await twoBrokers()
  const options = { ...PATIENT, groupId: 'g', topics: [topic], heartbeatIntervalMs: 20 }
  const consumer = first.clients.consumer(options)
  const losses = eventsOf(consumer, 'partitionsLost')
  const producer = direct.producer()
  await producer.send({ topic, value: 'before' })
  const seen = []
  void consumer.run(({ value }) => void seen.push(value.toString()))
  await expect.poll(() => seen).toEqual(['before'])
  hangFirst()
  replaceFirst()
  await expect.poll(() => second.seen('Heartbeat').length).toBeGreaterThan(0)
  await producer.send({ topic, value: 'after' })
  await expect.poll(() => seen).toEqual(['before', 'after'])
  expect(losses).toEqual([])
})

test('a join does not wait for a hung coordinator, though it may rightly be held for minutes', async () => {
  const { first, direct, topic, hangFirst, replaceFirst } = await twoBrokers()
  await direct.producer().send({ topic, value: 'one' })
  first.on.JoinGroup = () => {
    hangFirst()
    replaceFirst()
    return silence()
  }
  const options = { ...PATIENT, groupId: 'g', topics: [topic], heartbeatIntervalMs: 20 }
  expect(valuesOf(await collect(first.clients.consumer(options), 1))).toEqual(['one'])
})

test('a refresh that gets no answer is made again elsewhere', async () => {
  const { first, second, direct, topic, replaceFirst } = await twoBrokers()
  const producer = first.clients.producer(PATIENT)
  await producer.send({ topic, value: 'before' })
  first.on.Metadata = silence
  replaceFirst()
  await producer.send({ topic: await direct.topic(), value: 'new topic' })
  expect(second.seen('Produce')).toHaveLength(1)
})

test('a slow address that the cluster never listed, such as a balancer, is not given up', async () => {
  const { first, second, direct, topic } = await twoBrokers()
  const balancer = await direct.proxied()
  const listing = async ({ forward }) => {
    const brokers = [first, second].map(({ advertised }, nodeId) => ({ nodeId, ...advertised }))
    return { ...(await forward()), brokers }
  }
  balancer.on.Metadata = inTurn(listing, silence)
  const producer = balancer.clients.producer({ ...PATIENT, metadataMaxAgeMs: 0 })
  const losses = eventsOf(producer, 'disconnect')
  await producer.connect()
  await expect
    .poll(() => [first, second].flatMap((each) => each.seen('Metadata')).length)
    .toBeGreaterThan(2)
  await producer.send({ topic, value: 'one' })
  expect(losses).toEqual([])
  expect(balancer.openConnections).toBe(1)
})
