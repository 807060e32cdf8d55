import { describe, expect, test } from 'vitest'
import { parseAddress } from '../../src/network/address.js'
import { handlers } from '../../src/broker/apis/index.js'
import { ApiVersions } from '../../src/protocol/apis/api-versions.js'
import { BrokerLogin } from '../../src/protocol/apis/between-brokers.js'
import { allApis } from '../../src/protocol/apis/index.js'
import { CreateTopics } from '../../src/protocol/apis/create-topics.js'
import { FindCoordinator } from '../../src/protocol/apis/find-coordinator.js'
import { InitProducerId } from '../../src/protocol/apis/init-producer-id.js'
import { Metadata } from '../../src/protocol/apis/metadata.js'
import { Produce } from '../../src/protocol/apis/produce.js'
import { ErrorCode } from '../../src/protocol/errors.js'
import { ZERO_UUID } from '../../src/protocol/schema.js'
import { startWithTopic, versionsOf } from './wire-client.js'

async function topicNames(client) {
  return (await client.request(Metadata, 12, { topics: null })).topics.map(({ name }) => name)
}

describe('ApiVersions', () => {
  test.each(versionsOf(ApiVersions))(
    'has the classic response header in version %i',
    async (version) => {
      const { client } = await startWithTopic()
      const reader = await client.exchange(client.encode(ApiVersions, version, {}))
      expect(reader.int16()).toBe(ErrorCode.NONE)
      expect(version >= 3 ? reader.unsignedVarint() - 1 : reader.int32()).toBe(
        [...handlers.keys()].filter((key) => key < BrokerLogin.key).length,
      )
    },
  )

  test('answers too new a request in version 0, and keeps the connection', async () => {
    const { client } = await startWithTopic()
    const reader = await client.exchange(client.encode(ApiVersions, 99, {}))
    expect(ApiVersions.decodeResponse(reader, 0)).toMatchObject({
      errorCode: ErrorCode.UNSUPPORTED_VERSION,
      apiKeys: [{ apiKey: 18, minVersion: 0, maxVersion: 4 }],
    })
    expect(reader.remaining).toBe(0)
    expect((await client.request(ApiVersions, 4, {})).errorCode).toBe(ErrorCode.NONE)
  })

  test('lists the versions that librdkafka looks for', async () => {
    const { client } = await startWithTopic()
    const { apiKeys } = await client.request(ApiVersions, 0, {})
    const lowest = Object.fromEntries(apiKeys.map(({ apiKey, minVersion }) => [apiKey, minVersion]))
    expect(lowest).toMatchObject({ 0: 0, 1: 4, 2: 1, 10: 0, 22: 0 })
    expect(lowest).toMatchObject({ 8: 2, 9: 1, 11: 0, 12: 0, 13: 0, 14: 0 })
  })

  test('advertises only what it serves, apart from the first versions of Produce', async () => {
    const { client, connect } = await startWithTopic()
    for (const range of (await client.request(ApiVersions, 0, {})).apiKeys) {
      const api = allApis.find(({ key }) => key === range.apiKey)
      for (const version of versionsOf(range)) {
        const isServed = api !== Produce || version >= 3
        const answer = (isServed ? client : connect()).request(api, version, { acks: 1 })
        await (isServed
          ? expect(answer).resolves.toBeDefined()
          : expect(answer).rejects.toThrow(/closed/))
      }
    }
  })
})

describe('Metadata', () => {
  test.each(versionsOf(Metadata))(
    'creates and describes a topic in version %i',
    async (version) => {
      const { broker, client } = await startWithTopic({
        config: { 'num.partitions': 3, 'node.id': 7 },
      })
      const partition = { errorCode: 0, leaderId: 7, replicaNodes: [7], isrNodes: [7] }
      expect(
        await client.request(Metadata, version, { topics: [{ name: 'new' }, { name: 'new' }] }),
      ).toMatchObject({
        brokers: [{ nodeId: 7, ...parseAddress(broker.address) }],
        topics: [{ errorCode: 0, name: 'new', partitions: [partition, partition, partition] }],
      })
      const all = await client.request(Metadata, version, { topics: version === 0 ? [] : null })
      expect(all.topics.map(({ name }) => name)).toEqual(['orders', 'new'])
    },
  )

  test.each([
    [{ 'auto.create.topics.enable': false }, true, 'new', ErrorCode.UNKNOWN_TOPIC_OR_PARTITION],
    [{}, false, 'new', ErrorCode.UNKNOWN_TOPIC_OR_PARTITION],
    [{}, true, '../escape', ErrorCode.INVALID_TOPIC_EXCEPTION],
  ])(
    'creates nothing with %o, allowed %s, for %s',
    async (config, allowAutoTopicCreation, name, errorCode) => {
      const { client } = await startWithTopic({ config })
      const request = { topics: [{ name }, { name: 'orders' }], allowAutoTopicCreation }
      expect((await client.request(Metadata, 12, request)).topics).toMatchObject([
        { errorCode },
        { errorCode: 0 },
      ])
      expect(await topicNames(client)).toEqual(['orders'])
    },
  )

  test('gives one topic to clients that race to create it', async () => {
    const { connect } = await startWithTopic()
    const ask = async () =>
      (await connect().request(Metadata, 12, { topics: [{ name: 'new' }] })).topics[0].topicId
    const ids = new Set(await Promise.all([ask(), ask(), ask()]))
    expect(ids.size).toBe(1)
    expect(ids).not.toContain(ZERO_UUID)
  })

  test('finds topics by id', async () => {
    const { client, topicId } = await startWithTopic()
    const topics = [topicId, 'B'.repeat(21) + 'A'].map((id) => ({ topicId: id, name: null }))
    expect((await client.request(Metadata, 12, { topics })).topics).toMatchObject([
      { errorCode: 0, name: 'orders' },
      { errorCode: ErrorCode.UNKNOWN_TOPIC_ID },
    ])
  })

  test('names the advertised address', async () => {
    const config = { 'advertised.listeners': 'PLAINTEXT://kafka.invalid:19092' }
    const { client } = await startWithTopic({ config })
    const { brokers } = await client.request(Metadata, 12, { topics: [] })
    expect(brokers).toMatchObject([{ host: 'kafka.invalid', port: 19092 }])
  })
})

