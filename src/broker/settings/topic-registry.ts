// Every topic setting, under Kafka's names, with the broker setting that gives its default.

import { GIB, KIB, MIB } from '../../runtime/byte-size.js'
import { DAY_MS, HOUR_MS, MINUTE_MS } from './durations.js'
import {
  choice,
  fixed,
  flag,
  int,
  list,
  long,
  ratio,
  string,
  UNLIMITED,
  type Setting,
} from './setting.js'

/** A topic setting. */
export interface TopicSetting<Value = unknown> extends Setting<Value> {
  /** The broker setting that holds for topics that do not set this. */
  readonly brokerKey?: string
}

function from<const Key extends string, Value>(
  brokerKey: Key,
  setting: Setting<Value>,
): Setting<Value> & { readonly brokerKey: Key } {
  return { ...setting, brokerKey }
}

/** The topic settings that the broker acts on. */
export const honouredTopicSettings = {
  'cleanup.policy': from(
    'log.cleanup.policy',
    list(
      ['delete'],
      { words: ['delete', 'compact'] },
      '`delete` applies the retention limits, and `compact` keeps the last record of each key.',
    ),
  ),
  'retention.ms': from(
    'log.retention.ms',
    long(-1, { min: -1 }, 'How long a segment is kept after its newest record. -1 is for ever.'),
  ),
  'retention.bytes': from(
    'log.retention.bytes',
    long(-1, { min: -1 }, 'The size above which a partition loses old segments. -1 is no limit.'),
  ),
  'segment.bytes': from(
    'log.segment.bytes',
    int(GIB, { min: KIB }, 'The size at which a segment gets a successor.'),
  ),
  'segment.ms': from(
    'log.roll.ms',
    long(7 * DAY_MS, { min: 1 }, 'The age at which a segment gets a successor.'),
  ),
  'delete.retention.ms': from(
    'log.cleaner.delete.retention.ms',
    long(DAY_MS, { min: 0 }, 'How long compaction keeps a tombstone.'),
  ),
  'min.compaction.lag.ms': from(
    'log.cleaner.min.compaction.lag.ms',
    long(0, { min: 0 }, 'The age below which a record is not compacted.'),
  ),
  'max.compaction.lag.ms': from(
    'log.cleaner.max.compaction.lag.ms',
    long(UNLIMITED, { min: 1 }, 'The age at which a record is due for compaction in any case.'),
  ),
  'min.cleanable.dirty.ratio': from(
    'log.cleaner.min.cleanable.ratio',
    ratio(0.5, 'The share of a partition that must be new before it is compacted again.'),
  ),
  'message.timestamp.type': from(
    'log.message.timestamp.type',
    choice(
      ['CreateTime', 'LogAppendTime'],
      "`CreateTime` keeps the producer's timestamps, and `LogAppendTime` sets the broker's.",
    ),
  ),
  'message.timestamp.before.max.ms': from(
    'log.message.timestamp.before.max.ms',
    long(UNLIMITED, { min: 0 }, "How far a `CreateTime` may be behind the broker's clock."),
  ),
  'message.timestamp.after.max.ms': from(
    'log.message.timestamp.after.max.ms',
    long(HOUR_MS, { min: 0 }, "How far a `CreateTime` may be ahead of the broker's clock."),
  ),
  'max.message.bytes': from(
    'message.max.bytes',
    int(MIB + 12, { min: 0 }, 'The largest batch, as it arrives.'),
  ),
  'min.insync.replicas': from(
    'min.insync.replicas',
    int(
      1,
      { min: 1 },
      'With fewer in-sync replicas, `acks=all` writes are refused. In a cluster the default is 2, or 1 for a topic with one replica.',
    ),
  ),
  'compression.type': from(
    'compression.type',
    fixed(choice(['producer'], 'Batches are stored as they arrive, so compress in the producer.')),
  ),
  'unclean.leader.election.enable': from(
    'unclean.leader.election.enable',
    flag(
      false,
      'Whether a replica that is behind may lead when no other can. Committed records can then be lost.',
    ),
  ),
}

