import { describe, expect, onTestFinished, test } from 'vitest'
import { Broker } from '../../src/broker/broker.js'
import { startStandIn } from '../../src/controller/zookeeper/stand-in/stand-in.js'
import { ZooKeeperStore } from '../../src/controller/zookeeper/zookeeper-store.js'
import { formatAddress } from '../../src/network/address.js'
import { tcpNetwork } from '../../src/network/tcp-network.js'
import { systemClock } from '../../src/runtime/clock.js'
import { silentLogger } from '../../src/runtime/logger.js'
import { MemoryFileSystem } from '../../src/storage/memory-file-system.js'
import { clientsOf, collect, failureOf, valuesOf } from '../support/clients.js'

const topic = 'orders'

async function startZooKeeper() {
  const standIn = await startStandIn({
    network: tcpNetwork,
    clock: systemClock,
    random: Math.random,
  })
  const brokers = []
  onTestFinished(async () => {
    await Promise.all(brokers.map((broker) => broker.kill()))
    await standIn.close()
  })
  /** A chroot of null starts a single node. */
  async function start({ chroot = '/shop', disk = new MemoryFileSystem(), ...config } = {}) {
    const zookeeper = chroot === null ? undefined : formatAddress(standIn.address) + chroot
    const broker = await Broker.start({ zookeeper, config }, { fileSystem: disk })
    brokers.push(broker)
    return Object.assign(broker, { disk, clients: clientsOf(broker.address) })
  }
  return { start, standIn }
}

const partitionOn = (broker) => broker.node.image.topics.get(topic).partitions[0]

describe('a node id', () => {
  test('is generated, and then kept', async () => {
    const { start } = await startZooKeeper()
    const [first, second] = [await start(), await start()]
    await first.close()
    expect([first.id, second.id, (await start({ disk: first.disk })).id]).toEqual([
      1001, 1002, 1001,
    ])
  })

  test('that a live broker has is refused', async () => {
    const { start } = await startZooKeeper()
    const first = await start({ 'node.id': 7 })
    const failure = await failureOf(start({ 'node.id': 7, 'zookeeper.session.timeout.ms': 200 }))
    expect([failure.code, failure.message]).toEqual([
      'DUPLICATE_NODE_ID',
      expect.stringContaining(first.address),
    ])
  })

  test("of a dead broker gives a fresh one that one's partitions", async () => {
    const { start } = await startZooKeeper()
    const [first, second] = [await start({ 'node.id': 1 }), await start({ 'node.id': 2 })]
    await first.clients.admin().createTopic({ name: topic, replicationFactor: 2 })
    await first.clients.producer().send({ topic, value: 'kept' })
    await second.kill()
    const heir = await start({ 'node.id': 2 })
    await expect.poll(() => partitionOn(heir).isr.length).toBe(2)
    await first.close()
    expect(await heir.clients.readValues(topic)).toEqual(['kept'])
  })
})