describe('CreateTopics', () => {
  test.each(versionsOf(CreateTopics))(
    'creates a topic that outlives a power cut, in version %i',
    async (version) => {
      const { client, disk } = await startWithTopic()
      expect((await client.createTopic('new', { version, numPartitions: 4 })).error).toBe('NONE')
      const describeWith = (each) => each.request(Metadata, 12, { topics: null })
      const { clusterId, topics } = await describeWith(client)
      expect(topics[1].partitions).toHaveLength(4)
      disk.cutPower()
      expect(await describeWith((await startWithTopic({ disk })).client)).toMatchObject({
        clusterId,
        topics,
      })
    },
  )

  test('lists the settings with their source, and creates nothing when only validating', async () => {
    const { client } = await startWithTopic()
    const config = { 'segment.bytes': '4096', 'retention.ms': '-1' }
    const { configs } = await client.createTopic('new', { config, validateOnly: true })
    const byName = Object.fromEntries(configs.map((each) => [each.name, each]))
    expect(byName['segment.bytes']).toMatchObject({ value: '4096', configSource: 1 })
    expect(byName['cleanup.policy']).toMatchObject({ value: 'delete', configSource: 5 })
    expect(await topicNames(client)).toEqual(['orders'])
  })

  const assigned = (partitionIndex, ...brokerIds) => ({
    assignments: [{ partitionIndex, brokerIds }],
  })

  test.each([
    ['orders', {}, 'TOPIC_ALREADY_EXISTS', /already exists/],
    ['a/b', {}, 'INVALID_TOPIC_EXCEPTION', /not a legal/],
    ['t', { numPartitions: 0 }, 'INVALID_PARTITIONS', /at least 1/],
    ['t', { numPartitions: 2 ** 31 - 1 }, 'POLICY_VIOLATION', /room for 10000/],
    ['t', { replicationFactor: 3 }, 'INVALID_REPLICATION_FACTOR', /number of brokers, 1/],
    ['t', assigned(0, 2), 'INVALID_REPLICA_ASSIGNMENT', /among the brokers 1/],
    ['t', assigned(0, 1, 1), 'INVALID_REPLICA_ASSIGNMENT', /distinct/],
    ['t', assigned(1, 1), 'INVALID_REPLICA_ASSIGNMENT', /from 0/],
    ['t', { ...assigned(0, 1), numPartitions: 1 }, 'INVALID_REQUEST', /either/],
    ['t', { config: { 'segment.byte': '1' } }, 'INVALID_CONFIG', /mean 'segment.bytes'/],
    ['t', { config: { 'segment.bytes': null } }, 'INVALID_CONFIG', /whole number/],
  ])('refuses %s with %j', async (name, options, error, message) => {
    const { client } = await startWithTopic()
    expect(await client.createTopic(name, options)).toMatchObject({
      error,
      errorMessage: expect.stringMatching(message),
    })
    expect(await topicNames(client)).toEqual(['orders'])
  })

  test.each([
    ['name', { ['x'.repeat(40_000)]: '1' }],
    ['value', { 'segment.bytes': '2048'.padStart(40_000) }],
  ])('refuses a setting with a huge %s before looking into it', async (_, config) => {
    const { client } = await startWithTopic()
    await expect(client.createTopic('t', { config })).rejects.toThrow('Connection closed')
  })

  test('judges each topic of a request by itself', async () => {
    const { client } = await startWithTopic()
    const topics = ['twice', 'a.b', 'twice', 'a_b'].map((name) => ({
      name,
      numPartitions: -1,
      replicationFactor: -1,
      ...assigned(0, 1),
    }))
    expect((await client.request(CreateTopics, 7, { topics })).topics).toMatchObject([
      { name: 'twice', errorCode: ErrorCode.INVALID_REQUEST },
      { name: 'a.b', errorCode: ErrorCode.NONE },
      { name: 'a_b', errorCode: ErrorCode.INVALID_TOPIC_EXCEPTION },
    ])
    expect(await topicNames(client)).toEqual(['orders', 'a.b'])
  })
})

test.each(versionsOf(FindCoordinator))('FindCoordinator %i names this broker', async (version) => {
  const { broker, client } = await startWithTopic()
  const self = { errorCode: 0, nodeId: 1, ...parseAddress(broker.address) }
  expect(
    await client.request(FindCoordinator, version, { key: 'g', coordinatorKeys: ['g'] }),
  ).toMatchObject(version < 4 ? self : { coordinators: [{ key: 'g', ...self }] })
})

test('InitProducerId refuses a transactional id', async () => {
  const { client } = await startWithTopic()
  const request = { transactionalId: 'tx', transactionTimeoutMs: 1000 }
  expect(await client.request(InitProducerId, 5, request)).toMatchObject({
    errorCode: ErrorCode.INVALID_REQUEST,
    producerId: -1n,
  })
})
