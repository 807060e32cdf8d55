// Every broker setting, under Kafka's names.

import { KIB, MIB } from '../../runtime/byte-size.js'
import { DAY_MS, HOUR_MS, MINUTE_MS } from './durations.js'
import { fixed, flag, int, list, long, splitList, string, type Setting } from './setting.js'
import { topicDefaults } from './topic-registry.js'

/** The settings of the broker itself, which hold from its start to its end. */
export const nodeSettings = {
  'node.id': int(
    1,
    { min: 0 },
    "This broker's id. A data directory keeps its first one. In a cluster, one is generated.",
  ),
  'broker.rack': string(
    'Where the broker stands. The replicas of a new partition go to different racks.',
  ),
  listeners: list(
    [],
    {},
    'Where to listen, as `PLAINTEXT://host:port`. The options `host` and `port` win over it.',
  ),
  'advertised.listeners': {
    ...string(
      'The address that clients are told to use, if not the one that the broker listens on.',
    ),
    type: 'list' as const,
  },
  'listener.security.protocol.map': string(
    'The protocol of each listener name, as `NAME:PLAINTEXT`.',
  ),
  'controller.listener.names': list([], {}, "Listeners of Kafka's controller. None is opened."),
  'inter.broker.listener.name': string(
    'A listener for other brokers. It is not opened if there is another for clients.',
  ),
  'log.dirs': list([], {}, 'One directory for the data. The option `dataDir` wins over it.'),
  'auto.create.topics.enable': flag(
    true,
    "Whether asking for an unknown topic's metadata creates it.",
  ),
  'delete.topic.enable': flag(true, 'Whether topics may be deleted.'),
  'num.partitions': int(
    1,
    { min: 1, max: 10_000 },
    'The partitions of a topic that is made without a count.',
  ),
  'default.replication.factor': int(
    1,
    { min: 1 },
    'The replicas of a topic that is made without a count. 3 in a cluster.',
  ),
  'log.sync.enable': flag(
    true,
    'Whether records are synced before they are acknowledged or read. Kafka has no such key.',
  ),
  'log.flush.offset.checkpoint.interval.ms': int(
    MINUTE_MS,
    { min: 0 },
    'How long written records may wait for a checkpoint.',
  ),
  'log.retention.check.interval.ms': long(
    5 * MINUTE_MS,
    { min: 1 },
    'How long a segment that is due for deletion or compaction may go unnoticed.',
  ),
  'log.cleaner.enable': fixed(flag(true, 'Compaction is set by `cleanup.policy` alone.')),
  'log.cleaner.dedupe.buffer.size': long(
    32 * MIB,
    { min: KIB },
    'The memory in which compaction remembers keys. With more keys, it takes more passes.',
  ),
  'producer.id.expiration.ms': int(
    DAY_MS,
    { min: 1 },
    'How long a partition remembers a producer that has stopped writing to it.',
  ),
  'socket.request.max.bytes': int(
    100 * MIB,
    { min: 1 },
    'The largest request. A larger one closes its connection.',
  ),
  'queued.max.request.bytes': long(
    32 * MIB,
    { min: -1 },
    'The bytes of Produce requests that may wait for the disk, in all. Below 1 is the default.',
  ),
  'fetch.max.bytes': int(
    16 * MIB,
    { min: KIB },
    'The most that one Fetch returns, unless its first batch is larger.',
  ),
  'max.incremental.fetch.session.cache.slots': int(
    1000,
    { min: 0 },
    'The most fetch sessions that are kept.',
  ),
  'connections.max.idle.ms': long(
    10 * MINUTE_MS,
    { min: -1 },
    'How long a connection may stay silent. -1 is no limit.',
  ),
  'group.initial.rebalance.delay.ms': int(
    0,
    { min: 0 },
    'How long a group that was empty waits for more members, after each one that comes.',
  ),
  'group.min.session.timeout.ms': int(
    6000,
    { min: 1 },
    'The shortest session that a member may ask for.',
  ),
  'group.max.session.timeout.ms': int(
    30 * MINUTE_MS,
    { min: 1 },
    'The longest session that a member may ask for.',
  ),
  'group.max.size': int(10_000, { min: 1 }, 'The most members that one group takes.'),
  'offset.metadata.max.bytes': int(
    4 * KIB,
    { min: 0, max: 32 * KIB - 1 },
    'The longest metadata that a committed offset may carry.',
  ),
  'offsets.retention.minutes': int(
    -1,
    { min: -1 },
    'How long offsets are kept once no member reads their topic. -1 is for ever. Not 0.',
  ),
  'offsets.retention.check.interval.ms': long(
    10 * MINUTE_MS,
    { min: 1 },
    'How often offsets are checked for expiry, and how long a group without any is remembered.',
  ),
  'offsets.topic.num.partitions': int(
    50,
    { min: 1, max: 10_000 },
    'The partitions of `__consumer_offsets`. It counts only when that is created.',
  ),
  'offsets.topic.segment.bytes': int(
    4 * MIB,
    { min: KIB },
    'The `segment.bytes` of `__consumer_offsets`. It counts only when that is created.',
  ),
  'offsets.topic.replication.factor': int(
    1,
    { min: 1 },
    'The replicas of `__consumer_offsets`. It counts only when that is created. 3 in a cluster.',
  ),
  'zookeeper.connect': string(
    'Joins a cluster, as `host:port,host:port/chroot`. The option `zookeeper` wins over it.',
  ),
  'zookeeper.session.timeout.ms': int(
    6000,
    { min: 100 },
    'How long a silent broker keeps its place in the cluster.',
  ),
  'zookeeper.connection.timeout.ms': int(
    15_000,
    { min: 1 },
    'How long a start waits for ZooKeeper.',
  ),
  'zookeeper.digest.file': string(
    "A file that holds `user:password`. The cluster's nodes are then closed to others. Kafka has no such key.",
  ),
  'zookeeper.set.acl': flag(false, 'If true, the broker does not start without such credentials.'),
  'zookeeper.ssl.client.enable': flag(false, 'Whether to reach ZooKeeper over TLS, and verify it.'),
  'zookeeper.ssl.truststore.location': string(
    "The certificates to trust instead of the system's, in PEM format.",
  ),
  'zookeeper.ssl.keystore.location': string(
    "The broker's unencrypted key and its certificate, in PEM format.",
  ),
  'replica.lag.time.max.ms': long(
    10_000,
    { min: 1 },
    'How long a follower may be behind before it leaves the ISR.',
  ),
  'replica.fetch.wait.max.ms': int(
    500,
    { min: 1 },
    "How long a leader holds a follower's Fetch when there is nothing new.",
  ),
  'replica.fetch.max.bytes': int(
    4 * MIB,
    { min: KIB },
    'The most that a follower asks for of one partition at a time.',
  ),
  'replica.fetch.response.max.bytes': int(
    16 * MIB,
    { min: KIB },
    'The most that a follower asks for of one leader at a time.',
  ),
  'replica.socket.timeout.ms': int(
    8000,
    { min: 1 },
    'How long a broker waits for the answer of another.',
  ),
  'auto.leader.rebalance.enable': flag(
    true,
    'Whether leadership goes back to preferred replicas by itself.',
  ),
  'leader.imbalance.check.interval.seconds': long(5, { min: 1 }, 'How soon it does.'),
  'controlled.shutdown.enable': flag(
    true,
    'Whether a broker hands over its partitions before it stops.',
  ),
}

