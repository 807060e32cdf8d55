import { describe, expect, test } from 'vitest'
import { CreatePartitions } from '../../src/protocol/apis/create-partitions.js'
import { DeleteTopics } from '../../src/protocol/apis/delete-topics.js'
import { DescribeCluster } from '../../src/protocol/apis/describe-cluster.js'
import { DescribeLogDirs } from '../../src/protocol/apis/describe-log-dirs.js'
import { Metadata } from '../../src/protocol/apis/metadata.js'
import { batchOf } from '../storage/batches.js'
import { SimulatedDisk } from '../storage/simulated-disk.js'
import { startWithGroups } from './group-client.js'
import { OUTSIDER } from './group-requests.js'
import { named, startWithTopic, versionsOf } from './wire-client.js'

const partitionsOn = (disk) => disk.namesIn('/data').filter((name) => name.includes('orders'))

async function deleteTopics(client, topics, version = 6) {
  const request = { topics, topicNames: topics.map(({ name }) => name), timeoutMs: 30_000 }
  return (await client.request(DeleteTopics, version, request)).responses.map(named)
}

const deleteOrders = async (client, version) =>
  (await deleteTopics(client, [{ name: 'orders' }], version))[0].error

async function grow(client, asked, { version = 3, validateOnly = false } = {}) {
  const topics = [{ name: 'orders', assignments: null, ...asked }]
  const request = { topics, timeoutMs: 30_000, validateOnly }
  return named((await client.request(CreatePartitions, version, request)).results[0]).error
}

describe('DeleteTopics', () => {
  test.each(versionsOf(DeleteTopics))('removes the topic and its files in v%i', async (version) => {
    const { client, disk } = await startWithTopic()
    await client.produce(batchOf(['a']))
    expect(partitionsOn(disk)).toEqual(['orders-0'])
    expect(await deleteOrders(client, version)).toBe('NONE')
    expect(partitionsOn(disk)).toEqual([])
    expect((await client.fetch()).error).toBe('UNKNOWN_TOPIC_OR_PARTITION')
    expect(await deleteOrders(client, version)).toBe('UNKNOWN_TOPIC_OR_PARTITION')
  })

  test('by id leaves a later topic of the same name alone', async () => {
    const { client, topicId } = await startWithTopic()
    expect(await deleteTopics(client, [{ topicId }])).toMatchObject([
      { error: 'NONE', name: 'orders', topicId },
    ])
    await client.createTopic('orders')
    expect(await deleteTopics(client, [{ topicId }])).toMatchObject([{ error: 'UNKNOWN_TOPIC_ID' }])
    expect((await client.fetch()).error).toBe('NONE')
  })

  test.each([
    ['twice', [{ name: 'orders' }, { name: 'orders' }], 'INVALID_REQUEST'],
    ['by neither name nor id', [{}], 'INVALID_REQUEST'],
    ["that is the broker's own", [{ name: '__consumer_offsets' }], 'INVALID_TOPIC_EXCEPTION'],
  ])('refuses a topic named %s', async (_, topics, error) => {
    const { client } = await startWithGroups()
    expect(await deleteTopics(client, topics)).toMatchObject([{ error }])
    expect((await client.fetch()).error).toBe('NONE')
  })

  test('is refused, with the reason, under delete.topic.enable=false', async () => {
    const { client } = await startWithTopic({ config: { 'delete.topic.enable': false } })
    const [refusal] = await deleteTopics(client, [{ name: 'orders' }])
    expect(refusal.error).toBe('TOPIC_DELETION_DISABLED')
    expect(refusal.errorMessage).toContain('delete.topic.enable')
    expect(await deleteOrders(client, 2)).toBe('INVALID_REQUEST')
    expect((await client.fetch()).error).toBe('NONE')
  })

  test('ends the fetches and the writes that wait on the topic', async () => {
    const { client, connect, disk } = await startWithTopic()
    const fetched = connect().fetch({ partition: 1 }, { maxWaitMs: 60_000 })
    const writes = disk.hold('write', /orders-0\/\d+\.log/)
    const produced = connect().produce(batchOf(['a']))
    await expect.poll(writes.count).toBe(1)
    const deleted = deleteOrders(client)
    expect((await produced).error).toBe('UNKNOWN_TOPIC_OR_PARTITION')
    expect((await fetched).error).toBe('UNKNOWN_TOPIC_OR_PARTITION')
    writes.release()
    await deleted
    expect(partitionsOn(disk)).toEqual([])
  })

  test('leaves an auto-created successor no records, id or committed offsets', async () => {
    const { client, topicId } = await startWithGroups()
    await client.produce(batchOf(['old']))
    await client.commit(OUTSIDER, 1)
    await deleteOrders(client)
    const request = { topics: [{ name: 'orders' }], allowAutoTopicCreation: true }
    expect((await client.request(Metadata, 12, request)).topics[0].topicId).not.toBe(topicId)
    expect((await client.produce(batchOf(['new']))).baseOffset).toBe(0)
    expect((await client.fetch()).values).toEqual(['new'])
    expect(await client.committed()).toBe(-1)
  })

  test('lets a group that had only offsets in the topic be forgotten', async () => {
    const config = { 'offsets.retention.check.interval.ms': 1 }
    const { client } = await startWithGroups({ config })
    await client.commit(OUTSIDER, 1)
    expect(await client.state()).toBe('Empty')
    await deleteOrders(client)
    await expect.poll(() => client.state()).toBe('Dead')
  })

  test('leaves the old topic whole or the new one right, wherever the power fails', async () => {
    const outcomes = new Set()
    for (let steps = 1, isWhole = false; !isWhole; steps++) {
      const disk = new SimulatedDisk(steps)
      const before = await startWithTopic({ disk })
      await before.client.produce(batchOf(['old']))
      let left = steps
      const stop = disk.trap('any', /./, () => --left === 0 && disk.cutPowerRoughly())
      const acknowledged = { deletion: false, write: false }
      try {
        acknowledged.deletion = (await deleteOrders(before.client)) === 'NONE'
        await before.client.createTopic('orders')
        acknowledged.write = (await before.client.produce(batchOf(['new']))).error === 'NONE'
      } catch {
        // A broker that has lost its disk stops, and closes its connections.
      }
      isWhole = left > 0
      stop()
      disk.cutPower()
      const { client, broker } = await startWithTopic({ disk })
      const found = (await client.fetch()).values.join()
      const allowed = acknowledged.write
        ? ['new']
        : ['', 'new', ...(acknowledged.deletion ? [] : ['old'])]
      expect(allowed).toContain(found)
      if (found === '') await expect.poll(() => partitionsOn(disk).length).toBeLessThanOrEqual(1)
      outcomes.add(found)
      await Promise.all([broker.close(), before.broker.close()])
    }
    expect(outcomes).toEqual(new Set(['old', '', 'new']))
  })

  test('makes room on a disk that is completely full', async () => {
    const disk = Object.assign(new SimulatedDisk(), { freesTruncatedBytes: true })
    const fileSystem = { ...disk.mount(), space: async () => ({ totalBytes: 0, usableBytes: 0 }) }
    const { client } = await startWithTopic({ disk, fileSystem })
    await client.createTopic('kept')
    await client.produce(batchOf(['x'.repeat(10_000)]))
    disk.freeBytes = 0
    const write = async () => (await client.produce(batchOf(['a']), { topic: 'kept' })).error
    expect(await write()).toBe('KAFKA_STORAGE_ERROR')
    // The reserve is not for what would only use more room.
    expect((await client.createTopic('more')).error).toBe('KAFKA_STORAGE_ERROR')
    expect(await deleteOrders(client)).toBe('NONE')
    expect(await write()).toBe('NONE')
  })

  test('does not take a topic for deleted when the metadata was lost', async () => {
    const { broker, client, disk } = await startWithTopic()
    await client.produce(batchOf(['a']))
    await broker.close()
    disk.remove('/data/metadata')
    await expect(startWithTopic({ disk })).rejects.toMatchObject({
      code: 'DATA_DIRECTORY_MISMATCH',
    })
    expect(partitionsOn(disk)).toEqual(['orders-0'])
  })
})

