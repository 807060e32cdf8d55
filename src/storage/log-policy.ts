import { GIB } from '../runtime/byte-size.js'

/** When a log starts a new segment, and what it may remove. The meanings are Kafka's. */
export interface LogPolicy {
  /** The size past which a segment gets a successor. */
  readonly segmentBytes: number
  /** How long after its first write a segment gets a successor. */
  readonly segmentMs: number
  /** Whether `retentionMs` and `retentionBytes` apply. */
  readonly deletes: boolean
  /** Whether a record may go once a later one has its key. */
  readonly compacts: boolean
  /** -1 for no limit. */
  readonly retentionMs: number
  /** -1 for no limit. */
  readonly retentionBytes: number
  /** How long a tombstone stays after it is first cleaned. */
  readonly deleteRetentionMs: number
  /** No record is compacted while it is younger than this. */
  readonly minCompactionLagMs: number
  /** A record this old is compacted, however little of the log is dirty. */
  readonly maxCompactionLagMs: number
  /** The share of a log's bytes that must be dirty for a compaction to be worth it. */
  readonly minCleanableRatio: number
}

/** The policy of a log that has been given no other. */
export const KEEP_EVERYTHING: LogPolicy = {
  segmentBytes: GIB,
  segmentMs: Infinity,
  deletes: false,
  compacts: false,
  retentionMs: -1,
  retentionBytes: -1,
  deleteRetentionMs: Infinity,
  minCompactionLagMs: 0,
  maxCompactionLagMs: Infinity,
  minCleanableRatio: 0.5,
}

/** How long a segment takes writes. Compaction cannot begin on it before that ends. */
export function maxSegmentAgeMs({ segmentMs, compacts, maxCompactionLagMs }: LogPolicy): number {
  return compacts ? Math.min(segmentMs, maxCompactionLagMs) : segmentMs
}