const OWN_INDEX = 'No effect: the index sizes itself.'
const ALWAYS_SYNCED = 'No effect: every write is synced. Refused if `log.sync.enable` is false.'
const NO_RECOMPRESSION = 'No effect: the broker keeps the compression that a batch arrives with.'
const NO_THROTTLE = 'No effect: replication is not throttled.'
const NO_TIERS = 'No effect: there is no tiered storage.'
const ONE_FORMAT = 'No effect: there is one record format.'

/** Kafka's topic settings that change nothing here. Tools send them, so they are kept and shown. */
export const inertTopicSettings: Readonly<Record<string, TopicSetting>> = {
  'segment.index.bytes': from('log.index.size.max.bytes', int(10 * MIB, { min: 4 }, OWN_INDEX)),
  'index.interval.bytes': from('log.index.interval.bytes', int(4 * KIB, { min: 0 }, OWN_INDEX)),
  'flush.messages': from('log.flush.interval.messages', long(UNLIMITED, { min: 1 }, ALWAYS_SYNCED)),
  'flush.ms': from('log.flush.interval.ms', long(UNLIMITED, { min: 0 }, ALWAYS_SYNCED)),
  preallocate: from('log.preallocate', flag(false, 'No effect: files grow as they are written.')),
  'file.delete.delay.ms': from(
    'log.segment.delete.delay.ms',
    long(MINUTE_MS, { min: 0 }, 'No effect: files are deleted without a delay.'),
  ),
  'segment.jitter.ms': from(
    'log.roll.jitter.ms',
    long(0, { min: 0 }, 'No effect: segments roll without jitter.'),
  ),
  'compression.gzip.level': from(
    'compression.gzip.level',
    int(-1, { min: -1, max: 9 }, NO_RECOMPRESSION),
  ),
  'compression.lz4.level': from(
    'compression.lz4.level',
    int(9, { min: 1, max: 17 }, NO_RECOMPRESSION),
  ),
  'compression.zstd.level': from(
    'compression.zstd.level',
    int(3, { min: -131_072, max: 22 }, NO_RECOMPRESSION),
  ),
  'leader.replication.throttled.replicas': list([], {}, NO_THROTTLE),
  'follower.replication.throttled.replicas': list([], {}, NO_THROTTLE),
  'remote.storage.enable': fixed(flag(false, 'There is no tiered storage.')),
  'remote.log.copy.disable': flag(false, NO_TIERS),
  'remote.log.delete.on.disable': flag(false, NO_TIERS),
  'remote.copy.lag.ms': from('log.remote.copy.lag.ms', long(0, { min: -1 }, NO_TIERS)),
  'remote.copy.lag.bytes': from('log.remote.copy.lag.bytes', long(-1, { min: -1 }, NO_TIERS)),
  'errors.deadletterqueue.group.enable': flag(false, 'No effect: there are no share groups.'),
  'local.retention.ms': from('log.local.retention.ms', long(-2, { min: -2 }, NO_TIERS)),
  'local.retention.bytes': from('log.local.retention.bytes', long(-2, { min: -2 }, NO_TIERS)),
}

/** More that change nothing, and whose defaults would mislead. They are shown only where set. */
export const unlistedTopicSettings: Readonly<Record<string, TopicSetting>> = {
  'max.decompressed.message.bytes': fixed(
    int(2 ** 31 - 9, { min: 1 }, 'The limit after decompression is the same for all topics.'),
  ),
  'message.format.version': string(ONE_FORMAT),
  'message.downconversion.enable': flag(true, ONE_FORMAT),
  'message.timestamp.difference.max.ms': fixed(
    long(
      UNLIMITED,
      { min: 0 },
      'Use `message.timestamp.before.max.ms` and `message.timestamp.after.max.ms` instead.',
    ),
  ),
}

/** Every setting that a topic may have. */
export const topicRegistry: ReadonlyMap<string, TopicSetting> = new Map(
  Object.entries({ ...honouredTopicSettings, ...inertTopicSettings, ...unlistedTopicSettings }),
)

/** The settings of the broker that are defaults for topics. They can change while it runs. */
export const topicDefaults: ReadonlyMap<string, Setting> = new Map(
  [...topicRegistry.values()].flatMap((setting) =>
    setting.brokerKey === undefined ? [] : [[setting.brokerKey, setting] as const],
  ),
)
