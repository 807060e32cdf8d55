import { randomUUID } from 'node:crypto'
import { expect, test } from 'vitest'
import { clientsOf, numbers, recordsFor } from '../support/clients.js'
import { commandsOn, failure, fileWith } from './in-process.js'

const bytes = (...values) => Buffer.from(values)

/** Records that a careless format would change. */
const AWKWARD = [
  { key: null, value: null },
  { key: '', value: '' },
  { key: 'tombstone', value: null, timestamp: 0 },
  { key: bytes(0, 0xff), value: Buffer.from(numbers(256).map(Number)) },
  { key: '\ufeffkey', value: '\ufeffvalue' },
  { key: bytes(0x80), value: bytes(0x61, 0xed, 0xa0, 0x80) },
  { key: 'null', value: '{"n": 9007199254740993, "s": "\\u0041"}' },
  { key: ' ', value: 'čaj 茶 🙂\r\n\t"\\\x00\x1b\x7f\x9b\u2028\ufffd' },
  {
    key: 'k',
    value: 'v',
    headers: [
      ['b', '1'],
      ['2', ''],
      ['b', null],
      ['', 'é"'],
    ],
  },
  {
    key: 'k',
    value: 'v',
    headers: [
      ['__proto__', bytes(0xfe)],
      ['茶\n', 'x'],
    ],
  },
]

