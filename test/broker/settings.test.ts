import { describe, expect, test } from 'vitest'
import { resolveOptions } from '../../src/broker/options.js'
import { resolveBrokerSettings, resolveTopicSettings } from '../../src/broker/settings.js'

/** Settings as the lines of a file. */
const lines = (...all) => Object.fromEntries(all.map((line) => line.split(/=(.*)/s, 2)))

function resolveAndLog(options) {
  const logged = []
  const log = (fields, message) => logged.push({ ...fields, message })
  const logger = { debug: log, info: log, warn: log, error: log }
  const { settings, ...resolved } = resolveOptions({ ...options, logger })
  return { ...resolved, advertised: settings['advertised.listeners'], logged }
}

describe('values', () => {
  test.for([
    [[], 'log.retention.ms', -1],
    [['log.retention.hours=2'], 'log.retention.ms', 7_200_000],
    [['log.retention.hours=-1'], 'log.retention.ms', -1],
    [['log.retention.minutes=2', 'log.retention.hours=2'], 'log.retention.ms', 120_000],
    [['log.retention.ms=-1', 'log.retention.minutes=2'], 'log.retention.ms', -1],
    [['log.retention.ms=9223372036854775807'], 'log.retention.ms', Number.MAX_SAFE_INTEGER],
    [['log.roll.hours=1'], 'log.roll.ms', 3_600_000],
    [['queued.max.request.bytes=-1'], 'queued.max.request.bytes', 2 ** 25],
    [['broker.id=0'], 'node.id', 0],
    [['broker.id=-1'], 'node.id', 1],
    [['node.id=0', 'broker.id=5'], 'node.id', 0],
    [['log.dir=a'], 'log.dirs', ['a']],
    [['log.cleanup.policy= compact , delete '], 'log.cleanup.policy', ['compact', 'delete']],
    [['log.cleaner.min.cleanable.ratio=1e-2'], 'log.cleaner.min.cleanable.ratio', 0.01],
    [['delete.topic.enable=FALSE'], 'delete.topic.enable', false],
  ])('%j gives %s', ([given, key, value]) => {
    expect(resolveBrokerSettings(lines(...given))[key]).toEqual(value)
  })

  test('a topic passes over stored values that are unknown or invalid', () => {
    const settings = resolveBrokerSettings({ 'log.segment.bytes': 5000 })
    const overrides = { 'from.the.future': '1', 'segment.bytes': '1', 'retention.ms': 'x' }
    const dynamic = new Map([
      ['1', { 'log.retention.ms': 'y', 'log.roll.ms': '3' }],
      ['2', { 'log.segment.bytes': '7000' }],
      ['', { 'log.retention.ms': '8', 'log.roll.ms': '4' }],
    ])
    expect(resolveTopicSettings(settings, overrides, dynamic)).toMatchObject({
      'segment.bytes': 5000,
      'retention.ms': 8,
      'segment.ms': 3,
    })
  })

  test('those that do not apply are named in one line of the log', () => {
    const keys = ['num.io.threads', 'confluent.balancer.enable', 'log.index.interval.bytes']
    const config = lines(...keys.map((key) => `${key}=8`), 'num.partitions=8')
    expect(resolveAndLog({ config }).logged).toMatchObject([{ keys }])
  })
})

