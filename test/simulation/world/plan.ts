// What differs from seed to seed before anything has happened.

/** The topics that every run writes to and checks. */
export const Topic = { plain: 'plain', trimmed: 'trimmed', compacted: 'compacted' }
/** A topic that is created and deleted all the time. */
export const FLEETING_TOPIC = 'fleeting'

/** The cluster, its settings and its load. */
export function planFor(dice) {
  const brokerCount = dice.pick([3, 3, 4, 5])
  const replicationFactor = Math.min(brokerCount, dice.pick([2, 3, 3, 3, 4]))
  const sessionMs = dice.pick([1000, 2000, 4000])
  const lagMs = dice.pick([400, 1000, 3000])
  const minInSync = dice.pick([1, 2])
  const segments = { 'segment.bytes': dice.pick([1024, 4096, 65_536]) }
  return {
    brokerCount,
    sessionMs,
    lagMs,
    minInSync,
    faultyMs: dice.between(10_000, 30_000),
    latencyMs: dice.spread(0.1, 4),
    syncMs: dice.spread(0.2, 10),
    /** The mean time between one producer's bursts. */
    sendEveryMs: dice.spread(120, 700),
    requestTimeoutMs: dice.pick([1000, 3000, 8000]),
    deliveryTimeoutMs: dice.pick([9000, 120_000]),
    brokerConfig: {
      'zookeeper.session.timeout.ms': sessionMs,
      'replica.lag.time.max.ms': lagMs,
      'replica.fetch.wait.max.ms': lagMs / 2,
      'replica.fetch.max.bytes': dice.pick([1024, 1_000_000]),
      'replica.socket.timeout.ms': dice.pick([1000, 1000, 8000]),
      'max.incremental.fetch.session.cache.slots': dice.pick([0, 3, 1000, 1000]),
      'min.insync.replicas': minInSync,
      'default.replication.factor': replicationFactor,
      'leader.imbalance.check.interval.seconds': dice.pick([1, 5]),
      'auto.create.topics.enable': false,
      'log.flush.offset.checkpoint.interval.ms': dice.pick([500, 5000, 60_000]),
      'log.retention.check.interval.ms': 2000,
      'log.cleaner.dedupe.buffer.size': 65_536,
      'group.min.session.timeout.ms': 1000,
      'offsets.topic.num.partitions': 2,
      'offsets.topic.segment.bytes': 2048,
    },
    topics: [
      { name: Topic.plain, partitions: dice.pick([1, 2, 3]), config: segments },
      {
        name: Topic.trimmed,
        partitions: 1,
        config: { 'segment.bytes': 1024, 'retention.bytes': dice.pick([-1, 2048]) },
      },
      {
        name: Topic.compacted,
        partitions: 1,
        config: {
          'segment.bytes': 1024,
          'cleanup.policy': 'compact',
          'min.cleanable.dirty.ratio': 0.1,
        },
      },
    ],
  }
}
