import type { LogPolicy } from '../../storage/log-policy.js'
import type { TopicSettings } from './topic-settings.js'

/** What a topic's settings mean for its logs. */
export function logPolicyOf(settings: TopicSettings): LogPolicy {
  return {
    segmentBytes: settings['segment.bytes'],
    segmentMs: settings['segment.ms'],
    deletes: settings['cleanup.policy'].includes('delete'),
    compacts: settings['cleanup.policy'].includes('compact'),
    retentionMs: settings['retention.ms'],
    retentionBytes: settings['retention.bytes'],
    deleteRetentionMs: settings['delete.retention.ms'],
    minCompactionLagMs: settings['min.compaction.lag.ms'],
    maxCompactionLagMs: settings['max.compaction.lag.ms'],
    minCleanableRatio: settings['min.cleanable.dirty.ratio'],
  }
}
