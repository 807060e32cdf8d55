// What DescribeConfigs, AlterConfigs and IncrementalAlterConfigs do on our broker and Kafka alike.

import { randomUUID } from 'node:crypto'
import { expect, test } from 'vitest'
import { AlterConfigs, IncrementalAlterConfigs } from '../../src/protocol/apis/alter-configs.js'
import {
  ConfigSource,
  ConfigType,
  DescribeConfigs,
} from '../../src/protocol/apis/describe-configs.js'
import { ALL_BROKERS, broker, ConfigClient, topic } from './config-client.js'
import { versionsOf } from './wire-client.js'

const LONG_MAX = '9223372036854775807'

/** `addressOf` gives a broker with the id 1. Kafka shows a change a moment after it answers. */
export function configSuite(addressOf) {
  async function withTopic(config = {}) {
    const client = new ConfigClient(await addressOf())
    const resource = topic(`configs-${randomUUID()}`)
    expect((await client.createTopic(resource.resourceName, { config })).error).toBe('NONE')
    await expect.poll(async () => (await client.describe(resource)).error).toBe('NONE')
    const overrides = () => client.overrides(resource)
    return { client, resource, overrides }
  }

  test.for(versionsOf(DescribeConfigs))(
    'DescribeConfigs %i lists the defaults of a topic without overrides, with their source',
    async (version) => {
      const { client, resource } = await withTopic()
      const { byName } = await client.describe(resource, { version })
      const common = { configSource: ConfigSource.default, readOnly: false, isSensitive: false }
      expect(byName).toMatchObject({
        'cleanup.policy': { ...common, value: 'delete', synonyms: [] },
        'max.compaction.lag.ms': { ...common, value: LONG_MAX },
        'message.timestamp.after.max.ms': { ...common, value: '3600000' },
        'min.cleanable.dirty.ratio': { ...common, value: '0.5' },
        'leader.replication.throttled.replicas': { ...common, value: '' },
      })
    },
  )

  test('DescribeConfigs gives the type, documentation and synonyms of the keys asked for', async () => {
    const { client, resource } = await withTopic({ 'max.message.bytes': '5000' })
    const { configs } = await client.describe(resource, {
      configurationKeys: ['max.message.bytes', 'no.such.key'],
      includeSynonyms: true,
      includeDocumentation: true,
    })
    expect(configs).toMatchObject([
      {
        value: '5000',
        configSource: ConfigSource.topic,
        configType: ConfigType.int,
        documentation: expect.stringContaining('batch'),
        synonyms: [
          { name: 'max.message.bytes', value: '5000', source: ConfigSource.topic },
          { name: 'message.max.bytes', value: '1048588', source: ConfigSource.default },
        ],
      },
    ])
  })

  test('DescribeConfigs takes an empty list of keys for all', async () => {
    const { client, resource } = await withTopic()
    const { byName } = await client.describe(resource, { configurationKeys: [] })
    expect(byName).toHaveProperty(['retention.ms'])
  })

  test("DescribeConfigs says which of a broker's settings are read-only", async () => {
    const { client } = await withTopic()
    expect((await client.describe(broker(1))).byName).toMatchObject({
      'node.id': { value: '1', readOnly: true },
      'log.retention.minutes': { value: null, readOnly: true },
      'log.cleanup.policy': { value: 'delete', readOnly: false, configType: ConfigType.list },
    })
  })

  test.for([
    [topic('no-such-topic'), 'UNKNOWN_TOPIC_OR_PARTITION'],
    [topic('not legal'), 'INVALID_TOPIC_EXCEPTION'],
    [broker(99), 'INVALID_REQUEST'],
    [broker('one'), 'INVALID_REQUEST'],
  ])('DescribeConfigs refuses %j', async ([resource, error]) => {
    const { client } = await withTopic()
    expect(await client.describe(resource)).toMatchObject({ error, configs: [] })
  })

  test.for(versionsOf(AlterConfigs))('AlterConfigs %i replaces all overrides', async (version) => {
    const { client, resource, overrides } = await withTopic({ 'segment.ms': '5000' })
    const config = {
      'retention.ms': LONG_MAX,
      preallocate: 'TRUE',
      'cleanup.policy': 'compact, delete',
    }
    expect((await client.replace(resource, config, { version })).error).toBe('NONE')
    await expect
      .poll(overrides)
      .toEqual({ ...config, preallocate: 'true', 'cleanup.policy': 'compact,delete' })
  })

  test.for(versionsOf(IncrementalAlterConfigs))(
    'IncrementalAlterConfigs %i sets, deletes, appends and subtracts, and leaves the rest',
    async (version) => {
      const { client, resource, overrides } = await withTopic({
        'segment.ms': '5',
        'flush.ms': '6',
      })
      const alter = (...changes) => client.alter(resource, changes, { version })
      await alter(
        ['set', 'retention.ms', '7'],
        ['delete', 'flush.ms'],
        ['delete', 'retention.bytes'],
        ['delete', 'no.such.key'],
        ['append', 'cleanup.policy', 'compact,delete'],
      )
      const rest = { 'segment.ms': '5', 'retention.ms': '7' }
      await expect.poll(overrides).toEqual({ ...rest, 'cleanup.policy': 'delete,compact' })
      await alter(['subtract', 'cleanup.policy', 'delete'])
      await expect.poll(overrides).toEqual({ ...rest, 'cleanup.policy': 'compact' })
    },
  )

  const valid = ['set', 'segment.ms', '5']
  test.for([
    [[['set', 'retention.ms', 'soon']], 'INVALID_CONFIG'],
    [[['set', 'retention.ms', '9223372036854775808']], 'INVALID_CONFIG'],
    [[['set', 'retention.m', '1']], 'INVALID_CONFIG'],
    [[['set', 'min.cleanable.dirty.ratio', '1.5']], 'INVALID_CONFIG'],
    [[['append', 'cleanup.policy', 'shred']], 'INVALID_CONFIG'],
    [[['append', 'retention.ms', '1']], 'INVALID_CONFIG'],
    [
      [
        ['set', 'min.compaction.lag.ms', '9'],
        ['set', 'max.compaction.lag.ms', '8'],
      ],
      'INVALID_CONFIG',
    ],
    [[['set', 'retention.ms', null]], 'INVALID_REQUEST'],
    [[valid], 'INVALID_REQUEST'],
  ])('a valid change beside %j is not made', async ([changes, error]) => {
    const { client, resource, overrides } = await withTopic()
    expect((await client.alter(resource, [valid, ...changes])).error).toBe(error)
    await client.alter(resource, [['set', 'flush.ms', '1']])
    await expect.poll(overrides).toEqual({ 'flush.ms': '1' })
  })

  test('validating judges a change without making it', async () => {
    const { client, resource, overrides } = await withTopic()
    const options = { validateOnly: true }
    expect((await client.alter(resource, [valid], options)).error).toBe('NONE')
    expect((await client.replace(resource, { 'segment.ms': '5' }, options)).error).toBe('NONE')
    expect((await client.replace(resource, { 'segment.ms': '0' }, options)).error).toBe(
      'INVALID_CONFIG',
    )
    await client.alter(resource, [['set', 'flush.ms', '1']])
    await expect.poll(overrides).toEqual({ 'flush.ms': '1' })
  })

  test.for([
    [broker(1), 'node.id', '2', 'INVALID_REQUEST'],
    [broker(1), 'log.retention.hours', '2', 'INVALID_REQUEST'],
    [ALL_BROKERS, 'log.retention.ms', 'soon', 'INVALID_REQUEST'],
    [broker(99), 'log.retention.ms', '5', 'INVALID_REQUEST'],
  ])('%j refuses %s=%s', async ([resource, key, value, error]) => {
    const { client } = await withTopic()
    expect((await client.alter(resource, [['set', key, value]])).error).toBe(error)
  })

  test("a topic inherits from its broker, and that from the cluster's defaults", async () => {
    const { client, resource } = await withTopic()
    // It has no effect on other tests that share the broker.
    const [key, brokerKey] = ['index.interval.bytes', 'log.index.interval.bytes']
    const inForce = async () => {
      const { byName } = await client.describe(resource, { includeSynonyms: true })
      return byName[key].synonyms.map(({ value, source }) => [value, source])
    }
    const ofDefault = ['4096', ConfigSource.default]
    const ofCluster = ['5000', ConfigSource.dynamicDefaultBroker]
    await client.alter(ALL_BROKERS, [['set', brokerKey, '5000']])
    await client.alter(broker(1), [['set', brokerKey, '6000']])
    await expect.poll(inForce).toEqual([['6000', ConfigSource.dynamicBroker], ofCluster, ofDefault])
    expect((await client.describe(ALL_BROKERS)).byName[brokerKey]).toMatchObject({
      value: '5000',
      configSource: ConfigSource.dynamicDefaultBroker,
    })
    await client.replace(broker(1), {})
    await expect.poll(inForce).toEqual([ofCluster, ofDefault])
    await client.alter(ALL_BROKERS, [['delete', brokerKey]])
    await expect.poll(inForce).toEqual([ofDefault])
  })
}
