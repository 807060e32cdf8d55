import { describe, expect, test } from 'vitest'
import { AlterConfigs } from '../../src/protocol/apis/alter-configs.js'
import { ConfigSource, DescribeConfigs } from '../../src/protocol/apis/describe-configs.js'
import { FindCoordinator } from '../../src/protocol/apis/find-coordinator.js'
import { batchOf } from '../storage/batches.js'
import { ALL_BROKERS, broker, ConfigClient, topic } from './config-client.js'
import { configSuite } from './config-suite.js'
import { named, startWithTopic } from './wire-client.js'

const ORDERS = topic('orders')
const refusal = (error, message) => ({ error, errorMessage: expect.stringMatching(message) })

async function start(options) {
  const started = await startWithTopic(options)
  return { ...started, client: new ConfigClient(started.broker.address) }
}

describe('as in Kafka', () => configSuite(async () => (await startWithTopic()).broker.address))

test.for([
  [ORDERS, 'max.message.bytes'],
  [broker(1), 'message.max.bytes'],
  [ALL_BROKERS, 'message.max.bytes'],
])(
  'a change of %j is in force when it is answered, and after a restart',
  async ([resource, key]) => {
    const first = await start()
    const large = () => batchOf(['x'.repeat(500)])
    expect((await first.client.produce(large())).error).toBe('NONE')
    await first.client.alter(resource, [['set', key, '200']])
    expect((await first.client.produce(large())).error).toBe('MESSAGE_TOO_LARGE')
    await first.broker.close()
    const { client } = await start({ disk: first.disk })
    expect((await client.produce(large())).error).toBe('MESSAGE_TOO_LARGE')
    await client.alter(resource, [['delete', key]])
    expect((await client.produce(large())).error).toBe('NONE')
  },
)

test('changes of one topic from several clients at once are all kept', async () => {
  const { broker, client } = await start()
  const keys = ['retention.ms', 'retention.bytes', 'segment.ms', 'flush.ms', 'delete.retention.ms']
  await Promise.all(
    keys.map((key) => new ConfigClient(broker.address).alter(ORDERS, [['set', key, '99999']])),
  )
  expect(Object.keys(await client.overrides(ORDERS)).sort()).toEqual(keys.sort())
})

test('each resource of a request is judged by itself', async () => {
  const { client } = await start()
  const configs = [{ name: 'segment.ms', value: '5' }]
  const resources = [topic('twice'), topic('no-such-topic'), ORDERS, topic('twice')]
  const { responses } = await client.request(AlterConfigs, 2, {
    resources: resources.map((each) => ({ ...each, configs })),
  })
  expect(responses.map((each) => named(each).error)).toEqual([
    'INVALID_REQUEST',
    'UNKNOWN_TOPIC_OR_PARTITION',
    'NONE',
    'INVALID_REQUEST',
  ])
})

test('a change that the disk does not take is refused, and not shown', async () => {
  const { client, disk } = await start()
  disk.freeBytes = 0
  const { error } = await client.alter(ORDERS, [['set', 'retention.ms', '5']])
  expect(error).toBe('KAFKA_STORAGE_ERROR')
  expect(await client.overrides(ORDERS)).toEqual({})
  disk.freeBytes = Infinity
})

test("a topic shows the broker's synonym that it inherits, in its own unit", async () => {
  const { client } = await start({ config: { 'log.retention.hours': 168 } })
  const { byName } = await client.describe(ORDERS, { includeSynonyms: true })
  expect(byName['retention.ms']).toMatchObject({
    value: '604800000',
    configSource: ConfigSource.staticBroker,
    synonyms: [
      { name: 'log.retention.hours', value: '168', source: ConfigSource.staticBroker },
      { name: 'log.retention.ms', value: '-1', source: ConfigSource.default },
    ],
  })
})

test('appending starts from the inherited list, so it never turns deletion on', async () => {
  const { client } = await start({ config: { 'log.cleanup.policy': 'compact' } })
  await client.alter(ORDERS, [['append', 'cleanup.policy', 'compact']])
  expect(await client.overrides(ORDERS)).toEqual({ 'cleanup.policy': 'compact' })
})

test('a secret among the ignored settings is neither shown nor logged', async () => {
  const { client, logged } = await start({ config: { 'ssl.key.password': 'swordfish' } })
  const shown = await client.describe(broker(1), { includeSynonyms: true })
  expect(JSON.stringify([shown, logged])).not.toContain('swordfish')
})