/** The commands on a broker, ours or Apache Kafka. */
export function clusterSuite(address) {
  const stage = () => ({ clients: clientsOf(address()), cli: commandsOn(address()) })

  /** A topic whose one partition has the values 0 to 9, a second apart from time 0. */
  async function tenRecords(clients) {
    const topic = await clients.topic(1, { 'retention.ms': -1 })
    await clients
      .producer()
      .sendMany(numbers(10).map((value) => ({ topic, value, timestamp: value * 1000 })))
    return topic
  }

  async function contentsOf(clients, topic) {
    const records = await clients.readAll(topic)
    return records
      .sort((a, b) => a.partition - b.partition)
      .map(({ partition, offset, timestamp, key, value, headers }) => {
        // As text, because comparing megabytes of buffers takes seconds.
        return [partition, offset, timestamp, key?.toString('hex'), value?.toString('hex'), headers]
      })
  }

  test('consume --json | produce --json copies a topic exactly', async () => {
    const { clients, cli } = stage()
    const config = { 'max.message.bytes': 2_000_000, 'retention.ms': -1 }
    const [topic, copy] = await Promise.all([clients.topic(3, config), clients.topic(3, config)])
    // Each of its bytes takes six in JSON.
    const largest = { topic, partition: 1, value: Buffer.alloc(1_999_900, 1) }
    const awkward = [2, 0].flatMap((partition) =>
      AWKWARD.map((record, index) => ({ topic, partition, timestamp: 1e12 - index, ...record })),
    )
    await clients.producer({ maxRequestSize: 2_000_000 }).sendMany([...awkward, largest])

    await cli.text(`produce ${copy} --json`, await cli.text(`consume ${topic} --exit --json`))
    const copied = await contentsOf(clients, copy)
    expect(copied).toHaveLength(awkward.length + 1)
    expect(copied).toEqual(await contentsOf(clients, topic))
  })

  test('a copy stops at a partition that the target lacks, unless it may repartition', async () => {
    const { clients, cli } = stage()
    const topic = await clients.topic(1)
    const lines = [0, 1, 0]
      .map((partition, value) => JSON.stringify({ partition, value }))
      .join('\n')
    const refused = await cli.run(`produce ${topic} --json`, lines)
    expect(refused).toMatchObject(failure(1, 'Line 2: '))
    expect(refused.stderr).toMatch(/has no partition 1.*--repartition\. Records stored: 1\.\n$/)

    await cli.text(`produce ${topic} --json --repartition`, lines)
    expect(await clients.readValues(topic)).toEqual(['0', '0', '1', '2'])
  })

  test.for([
    ['too large', { 'max.message.bytes': 500 }, { key: 'k', value: 'x'.repeat(600) }],
    ['without a key', { 'cleanup.policy': 'compact' }, { value: 'x' }],
  ])(
    'produce names the line of a record that the broker refuses as %s',
    async ([, config, bad]) => {
      const { clients, cli } = stage()
      const topic = await clients.topic(1, config)
      const good = { key: 'k', value: 'x'.repeat(20) }
      const lines = [good, good, good, bad].map((record) => JSON.stringify(record)).join('\n')
      const { status, stderr } = await cli.run(`produce ${topic} --json`, lines)
      expect(status).toBe(1)
      expect(stderr).toMatch(/^odradek: Line 4: .* Records stored: 3\.\n$/)
    },
  )

  test('consume starts at an offset or a time, and stops at a count or when idle', async () => {
    const { clients, cli } = stage()
    const topic = await tenRecords(clients)
    expect(await cli.text(`consume ${topic} --partition 0 --offset 3 -n 2`)).toBe('3\n4\n')
    expect(await cli.text(`consume ${topic} --since 1970-01-01T01:00:07.5+01:00 -e`)).toBe('8\n9\n')
    expect(await cli.text(`consume ${topic} --offset latest --idle 100ms`)).toBe('')
  })

  test("Kafka's console flags work, with a client.properties", async () => {
    const { clients, cli } = stage()
    const topic = await clients.topic()
    const config = await fileWith(`\ufeffbootstrap.servers = ${address()} \r\nclient.id=habit\r\n`)
    await cli.text(
      `produce --topic ${topic} --producer.config ${config} --property parse.key=true --property key.separator=:`,
      'a:1\nb:2:3\nc:4\n',
    )
    expect(
      await cli.text(
        `consume --topic=${topic} --from-beginning --max-messages 2 --consumer.config ${config} --property print.key=true --property print.offset=true`,
      ),
    ).toBe('0\ta\t1\n1\tb\t2:3\n')
  })

  test('a topic is created, listed, described, changed, grown and deleted', async () => {
    const { cli } = stage()
    const name = `topic-${randomUUID()}`
    expect(
      await cli.text(`topics create ${name} --partitions 2 --set max.message.bytes=5000`),
    ).toBe(`Created topic ${name}.\n`)
    expect(await cli.run(`topics create ${name}`)).toMatchObject(failure(1, 'already exists'))
    expect(await cli.json(`topics create ${name} --if-not-exists`)).toEqual({
      name,
      created: false,
    })
    expect(await cli.text('topics list')).toMatch(new RegExp(`^${name} +2 +1$`, 'm'))

    expect(await cli.text(`topics config ${name} --set segment.ms=700000`)).toBe(
      'SETTING     SOURCE   VALUE\nsegment.ms  topic   700000\n',
    )
    await cli.text(`topics config ${name} --unset max.message.bytes`)
    expect(await cli.run(`topics config ${name} --set retention.ms=1`)).toMatchObject(
      failure(2, '--yes'),
    )
    await cli.text(`topics add-partitions ${name} --total 3 --yes`)
    const [{ partitions, config }] = await cli.json(`topics describe ${name}`)
    expect([partitions.length, config]).toEqual([3, { 'segment.ms': '700000' }])
    expect(await cli.text(`topics describe ${name}`)).toMatch(/3 partitions.*\n\nPARTITION +LEADER/)

    expect(await cli.run(`topics delete ${name}`)).toMatchObject(failure(2, '--yes'))
    expect(await cli.run(`topics delete ${name} no-such -y`)).toMatchObject(
      failure(1, 'no topic no-such'),
    )
    expect(await cli.json(`topics delete ${name} no-such --if-exists -y`)).toEqual({
      deleted: [name],
    })
    expect(await cli.run(`topics describe ${name}`)).toMatchObject(failure(1, name))
  })

  test("kafka-topics' flags work", async () => {
    const { cli } = stage()
    const name = `topic-${randomUUID()}`
    await cli.text(
      `topics --create --topic ${name} --replication-factor 1 --config cleanup.policy=compact`,
    )
    await cli.text(`topics --alter --topic ${name} --partitions 2 --yes`)
    expect((await cli.text('topics --list')).split('\n')).toContain(name)
    expect(await cli.text(`topics --describe --topic ${name}`)).toMatch(/2 partitions.*compact/s)
    expect(await cli.text(`topics --delete --topic ${name} --yes`)).toBe(`Deleted topic ${name}.\n`)
  })

  test('offsets are found by time, and records are deleted by offset, by time or all', async () => {
    const { clients, cli } = stage()
    const topic = await tenRecords(clients)
    const extent = async () => (await cli.json(`topics offsets ${topic}`)).map(Object.values)
    expect(await cli.text(`topics offsets ${topic} --time 2500`)).toMatch(
      / 0 +3 +1970-01-01T00:00:03.000Z\n$/,
    )
    expect(await cli.run(`topics delete-records ${topic} --all`)).toMatchObject(
      failure(2, 'up to 10 records'),
    )
    expect(await cli.run(`topics delete-records ${topic} --before-offset 11 -y`)).toMatchObject(
      failure(1, 'ends at offset 10'),
    )
    expect(await extent()).toEqual([[topic, 0, 0, 10]])

    for (const [flags, start] of [
      ['--partition 0 --before-offset 2', 2],
      ['--before-time 5000', 5],
      ['--before-offset 1', 5],
      ['--all', 10],
    ]) {
      expect(await cli.json(`topics delete-records ${topic} ${flags} -y`)).toMatchObject([
        { startOffset: start },
      ])
      expect(await extent()).toEqual([[topic, 0, start, 10]])
    }
  })

  test('a group is listed, described with its lag, reset and deleted', async () => {
    const { clients, cli } = stage()
    const topic = await tenRecords(clients)
    const group = `group-${randomUUID()}`
    const lag = async () => (await cli.json(`groups describe ${group}`))[0].lag
    expect(await cli.text(`consume ${topic} --group ${group} -n 4`)).toBe('0\n1\n2\n3\n')
    expect(await cli.text('groups list')).toMatch(new RegExp(`^${group} +Empty `, 'm'))
    expect(await cli.text(`groups describe ${group}`)).toMatch(
      new RegExp(`lag 6.*^${topic} +0 +4 +10 +6 `, 'ms'),
    )

    const kafkaStyle = `groups --reset-offsets --group ${group} --topic ${topic}:0 --to-earliest`
    expect(await cli.text(kafkaStyle)).toContain('dry run')
    expect(await cli.run(`groups reset ${group} --to latest`)).toMatchObject(failure(2, '--yes'))
    expect(await lag()).toBe(6)
    await cli.text(`${kafkaStyle} --execute`)
    expect(await lag()).toBe(10)
    for (const [flags, left] of [
      ['--to latest', 0],
      ['--shift-by -3', 3],
      ['--to-time 1500', 8],
      ['--to 5', 5],
    ]) {
      await cli.text(`groups reset ${group} ${flags} -y`)
      expect(await lag()).toBe(left)
    }

    await cli.text(`groups delete ${group} -y`)
    expect(await cli.run(`groups describe ${group}`)).toMatchObject(failure(1, group))
  })

  test("a group's member is shown and stops a reset, and SIGINT commits what it printed", async () => {
    const { clients, cli } = stage()
    const topic = await clients.topic()
    const group = `group-${randomUUID()}`
    await clients.producer().sendMany(recordsFor(topic, numbers(3)))
    const member = cli.start(`consume ${topic} -g ${group} -X client.id=茶\x1b[2J`)
    await expect.poll(() => member.output().stdout).toBe('0\n1\n2\n')
    expect(await cli.text(`groups describe ${group}`)).toMatch(/Stable, 1 member.* 茶\\u001b\[2J /s)
    expect(await cli.run(`groups reset ${group} --topic ${topic} --to 0 -y`)).toMatchObject(
      failure(1, 'member'),
    )

    member.host.emit('SIGINT')
    expect(await member.ended).toMatchObject({ status: 0, stderr: '' })
    expect(await cli.json(`groups describe ${group}`)).toMatchObject([{ lag: 0, members: [] }])
    await cli.text(`groups delete-offsets ${group} --topic ${topic} -y`)
    expect(await cli.text(`consume ${topic} -g ${group} --exit`)).toBe('0\n1\n2\n')
  })

  test("the cluster's brokers, settings and directories are shown", async () => {
    const { clients, cli } = stage()
    const topic = await tenRecords(clients)
    const [{ id, host, port }] = (await cli.json('cluster describe')).brokers
    expect(`${host}:${port}`).toBe(address())
    expect(await cli.text('cluster describe')).toMatch(
      new RegExp(`1 broker.*^${id} +${host} +${port} `, 'ms'),
    )
    expect(await cli.text(`cluster config --id ${id} --all`)).toMatch(
      /^num\.partitions +default +1$/m,
    )
    expect(await cli.text(`cluster log-dirs --topic ${topic} --partitions`)).toMatch(
      new RegExp(`^${topic} +0 +${id} +\\d{3} B `, 'm'),
    )
  })

  test('perf reads as many records and bytes as it has stored', async () => {
    const { clients, cli } = stage()
    const topic = await clients.topic(2)
    const produced = await cli.json(`perf produce ${topic} -n 2500 --size 10`)
    expect(produced).toMatchObject({ records: 2500, bytes: 25_000 })
    expect(produced.latencyMs.p50).toBeGreaterThan(0)
    const paced = await cli.json(
      `perf produce --topic ${topic} --num-records 21 --record-size 0 --throughput 200`,
    )
    expect(paced.seconds).toBeGreaterThanOrEqual(0.1)
    expect(await cli.text(`perf consume ${topic}`)).toMatch(/^Read 2,521 records \(25 kB\) in /)
  })
}