/** The defaults that differ once `zookeeper.connect` is set. */
export const clusterDefaults: Readonly<Record<string, number>> = {
  'default.replication.factor': 3,
  'offsets.topic.replication.factor': 3,
  'min.insync.replicas': 2,
}

/** Another name for a setting, which counts if the setting's own name is not given. */
export interface Synonym extends Setting {
  readonly standsFor: string
  /** Converts a valid value of the synonym to one of the setting. */
  convert(value: unknown): unknown
}

function inUnits(standsFor: string, unitMs: number, min: number, unit: string): Synonym {
  const convert = (value: number): number => (value < 0 ? -1 : value * unitMs)
  return { ...int(undefined, { min }, `\`${standsFor}\` in ${unit}.`), standsFor, convert }
}

/** Of two synonyms of one setting, the earlier wins. */
export const synonyms = {
  'broker.id': {
    ...int(undefined, { min: -1 }, 'Another name for `node.id`. -1 leaves that at its default.'),
    standsFor: 'node.id',
    convert: (id: number) => (id < 0 ? undefined : id),
  },
  'log.dir': {
    ...string('Another name for `log.dirs`.'),
    standsFor: 'log.dirs',
    convert: splitList,
  },
  'log.retention.minutes': inUnits('log.retention.ms', MINUTE_MS, -1, 'minutes'),
  'log.retention.hours': inUnits('log.retention.ms', HOUR_MS, -1, 'hours'),
  'log.roll.hours': inUnits('log.roll.ms', HOUR_MS, 1, 'hours'),
}

/** The synonyms of the setting `key`, in their order of precedence. */
export function synonymsOf(key: string): [string, Synonym][] {
  return Object.entries(synonyms).filter(([, { standsFor }]) => standsFor === key)
}

/** Every setting that a broker may have. */
export const brokerRegistry: ReadonlyMap<string, Setting> = new Map<string, Setting>([
  ...Object.entries(nodeSettings),
  ...topicDefaults,
  ...Object.entries(synonyms),
])

/** The default of the setting `key`, for a broker that was `given` those settings. */
export function defaultOf(key: string, given: Readonly<Record<string, string>>): unknown {
  const ofCluster = given['zookeeper.connect'] ? clusterDefaults[key] : undefined
  return ofCluster ?? brokerRegistry.get(key)?.defaultValue
}