test.for([
  [
    'Streams repartition',
    { 'cleanup.policy': 'delete', 'segment.bytes': '52428800', 'retention.ms': '-1' },
  ],
  [
    'Streams window',
    { 'cleanup.policy': 'compact,delete', 'message.timestamp.type': 'CreateTime' },
  ],
  [
    'Kafka 3',
    {
      'message.format.version': '3.0-IV1',
      'message.timestamp.difference.max.ms': '9223372036854775807',
    },
  ],
  [
    'tuned',
    {
      'segment.index.bytes': '52428800',
      'flush.messages': '1',
      'retention.bytes': '9007199254740993',
    },
  ],
])('a %s topic is created, and shows what it was given', async ([, config]) => {
  const { client } = await start()
  await client.createTopic('new', { config })
  expect(await client.overrides(topic('new'))).toEqual(config)
})

test.for([
  ['compression.type', 'zstd', /compress in the producer/],
  ['remote.storage.enable', 'true', /no tiered storage/],
  ['message.timestamp.difference.max.ms', '5', /before\.max\.ms/],
  ['flush.messages', '1', /'log.sync.enable' off/],
  ['log.retention.ms', '5', /Did you mean 'retention.ms'/],
  ['__proto__', '5', /no topic setting/],
  ['message.format.version', 'x'.repeat(1025), /at most 1024/],
])('a topic is refused %s, with the reason', async ([key, value, message]) => {
  const { client } = await start({ config: { 'log.sync.enable': false } })
  const expected = refusal('INVALID_CONFIG', message)
  expect(await client.createTopic('new', { config: { [key]: value } })).toMatchObject(expected)
  expect(await client.alter(ORDERS, [['set', key, value]])).toMatchObject(expected)
})

test.for([
  ['num.partitions', '2', /read-only.*restart/],
  ['log.retention.hours', '2', /Change 'log.retention.ms' instead/],
  ['retention.ms', '2', /Did you mean 'log.retention.ms'/],
  ['num.io.threads', '2', /does not apply/],
  ['log.retention.ms', '0', /every record/],
  ['min.insync.replicas', '2', /one broker/],
])('a running broker is refused %s, with the reason', async ([key, value, message]) => {
  const { client } = await start()
  expect(await client.alter(ALL_BROKERS, [['set', key, value]])).toMatchObject({
    errorMessage: expect.stringMatching(message),
  })
  expect((await client.describe(ALL_BROKERS)).configs).toEqual([])
})

test('no client can make the offsets topic lose offsets', async () => {
  const { client } = await start({ config: { 'offsets.topic.num.partitions': 1 } })
  await client.request(FindCoordinator, 0, { key: 'group' })
  const offsets = topic('__consumer_offsets')
  const before = await client.overrides(offsets)
  const expected = refusal('INVALID_CONFIG', /internal topic must keep/)
  for (const change of [
    ['set', 'cleanup.policy', 'delete'],
    ['append', 'cleanup.policy', 'delete'],
    ['subtract', 'cleanup.policy', 'compact'],
    ['delete', 'cleanup.policy'],
    ['set', 'max.message.bytes', '100'],
    ['delete', 'max.message.bytes'],
  ]) {
    expect(await client.alter(offsets, [change])).toMatchObject(expected)
  }
  expect(await client.replace(offsets, {})).toMatchObject(expected)
  await client.alter(offsets, [['set', 'segment.ms', '60000']])
  expect(await client.overrides(offsets)).toEqual({ ...before, 'segment.ms': '60000' })
})

test('unknown operations and kinds of resource, and too many resources, are refused', async () => {
  const { client } = await start()
  expect((await client.alter(ORDERS, [[9, 'cleanup.policy', 'delete']])).error).toBe(
    'INVALID_REQUEST',
  )
  expect((await client.describe({ ...broker(1), resourceType: 8 })).error).toBe('INVALID_REQUEST')
  const resources = Array(10_001).fill({ ...ORDERS, configurationKeys: null })
  const { results } = await client.request(DescribeConfigs, 4, { resources })
  expect(named(results[0])).toMatchObject(refusal('INVALID_REQUEST', /at most 10000/))
})
