import { describe, expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../../src/broker/index.js'
import { BrokerLogin, CallController } from '../../src/protocol/apis/between-brokers.js'
import { named, WireClient } from '../broker/wire-client.js'
import { batchOf } from '../storage/batches.js'
import { clientsOf, collect, failureOf, valuesOf } from '../support/clients.js'

const topic = 'orders'

async function withOrders({ config, partitions = 1, ...options } = {}) {
  const cluster = await startCluster({
    ...options,
    config: { 'offsets.topic.num.partitions': 3, ...config },
  })
  onTestFinished(() => cluster.close())
  const clients = clientsOf(cluster.address)
  const admin = clients.admin()
  await admin.createTopic({ name: topic, partitions })
  const producer = clients.producer()
  const send = (value) => producer.send({ topic, value })
  const others = () => cluster.brokerIds.filter((id) => id !== cluster.leaderOf(topic))
  return { cluster, clients, admin, producer, send, others }
}

describe('a cluster in this process', () => {
  test('gives topics three replicas, all in sync', async () => {
    const { admin } = await withOrders()
    const [{ replicas, inSyncReplicas: isr }] = (await admin.describeTopic({ name: topic }))
      .partitions
    expect([replicas.toSorted(), isr.toSorted()]).toEqual([
      [1, 2, 3],
      [1, 2, 3],
    ])
  })

  test.each(['stopBroker', 'killBroker'])(
    'keeps order and count through %s of every leader',
    async (stop) => {
      const { cluster, clients, send } = await withOrders()
      const sends = []
      for (let round = 0; round < 4; round++) {
        for (let n = 0; n < 50; n++) sends.push(send(`${sends.length}`))
        const leader = cluster.leaderOf(topic)
        await cluster[stop](leader)
        await Promise.all(sends)
        await cluster.restartBroker(leader)
      }
      expect(await clients.readValues(topic)).toEqual(sends.map((_, n) => `${n}`))
    },
  )

  test('elects another controller, which takes requests', async () => {
    const { cluster, admin } = await withOrders()
    const { controllerId } = cluster
    await cluster.killBroker(controllerId)
    expect([-1, controllerId]).not.toContain(cluster.controllerId)
    await admin.createTopic({ name: 'later' })
  })

  test('moves a leader', async () => {
    const { cluster, clients, send, others } = await withOrders()
    await send('before')
    const [next] = others()
    await cluster.moveLeader(topic, 0, next)
    await send('after')
    expect(cluster.leaderOf(topic)).toBe(next)
    expect(await clients.readValues(topic)).toEqual(['before', 'after'])
  })

  test('gives leadership back to the preferred replica', async () => {
    const { cluster } = await withOrders({
      config: { 'leader.imbalance.check.interval.seconds': 1 },
    })
    const preferred = cluster.leaderOf(topic)
    await cluster.restartBroker(preferred)
    await expect.poll(() => cluster.leaderOf(topic)).toBe(preferred)
  })

  test('below min.insync.replicas refuses acks=all, and stays readable', async () => {
    const { cluster, clients, send, others } = await withOrders()
    await send('kept')
    for (const id of others()) await cluster.stopBroker(id)
    const leader = new WireClient(cluster.addressOf(cluster.leaderOf(topic)))
    expect((await leader.produce(batchOf(['refused']))).error).toBe('NOT_ENOUGH_REPLICAS')
    expect(await clients.readValues(topic)).toEqual(['kept'])
  })

  test('leaves a partition without a leader until a member of its ISR is back', async () => {
    const { cluster, clients, send, others } = await withOrders()
    const leader = cluster.leaderOf(topic)
    const [stale, other] = others()
    await cluster.stopBroker(stale)
    await send('kept')
    await cluster.stopBroker(other)
    await cluster.stopBroker(leader)
    await cluster.startBroker(stale)
    expect(cluster.leaderOf(topic)).toBe(-1)
    await cluster.startBroker(leader)
    expect(await clients.readValues(topic)).toEqual(['kept'])
  })

  test("moves a group's coordinator, with its offsets", async () => {
    const { cluster, clients, send } = await withOrders()
    for (const id of cluster.brokerIds) {
      await send(`${id}`)
      const consumer = clients.consumer({ topics: [topic], groupId: 'billing', stopAtEnd: true })
      expect(valuesOf(await collect(consumer))).toEqual([`${id}`])
      await consumer.close()
      await cluster.killBroker(id)
      await cluster.restartBroker(id)
    }
  })

  test('deletes a topic and records on a broker that was down meanwhile', async () => {
    const { cluster, clients, admin, send, others } = await withOrders()
    await send('old')
    const [away] = others()
    await cluster.stopBroker(away)
    await admin.deleteTopic({ name: topic })
    await admin.createTopic({ name: topic })
    for (const value of ['gone', 'new']) await send(value)
    await admin.deleteRecords({ topics: [topic], before: { offset: 1 } })
    await cluster.startBroker(away)
    await cluster.moveLeader(topic, 0, away)
    expect(await clients.readValues(topic)).toEqual(['new'])
  })

  test('brings no value back whose tombstone came and went while a broker was down', async () => {
    const config = {
      'log.cleanup.policy': 'compact',
      'log.cleaner.max.compaction.lag.ms': 1,
      'log.cleaner.delete.retention.ms': 0,
      'log.retention.check.interval.ms': 5,
    }
    const { cluster, clients, producer, others } = await withOrders({ config })
    await producer.send({ topic, key: 'a', value: 'deleted' })
    const [away] = others()
    await cluster.stopBroker(away)
    await producer.send({ topic, key: 'a', value: null })
    await producer.send({ topic, key: 'b', value: 'kept' })
    await expect.poll(() => clients.readValues(topic), { interval: 50 }).toEqual(['kept'])
    await cluster.startBroker(away)
    await cluster.moveLeader(topic, 0, away)
    expect(await clients.readValues(topic)).toEqual(['kept'])
  })

  test('refuses to move the leader of a partition that does not exist', async () => {
    const { cluster } = await withOrders({ brokers: 1 })
    expect((await failureOf(cluster.moveLeader(topic, 1, 1))).code).toBe('INVALID_OPTION')
  })

  test('says that there are too few brokers for a replication factor', async () => {
    const { admin } = await withOrders({ brokers: 2 })
    const failure = await failureOf(admin.createTopic({ name: 'wide', replicationFactor: 3 }))
    expect([failure.code, failure.message]).toEqual([
      'INVALID_REPLICATION_FACTOR',
      expect.stringContaining('brokers, 2'),
    ])
  })
})

describe('a client that poses as a broker', () => {
  test.each([
    ['to fetch', (client) => client.fetch({}, { replicaId: 2 })],
    [
      'to call the controller',
      (client) => client.request(CallController, 0, { call: Buffer.from('{}') }),
    ],
  ])('%s is cut off', async (_, pose) => {
    const { cluster } = await withOrders()
    const client = new WireClient(cluster.addressOf(1))
    const login = named(await client.request(BrokerLogin, 0, { targetId: 1, secret: 'guess' }))
    expect(login.error).toBe('CLUSTER_AUTHORIZATION_FAILED')
    await expect(pose(client)).rejects.toThrow('Connection closed')
  })
})
