// Apache Kafka's own command-line tools, run against our broker.

import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { temporaryDirectory } from '../storage/temporary-directory.js'
import { test } from '../peers/fixtures.js'
import { runKafkaTool } from '../peers/kafka-tools.js'
import {
  createFreshTopic,
  readWithOdradek,
  startOdradek,
  writeWithOdradek,
} from '../peers/odradek.js'

/** Runs a tool with the words of `line`, and gives its output. It must not complain. */
function toolAt(address, tool) {
  return async (line, options) => {
    const args = [...line.split(' '), '--bootstrap-server', address]
    const { output, errorOutput } = await runKafkaTool(tool, args, options)
    expect(output + errorOutput).not.toMatch(/Exception|error(?!"|s\.)|WARN/i)
    return output
  }
}

async function topicWithRecords(address, count) {
  const topic = await createFreshTopic({ address })
  const records = Array.from({ length: count }, (_, index) => ({
    value: `${index}`,
    timestamp: 1000 * (index + 1),
  }))
  await writeWithOdradek({ address, topic, records })
  return topic
}

test('kafka-topics creates, grows, describes, deletes and lists', async () => {
  const { address, close } = await startOdradek()
  onTestFinished(close)
  const topics = toolAt(address, 'TopicCommand')
  const other = await createFreshTopic({ address })

  await topics('--create --topic orders --partitions 2 --config cleanup.policy=compact')
  await topics('--alter --topic orders --partitions 3')
  const described = await topics('--describe --topic orders')
  expect(described).toMatch(
    /PartitionCount: 3\s+ReplicationFactor: 1\s+Configs: cleanup.policy=compact\n/,
  )
  expect(described).toMatch(/Partition: 2\s+Leader: 1\s+Replicas: 1\s+Isr: 1/)
  await topics('--delete --topic orders')
  expect(await topics('--list')).toBe(`${other}\n`)
})

test('kafka-configs alters and describes a topic', async ({ odradek: { address } }) => {
  const configs = toolAt(address, 'ConfigCommand')
  const topic = await createFreshTopic({ address, config: { 'segment.ms': '60000' } })

  await configs(
    `--topic ${topic} --alter --add-config cleanup.policy=[compact,delete] --delete-config segment.ms`,
  )
  const overrides = (await configs(`--topic ${topic} --describe`)).match(/^ {2}\S+/gm)
  expect(overrides).toEqual(['  cleanup.policy=compact,delete'])
  expect(await configs(`--topic ${topic} --describe --all`)).toContain(
    'retention.ms=-1 sensitive=false synonyms={DEFAULT_CONFIG:log.retention.ms=-1}',
  )
  await expect(configs(`--topic ${topic} --alter --add-config retention.m=1`)).rejects.toThrow(
    "Did you mean 'retention.ms'?",
  )
})

test('kafka-configs alters and describes a broker and the defaults of all', async () => {
  const { address, close } = await startOdradek({ config: { 'log.retention.hours': 1 } })
  onTestFinished(close)
  const configs = toolAt(address, 'ConfigCommand')

  await configs('--broker-defaults --alter --add-config log.retention.ms=2000')
  await configs('--broker 1 --alter --add-config log.retention.ms=3000')
  expect(await configs('--broker-defaults --describe')).toContain('  log.retention.ms=2000 ')
  const all = await configs('--broker 1 --describe --all')
  expect(all).toContain('  num.partitions=1 ')
  expect(all).toContain(
    'log.retention.ms=3000 sensitive=false synonyms={DYNAMIC_BROKER_CONFIG:log.retention.ms=3000, ' +
      'DYNAMIC_DEFAULT_BROKER_CONFIG:log.retention.ms=2000, STATIC_BROKER_CONFIG:log.retention.hours=1,',
  )
})

test('the console tools write and read, and kafka-consumer-groups manages their group', async ({
  odradek: { address },
}) => {
  const groups = toolAt(address, 'ConsumerGroupCommand')
  const topic = await createFreshTopic({ address })
  const consume = (count) =>
    toolAt(
      address,
      'ConsoleConsumer',
    )(`--topic ${topic} --group console --from-beginning --max-messages ${count}`)

  await toolAt(address, 'ConsoleProducer')(`--topic ${topic}`, { input: 'a\nb\nc\nd\n' })
  expect(await consume(3)).toBe('a\nb\nc\n')
  expect(await groups('--list --state')).toMatch(/^console\s+Empty/m)
  expect(await groups('--describe --group console')).toMatch(
    new RegExp(`console\\s+${topic}\\s+0\\s+3\\s+4\\s+1\\s`),
  )
  await groups(`--reset-offsets --group console --topic ${topic} --shift-by -2 --execute`)
  expect(await consume(1)).toBe('b\n')
  expect(await groups('--delete --group console')).toContain('was successful')
  expect(await groups('--list')).not.toContain('console')
})

test('kafka-delete-records moves the start that kafka-get-offsets shows', async ({
  odradek: { address },
}) => {
  const topic = await topicWithRecords(address, 5)
  const offsetAt = (time) => toolAt(address, 'GetOffsetShell')(`--topic ${topic} --time ${time}`)
  const file = join(await temporaryDirectory(), 'offsets.json')
  await writeFile(
    file,
    JSON.stringify({ version: 1, partitions: [{ topic, partition: 0, offset: 2 }] }),
  )

  const deleted = await toolAt(address, 'DeleteRecordsCommand')(`--offset-json-file ${file}`)

  expect(deleted).toMatch(/low_watermark: 2\b/)
  expect(await offsetAt('earliest')).toBe(`${topic}:0:2\n`)
  expect(await offsetAt('latest')).toBe(`${topic}:0:5\n`)
  expect(await offsetAt(3500)).toBe(`${topic}:0:3\n`)
  expect((await readWithOdradek({ address, topic })).map(({ offset }) => offset)).toEqual([2, 3, 4])
})

test('kafka-log-dirs gives the size of a partition', async ({ odradek: { address, dataDir } }) => {
  const topic = await topicWithRecords(address, 5)
  const output = await toolAt(address, 'LogDirsCommand')(`--describe --topic-list ${topic}`)
  const { length } = await readFile(join(dataDir, `${topic}-0`, `${'0'.repeat(20)}.log`))
  expect(JSON.parse(output.slice(output.indexOf('{'))).brokers).toMatchObject([
    {
      broker: 1,
      logDirs: [
        { logDir: dataDir, error: null, partitions: [{ partition: `${topic}-0`, size: length }] },
      ],
    },
  ])
})

test('kafka-cluster gives the id in the data directory', async ({
  odradek: { address, dataDir },
}) => {
  const [, id] = /^Cluster ID: ([\w-]{22})\n$/.exec(
    await toolAt(address, 'ClusterTool')('cluster-id'),
  )
  expect(await readFile(join(dataDir, 'odradek.json'), 'utf8')).toContain(`"${id}"`)
})

test('kafka-consumer-perf-test counts every record', async ({ odradek: { address } }) => {
  const topic = await topicWithRecords(address, 20_000)
  const output = await toolAt(
    address,
    'ConsumerPerformance',
  )(`--topic ${topic} --num-records 20000`)
  const [names, figures] = output.split('\n').map((line) => line.split(', '))
  expect(figures[names.indexOf('data.consumed.in.nMsg')]).toBe('20000')
})