describe("a member's data directory is refused", () => {
  test.each([
    ['by another cluster', { chroot: '/other' }, /has the cluster/],
    ['where there is no cluster', { chroot: '/typo' }, /has none/],
    ['by a single node', { chroot: null }, /Give that one's ZooKeeper/],
    ['under another id', { 'node.id': 5 }, /belongs to node 1001/],
  ])('%s', async (_, options, message) => {
    const { start } = await startZooKeeper()
    await start({ chroot: '/other' })
    const member = await start()
    await member.close()
    const failure = await failureOf(start({ disk: member.disk, ...options }))
    expect([failure.code, failure.message]).toEqual([
      'DATA_DIRECTORY_MISMATCH',
      expect.stringMatching(message),
    ])
    expect((await start({ disk: member.disk })).id).toBe(member.id)
  })
})

describe("a broker that has lost a partition's directory", () => {
  async function afterLoss() {
    const { start } = await startZooKeeper()
    const [first, second] = [await start({ 'node.id': 1 }), await start({ 'node.id': 2 })]
    await first.clients.admin().createTopic({ name: topic, replicationFactor: 2 })
    await first.clients.producer().send({ topic, value: 'kept' })
    await second.close()
    await first.close()
    await first.disk.remove('/data/orders-0')
    return { start, disk: first.disk, other: await start({ disk: second.disk }) }
  }

  test('is refused while it is in sync, and copies it back under another leader', async () => {
    const { start, disk, other } = await afterLoss()
    const failure = await failureOf(start({ disk }))
    expect([failure.code, failure.message]).toEqual([
      'DATA_DAMAGED',
      expect.stringContaining('/data/orders-0 is gone'),
    ])
    await other.node.controller.electLeaders('unclean', [{ topic, index: 0 }])
    const mended = await start({ disk })
    await expect.poll(() => partitionOn(mended).isr.length).toBe(2)
    await other.close()
    expect(await mended.clients.readValues(topic)).toEqual(['kept'])
  })

  test('starts if its records are given up', async () => {
    const { start, disk } = await afterLoss()
    await disk.remove('/data/partitions.json')
    expect(partitionOn(await start({ disk })).leader).toBe(1)
  })
})

test('a leader that finds damage in its log leaves readers and copies to another', async () => {
  const { start } = await startZooKeeper()
  const brokers = [await start({ 'node.id': 1 }), await start({ 'node.id': 2 })]
  const [{ clients }] = brokers
  await clients.admin().createTopic({ name: topic, replicationFactor: 2 })
  await clients.producer().send({ topic, value: 'kept' })
  const { leader } = partitionOn(brokers[0])
  // Batches that a follower has just fetched are also in memory, until a restart.
  await brokers[leader - 1].close()
  const damaged = await start({ disk: brokers[leader - 1].disk })
  await expect.poll(() => partitionOn(damaged).isr.length).toBe(2)
  await damaged.node.controller.electLeaders('preferred', [{ topic, index: 0 }])
  const segment = await damaged.disk.open('/data/orders-0/00000000000000000000.log')
  await segment.write([Buffer.from('rot')], (await segment.size()) - 4)

  const third = await start({ 'node.id': 3 })
  const replicas = [...partitionOn(third).replicas, 3]
  await third.node.controller.reassignPartitions([{ topic, index: 0, replicas }], true)
  await expect.poll(() => partitionOn(third).isr).toContain(3)
  expect(await third.clients.readValues(topic)).toEqual(['kept'])
})

test('a broker whose session has expired joins again, and serves', async () => {
  const { start, standIn } = await startZooKeeper()
  const broker = await start()
  await broker.clients.admin().createTopic({ name: topic, replicationFactor: 1 })
  const producer = broker.clients.producer()
  await producer.send({ topic, value: 'before' })
  standIn.expireSessions()
  await expect.poll(() => partitionOn(broker).leaderEpoch).toBeGreaterThan(0)
  await producer.send({ topic, value: 'after' })
  expect(await broker.clients.readValues(topic)).toEqual(['before', 'after'])
})

test('a ZooKeeper that is behind what a broker has seen is refused', async () => {
  const { start } = await startZooKeeper()
  const single = await start({ chroot: null })
  await single.close()
  const backup = await startZooKeeper()
  const member = await start({ disk: single.disk })
  const { clusterId, ...snapshot } = member.node.image
  await member.clients.admin().createTopic({ name: topic, replicationFactor: 1 })
  await member.close()
  const restored = await ZooKeeperStore.connect({
    ...{ network: tcpNetwork, clock: systemClock, random: Math.random, logger: silentLogger },
    connect: `${formatAddress(backup.standIn.address)}/shop`,
    sessionTimeoutMs: 6000,
    connectionTimeoutMs: 6000,
  })
  await restored.found(clusterId, snapshot).finally(() => restored.close())
  expect((await failureOf(backup.start({ disk: member.disk }))).code).toBe('ZOOKEEPER_DATA_LOST')
})

test('clients of too few brokers are told so', async () => {
  const { clients } = await (await startZooKeeper()).start()
  const send = clients.producer().send({ topic, value: 'a' })
  expect((await failureOf(send)).message).toMatch(/replication factor/i)
  const options = { groupId: 'billing', topics: [topic], to: 'latest' }
  await clients.admin().createTopic({ name: topic, replicationFactor: 1 })
  const reset = clients.admin({ defaultApiTimeoutMs: 500 }).resetGroupOffsets(options)
  expect((await failureOf(reset)).message).toMatch(/replication factor is 3/)
})

test("a member describes the cluster's defaults", async () => {
  const { clients, id } = await (await startZooKeeper()).start()
  const entries = await clients.admin().describeConfig({ broker: id })
  expect(entries).toContainEqual(
    expect.objectContaining({ name: 'min.insync.replicas', value: '2' }),
  )
})

describe('a single node', () => {
  test('grows into a cluster with its records, settings and offsets', async () => {
    const { start } = await startZooKeeper()
    const single = await start({ chroot: null, 'offsets.topic.num.partitions': 2 })
    const readInGroup = async ({ clients }) => {
      const consumer = clients.consumer({ topics: [topic], groupId: 'billing', stopAtEnd: true })
      return valuesOf(await collect(consumer).finally(() => consumer.close()))
    }
    await single.clients.admin().createTopic({ name: topic, config: { 'retention.ms': 1e9 } })
    await single.clients.producer().send({ topic, value: 'read' })
    await readInGroup(single)
    await single.clients.producer().send({ topic, value: 'unread' })
    await single.close()

    const [first, second] = [await start({ disk: single.disk }), await start({ 'node.id': 2 })]
    const partitions = () =>
      [...second.node.image.topics.values()].flatMap(({ name, partitions }) =>
        partitions.map((info, index) => ({ topic: name, index, info })),
      )
    await second.node.controller.reassignPartitions(
      partitions().map(({ topic, index }) => ({ topic, index, replicas: [2] })),
      true,
    )
    await expect.poll(() => partitions().map(({ info }) => info.replicas)).toEqual([[2], [2], [2]])
    await expect
      .poll(() => single.disk.list('/data'))
      .not.toContainEqual(expect.stringMatching(/-\d+$|deleted/))
    await first.close()
    expect(await readInGroup(second)).toEqual(['unread'])
    expect(second.node.image.topics.get(topic).config).toEqual({ 'retention.ms': '1000000000' })
  })

  test('is refused by a cluster that exists, and stays as it was', async () => {
    const { start } = await startZooKeeper()
    await start()
    const single = await start({ chroot: null })
    await single.clients.producer().send({ topic, value: 'kept' })
    await single.close()
    expect((await failureOf(start({ disk: single.disk }))).code).toBe('DATA_DIRECTORY_MISMATCH')
    expect(
      await (await start({ chroot: null, disk: single.disk })).clients.readValues(topic),
    ).toEqual(['kept'])
  })
})