test.for([
  [['log.retention.hour=1'], /Did you mean 'log.retention.hours'/],
  [['retention.ms=1'], /Did you mean 'log.retention.ms'/],
  [['authoriser.class.name=x'], /Did you mean 'authorizer.class.name'/],
  [['log.retention.hours=168 # a week'], /whole number.*a week/],
  [['log.retention.hours=0'], /every record/],
  [['offsets.retention.minutes=0'], /-1 or at least 1/],
  [['log.cleaner.min.compaction.lag.ms=2', 'log.cleaner.max.compaction.lag.ms=1'], /lag/],
  [['log.flush.interval.messages=1', 'log.sync.enable=false'], /asks for syncs/],
  [['num.partitions=10001'], /from 1 to 10000/],
  [['group.max.session.timeout.ms=5000'], /no member could join/],
  [['log.dirs=a,b'], /2 directories/],
  [['process.roles=broker'], /not KRaft/],
  [['controller.quorum.voters=1@a:1,2@b:1'], /not KRaft/],
  [['default.replication.factor=3'], /one broker/],
  [['offsets.topic.replication.factor=3'], /one broker/],
  [['min.insync.replicas=2'], /one broker/],
  [['authorizer.class.name=Strict'], /no ACLs/],
  [['create.topic.policy.class.name=Strict'], /plug-ins/],
  [['max.connections.per.ip=10'], /not limited/],
  [['security.inter.broker.protocol=SSL'], /no TLS/],
  [['listeners=SASL_SSL://:1'], /no TLS/],
  [['listeners=PLAINTEXT://:1,SSL://:2'], /no TLS/],
  [['listeners=PLAINTEXT://:1', 'listener.security.protocol.map=PLAINTEXT:SSL'], /no TLS/],
  [['advertised.listeners=SSL://a:1'], /no TLS/],
  [['listeners=OUTSIDE://:1'], /OUTSIDE:PLAINTEXT/],
  [['listeners=PLAINTEXT://localhost'], /not of the form/],
  [['listeners=C://:1', 'controller.listener.names=C'], /no listener for clients/],
  [
    ['listeners=A://:1,B://:2', 'listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT'],
    /one of A, B/,
  ],
  [['listeners=PLAINTEXT://0.0.0.0:1'], /--insecure/],
  [['listeners=PLAINTEXT://kafka.invalid:1'], /--insecure/],
  [['advertised.listeners=PLAINTEXT://0.0.0.0:1'], /cannot connect/],
])('the broker does not start with %j', ([given, message]) => {
  expect(() => resolveOptions({ config: lines(...given) })).toThrow(message)
})

describe('listeners', () => {
  const stock = lines(
    'listeners=PLAINTEXT://:7001,CONTROLLER://:7002',
    'advertised.listeners=PLAINTEXT://localhost:7001,CONTROLLER://localhost:7002',
    'controller.listener.names=CONTROLLER',
  )
  const container = lines(
    'listeners=CONTROLLER://:7002,PLAINTEXT_HOST://:7001,PLAINTEXT://:7003',
    'advertised.listeners=PLAINTEXT://broker:7003,PLAINTEXT_HOST://localhost:8001',
    'listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT',
    'controller.listener.names=CONTROLLER',
  )
  const elsewhere = { ...stock, 'advertised.listeners': 'PLAINTEXT://kafka.invalid:7001' }
  const byName = { ...elsewhere, listeners: 'PLAINTEXT://kafka.invalid:7001' }
  const narrowed = /127.0.0.1 only.*--insecure/

  test.for([
    [
      'all addresses become loopback',
      { config: stock },
      ['127.0.0.1', 7001, 'localhost:7001'],
      [narrowed],
    ],
    [
      'insecure opens all addresses',
      { config: stock, insecure: true },
      ['0.0.0.0', 7001, 'localhost:7001'],
      [],
    ],
    ['insecure alone opens nothing', { insecure: true }, ['127.0.0.1', 0, undefined], []],
    [
      'clients follow the option port',
      { config: stock, port: 5 },
      ['127.0.0.1', 5, 'localhost:5'],
      [narrowed],
    ],
    [
      'clients follow a free port',
      { config: stock, port: 0 },
      ['127.0.0.1', 0, undefined],
      [narrowed],
    ],
    [
      'clients follow the option host',
      { config: byName, host: '::1' },
      ['::1', 7001, '[::1]:7001'],
      [],
    ],
    [
      'a mapped port stays as advertised',
      { config: container, port: 5 },
      ['127.0.0.1', 5, 'localhost:8001'],
      [/PLAINTEXT is for other brokers/, narrowed],
    ],
    [
      'a host that is not listened on is not advertised',
      { config: elsewhere },
      ['127.0.0.1', 7001, undefined],
      [narrowed, /nothing listens on kafka.invalid/],
    ],
    [
      'an IPv6 address is in brackets',
      { config: { listeners: 'plaintext://[::1]:5' } },
      ['::1', 5, undefined],
      [],
    ],
  ])('%s', ([, options, addresses, warnings]) => {
    const { host, port, advertised, logged } = resolveAndLog(options)
    expect([host, port, advertised]).toEqual(addresses)
    expect(logged.map(({ message }) => message)).toEqual(
      warnings.map((each) => expect.stringMatching(each)),
    )
  })
})
