import { randomUUID } from 'node:crypto'
import { describe, expect, onTestFinished, test } from 'vitest'
import { failureOf, numbers } from '../support/clients.js'
import { inTurn, loseAnswer } from '../support/proxy.js'

const freshName = () => `topic-${randomUUID()}`
const codeOf = async (promise) => (await failureOf(promise)).code
const offsetsOf = (found) => found.map(({ offset }) => offset)
const valuesFrom = (source, entries) =>
  Object.fromEntries(
    entries.filter((each) => each.source === source).map(({ name, value }) => [name, value]),
  )

/** What an Admin does with topics, settings, offsets and brokers. */
export function adminSuite(connect) {
  async function staged(partitions = 1, config = {}) {
    const clients = await connect()
    const admin = clients.admin()
    const topic = await clients.topic(partitions, config)
    const overrides = async () => valuesFrom('topic', await admin.describeConfig({ topic }))
    return { clients, admin, topic, overrides, isOld: 'Metadata' in clients.maxVersions }
  }

  /** Partition 0 has five records, a second apart from `start` on. Partition 1 has none. */
  async function filled() {
    const stage = await staged(2)
    const start = Date.now() - 60_000
    const { topic } = stage
    const records = numbers(5).map((n) => ({
      topic,
      partition: 0,
      value: n,
      timestamp: start + 1000 * n,
    }))
    await stage.clients.producer().sendMany(records)
    return { ...stage, start, topics: [topic], first: [{ topic, partition: 0 }] }
  }

  describe('Admin: topics', () => {
    test('a topic is described as soon as it is created, grown or deleted', async () => {
      const { admin, isOld } = await staged()
      const name = freshName()
      const [{ id }] = (await admin.describeCluster()).brokers
      const placed = { leader: id, replicas: [id], inSyncReplicas: [id], offlineReplicas: [] }

      await admin.createTopic({ name, partitions: 2, replicationFactor: 1 })
      expect(await admin.describeTopic({ name })).toEqual({
        name,
        id: isOld ? null : expect.stringMatching(/^[\w-]{22}$/),
        isInternal: false,
        partitions: [0, 1].map((partition) => ({ partition, ...placed })),
      })
      expect(await admin.listTopics()).toContain(name)
      await admin.createPartitions({ name, partitions: 3 })
      expect((await admin.describeTopic({ name })).partitions[2]).toEqual({
        partition: 2,
        ...placed,
      })
      await admin.deleteTopic({ name })
      expect(await admin.listTopics()).not.toContain(name)
    })

    test('a missing topic is named at once by every call, and none creates it', async () => {
      const { admin, topic: existing } = await staged()
      const name = freshName()
      const topics = [existing, name]
      const calls = [
        admin.describeTopic({ name }),
        admin.describeTopics({ names: topics }),
        admin.deleteTopic({ name }),
        admin.createPartitions({ name, partitions: 2 }),
        admin.describeConfig({ topic: name }),
        admin.describeTopicConfigs({ topics }),
        admin.alterConfig({ topic: name, set: { 'retention.ms': 1 } }),
        admin.listOffsets({ topics, at: 'latest' }),
        admin.deleteRecords({ topics, before: 'latest' }),
        admin.resetGroupOffsets({ groupId: name, topics, to: 'latest' }),
        admin.describeLogDirs({ topics }),
      ]
      const message = `Topic "${name}" does not exist.`
      expect(await Promise.all(calls.map(failureOf))).toMatchObject(
        calls.map(() => ({ code: 'UNKNOWN_TOPIC_OR_PARTITION', message, retriable: false })),
      )
      await admin.deleteTopic({ name, ifExists: true })
      expect(await admin.listTopics()).not.toContain(name)
    })

    test('a topic cannot shrink', async () => {
      const { admin, topic } = await staged(2)
      expect(await failureOf(admin.createPartitions({ name: topic, partitions: 2 }))).toMatchObject(
        {
          code: 'INVALID_PARTITIONS',
          message: expect.stringContaining('it has 2 already'),
        },
      )
    })

    test('internal topics are listed only on request', async () => {
      const { admin, topic } = await staged()
      await admin.resetGroupOffsets({ groupId: topic, topics: [topic], to: 'latest' })
      expect(await admin.listTopics()).not.toContain('__consumer_offsets')
      expect(await admin.listTopics({ includeInternal: true })).toContain('__consumer_offsets')
      expect(await admin.describeTopics({ names: [topic, '__consumer_offsets'] })).toMatchObject([
        { name: '__consumer_offsets', isInternal: true },
        { name: topic },
      ])
    })

    test('a lost answer does not turn a change into a failure, nor a failure into one', async () => {
      const { clients, admin: direct, topic: name } = await staged()
      const proxy = await clients.proxied()
      const admin = proxy.clients.admin()
      for (const api of ['CreateTopics', 'CreatePartitions', 'DeleteTopics'])
        proxy.on[api] = inTurn(loseAnswer)

      const again = admin.createTopic({ name, partitions: 1, replicationFactor: 1 })
      expect(await codeOf(again)).toBe('TOPIC_ALREADY_EXISTS')
      await admin.createPartitions({ name, partitions: 2 })
      expect((await direct.describeTopic({ name })).partitions).toHaveLength(2)
      await admin.deleteTopic({ name })
      expect(await direct.listTopics()).not.toContain(name)
    })

    test.for([
      [{ partitions: 3 }, 'TOPIC_ALREADY_EXISTS'],
      [{ config: { 'cleanup.policy': 'compact' } }, 'TOPIC_ALREADY_EXISTS'],
      [{ config: { 'retention.ms': 5000 } }, 'created'],
    ])('a creation with %j that is lost while another is made gives %s', async ([asked, code]) => {
      const { clients, admin, topic } = await staged()
      const proxy = await clients.proxied()
      const plain = { name: `${topic}-raced`, partitions: 1, replicationFactor: 1 }
      const rival = { ...plain, config: { 'retention.ms': 5000 } }
      proxy.on.CreateTopics = inTurn(({ cut }) => admin.createTopic(rival).then(cut))
      const outcome = await proxy.clients
        .admin()
        .createTopic({ ...plain, ...asked })
        .catch((error) => error.code)
      expect(outcome ?? 'created').toBe(code)
    })

    test('a deletion whose answer was lost spares a topic that took the name', async () => {
      const { clients, admin, topic: name, isOld } = await staged()
      const proxy = await clients.proxied()
      proxy.on.DeleteTopics = inTurn(async ({ forward, cut }) => {
        await forward()
        await admin.createTopic({ name, partitions: 3, replicationFactor: 1 })
        cut()
      })
      const outcome = await proxy.clients
        .admin(isOld && { defaultApiTimeoutMs: 700 })
        .deleteTopic({ name })
        .catch(({ code }) => code)
      expect(outcome).toBe(isOld ? 'OUTCOME_UNKNOWN' : undefined)
      await expect
        .poll(() => admin.describeTopic({ name }))
        .toMatchObject({ partitions: { length: 3 } })
      expect(proxy.seen('DeleteTopics')).toHaveLength(isOld ? 1 : 2)
    })
  })

  describe('Admin: settings', () => {
    test('a change shows at once, and leaves the other overrides alone', async () => {
      const { admin, topic, overrides } = await staged(1, {
        'retention.ms': 7e8,
        'retention.bytes': 1e9,
      })
      await admin.alterConfig({
        topic,
        set: { 'max.message.bytes': 5000 },
        remove: ['retention.bytes'],
      })
      expect(await overrides()).toEqual({
        'retention.ms': '700000000',
        'max.message.bytes': '5000',
      })
      expect(await admin.describeConfig({ topic })).toContainEqual({
        name: 'retention.bytes',
        value: '-1',
        source: 'default',
        isReadOnly: false,
        isSensitive: false,
      })
    })

    test('changes made side by side all last', async () => {
      const { admin, topic, overrides } = await staged()
      const wanted = {
        'retention.ms': '9000000',
        'retention.bytes': '8000000',
        'segment.ms': '7000000',
      }
      await Promise.all(
        Object.entries(wanted).map(([name, value]) =>
          admin.alterConfig({ topic, set: { [name]: value } }),
        ),
      )
      expect(await overrides()).toEqual(wanted)
    })

    test('a value that the broker spells its own way is recognised', async () => {
      const { clients, topic } = await staged()
      const warnings = []
      const logger = { debug() {}, info() {}, error() {}, warn: (fields) => warnings.push(fields) }
      const set = { 'cleanup.policy': 'compact, delete', 'min.cleanable.dirty.ratio': '0.250' }
      await clients.admin({ logger }).alterConfig({ topic, set })
      expect(warnings).toEqual([])
    })

    test('a dry run and a bad value change nothing', async () => {
      const { admin, topic, overrides } = await staged()
      await admin.alterConfig({ topic, set: { 'retention.ms': 5 }, dryRun: true })
      for (const dryRun of [true, false]) {
        const error = await failureOf(
          admin.alterConfig({ topic, set: { 'retention.ms': 'soon' }, dryRun }),
        )
        expect(error).toMatchObject({
          code: 'INVALID_CONFIG',
          message: expect.stringContaining('retention.ms'),
        })
      }
      expect(await overrides()).toEqual({})
    })

    test('a topic inherits from its broker, and that from the cluster', async () => {
      const { clients, admin, topic } = await staged()
      const [{ id }] = (await admin.describeCluster()).brokers
      const name = 'log.retention.bytes'
      const cleaner = clients.admin()
      onTestFinished(async () => {
        for (const broker of [id, 'default']) await cleaner.alterConfig({ broker, remove: [name] })
      })
      const inherited = async () =>
        (await admin.describeConfig({ topic })).find((each) => each.name === 'retention.bytes')

      await admin.alterConfig({ broker: 'default', set: { [name]: 2e12 } })
      expect(
        valuesFrom('cluster', await admin.describeConfig({ broker: 'default' })),
      ).toMatchObject({ [name]: `${2e12}` })
      expect(await inherited()).toMatchObject({ value: `${2e12}`, source: 'cluster' })
      await admin.alterConfig({ broker: id, set: { [name]: 3e12 } })
      expect(valuesFrom('broker', await admin.describeConfig({ broker: id }))).toEqual({
        [name]: `${3e12}`,
      })
      expect(await inherited()).toMatchObject({ value: `${3e12}`, source: 'broker' })
      await admin.alterConfig({ broker: id, remove: [name] })
      expect(await inherited()).toMatchObject({ source: 'cluster' })
    })

    test('many topics are described together', async () => {
      const { clients, admin, topic } = await staged(1, { 'retention.ms': 1e9 })
      const topics = [topic, await clients.topic()]
      const found = await admin.describeTopicConfigs({ topics })
      expect([...found].map(([name, entries]) => [name, valuesFrom('topic', entries)])).toEqual([
        [topics[0], { 'retention.ms': '1000000000' }],
        [topics[1], {}],
      ])
    })
  })

  describe('Admin: offsets and records', () => {
    test('offsets are found at either end and by time', async () => {
      const { admin, topic, topics, first, start } = await filled()
      expect(offsetsOf(await admin.listOffsets({ topics, at: 'earliest' }))).toEqual([0, 0])
      expect(
        offsetsOf(await admin.listOffsets({ topics, partitions: first, at: 'latest' })),
      ).toEqual([5, 0])
      expect(
        await admin.listOffsets({ topics, at: { timestamp: new Date(start + 1500) } }),
      ).toEqual([
        { topic, partition: 0, offset: 2, timestamp: start + 2000 },
        { topic, partition: 1, offset: 0, timestamp: null },
      ])
      expect(
        await admin.listOffsets({ partitions: first, at: { timestamp: start + 4001 } }),
      ).toEqual([{ topic, partition: 0, offset: 5, timestamp: null }])
      const beyond = admin.listOffsets({ partitions: [{ topic, partition: 2 }], at: 'latest' })
      await expect(beyond).rejects.toThrow('has no partition 2')
    })

    test('records are deleted up to an offset, a time or the end', async () => {
      const { clients, admin, topic, topics, first, start } = await filled()
      expect(await admin.deleteRecords({ partitions: first, before: { offset: 1 } })).toEqual([
        { topic, partition: 0, startOffset: 1 },
      ])
      await admin.deleteRecords({ topics, before: { timestamp: start + 3000 } })
      expect(await clients.readValues(topic)).toEqual(['3', '4'])
      await admin.deleteRecords({ topics, before: 'latest' })
      expect(offsetsOf(await admin.listOffsets({ topics, at: 'earliest' }))).toEqual([5, 0])
    })

    test('an offset past the end of one partition deletes from none', async () => {
      const { clients, admin, topic, topics } = await filled()
      expect(await codeOf(admin.deleteRecords({ topics, before: { offset: 3 } }))).toBe(
        'OFFSET_OUT_OF_RANGE',
      )
      expect(await clients.readValues(topic)).toEqual(numbers(5))
    })

    test('a compacted topic keeps its records, and the error says why', async () => {
      const { admin, topic } = await staged(1, { 'cleanup.policy': 'compact' })
      await expect(admin.deleteRecords({ topics: [topic], before: 'latest' })).rejects.toThrow(
        'cleanup.policy',
      )
    })

    test('a deletion that is retried spares the records written meanwhile', async () => {
      const { clients, topic, topics } = await filled()
      const proxy = await clients.proxied()
      proxy.on.DeleteRecords = inTurn(async ({ forward, cut }) => {
        await forward()
        await clients.producer().send({ topic, partition: 0, value: 'later' })
        cut()
      })
      await proxy.clients.admin().deleteRecords({ topics, before: 'latest' })
      expect(await clients.readValues(topic)).toEqual(['later'])
    })
  })

  describe('Admin: brokers', () => {
    test('the cluster names its id, its controller and its brokers', async () => {
      const clients = await connect()
      const { clusterId, controllerId, brokers } = await clients.admin().describeCluster()
      const [host, port] = clients.brokers.split(':')
      expect(clusterId).toMatch(/^[\w-]{22}$/)
      expect(brokers).toEqual([{ id: controllerId, host, port: Number(port), rack: null }])
    })

    test('data directories give the size of each partition', async () => {
      const { admin, topic, topics } = await filled()
      const { controllerId } = await admin.describeCluster()
      const [directory] = await admin.describeLogDirs({ topics })
      expect(directory).toMatchObject({ brokerId: controllerId, error: null })
      expect(
        directory.replicas.map((each) => [each.topic, each.partition, each.sizeBytes > 0]),
      ).toEqual([
        [topic, 0, true],
        [topic, 1, false],
      ])
      const [whole] = await admin.describeLogDirs({ brokerIds: [controllerId] })
      expect(whole.replicas).toEqual(expect.arrayContaining(directory.replicas))
    })

    test('a broker that is not in the cluster is an error at once', async () => {
      const admin = (await connect()).admin()
      expect(await codeOf(admin.describeConfig({ broker: 77 }))).toBe('BROKER_NOT_AVAILABLE')
      await expect(admin.describeLogDirs({ brokerIds: [77] })).rejects.toThrow(
        'broker 77 is not among',
      )
    })
  })
}
