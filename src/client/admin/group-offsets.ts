import type { TopicPartition } from '../consumer/record.js'
import type { GroupOptions } from './groups.js'
import type { LogPosition, PartitionSelection } from './offsets.js'

/** Where a group goes on reading. `shift` counts from its committed offset, and may be negative. */
export type ResetTarget = LogPosition | { readonly offset: number } | { readonly shift: number }

/** Which offsets to move. Without `topics` and `partitions`, all that the group has committed. */
export interface ResetGroupOffsetsOptions extends GroupOptions, PartitionSelection {
  readonly to: ResetTarget
  /** Works out the new offsets and commits nothing. The group may have members. Default: false. */
  readonly dryRun?: boolean
}

/** How a reset moves one partition. */
export interface OffsetReset extends TopicPartition {
  /** Null if the group had committed nothing. */
  readonly previousOffset: number | null
  readonly offset: number
  /** Whether the target lay outside the log, so that `offset` is its start or end. */
  readonly isClamped: boolean
}

/** Which committed offsets to delete. */
export interface DeleteGroupOffsetsOptions extends GroupOptions, PartitionSelection {}