describe('CreatePartitions', () => {
  test.each(versionsOf(CreatePartitions))('adds lasting partitions in v%i', async (version) => {
    const { client, disk } = await startWithTopic()
    await client.produce(batchOf(['kept']))
    expect(await grow(client, { count: 3 }, { version })).toBe('NONE')
    await client.produce(batchOf(['new']), { partition: 2 })
    disk.cutPower()
    const fetched = await (await startWithTopic({ disk })).client.fetchFrom([{}, { partition: 2 }])
    expect(fetched.map(({ values }) => values)).toEqual([['kept'], ['new']])
  })

  test.each([
    ['no more than there are', { count: 2 }, 'INVALID_PARTITIONS'],
    ['an unknown topic', { name: 'other', count: 3 }, 'UNKNOWN_TOPIC_OR_PARTITION'],
    ['too many', { count: 2 ** 31 - 1 }, 'POLICY_VIOLATION'],
    [
      'too few assignments',
      { count: 4, assignments: [{ brokerIds: [1] }] },
      'INVALID_REPLICA_ASSIGNMENT',
    ],
    [
      'an unknown broker',
      { count: 3, assignments: [{ brokerIds: [7] }] },
      'INVALID_REPLICA_ASSIGNMENT',
    ],
    ['the offsets topic', { name: '__consumer_offsets', count: 99 }, 'INVALID_TOPIC_EXCEPTION'],
  ])('refuses %s', async (_, asked, error) => {
    expect(await grow((await startWithGroups()).client, asked)).toBe(error)
  })

  test('changes nothing with validateOnly', async () => {
    const { client } = await startWithTopic()
    expect(await grow(client, { count: 3 }, { validateOnly: true })).toBe('NONE')
    expect((await client.fetch({ partition: 2 })).error).toBe('UNKNOWN_TOPIC_OR_PARTITION')
  })
})

test('DescribeCluster agrees with Metadata, and lists no controllers apart', async () => {
  const { client } = await startWithTopic()
  const { clusterId, brokers } = await client.request(Metadata, 12, { topics: [] })
  const [{ host, port }] = brokers
  expect(await client.request(DescribeCluster, 2, {})).toMatchObject({
    clusterId,
    controllerId: 1,
    brokers: [{ brokerId: 1, host, port }],
  })
  const controllers = named(await client.request(DescribeCluster, 2, { endpointType: 2 }))
  expect(controllers.error).toBe('MISMATCHED_ENDPOINT_TYPE')
})

test('DescribeLogDirs gives the size of the partitions that were asked for', async () => {
  const { client } = await startWithTopic()
  const batch = batchOf(['a'])
  await client.produce(batch)
  const sizes = async (topics) =>
    (await client.request(DescribeLogDirs, 4, { topics })).results[0].topics.flatMap(
      ({ partitions }) => partitions.map(({ partitionSize }) => partitionSize),
    )
  expect(await sizes(null)).toEqual([batch.size, 0])
  expect(
    await sizes([
      { topic: 'orders', partitions: [1, 9] },
      { topic: 'other', partitions: [0] },
    ]),
  ).toEqual([0])
})
