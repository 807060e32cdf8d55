import type { TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'

/** Some partitions: all those of `topics`, and those in `partitions`. Each must exist. */
export interface PartitionSelection {
  readonly topics?: readonly string[]
  readonly partitions?: readonly TopicPartition[]
}

/**
 * A place in a partition: its first record, its end, or the first record at or after a time (a
 * `Date`, or milliseconds since the epoch). If no record is that late, a time means the end.
 */
export type LogPosition = 'earliest' | 'latest' | { readonly timestamp: number | Date }

/** Which offsets to look up. */
export interface ListOffsetsOptions extends PartitionSelection, Abortable {
  readonly at: LogPosition
  /** With `read_committed`, a partition ends at its first open transaction. Default: `read_uncommitted`. */
  readonly isolationLevel?: 'read_committed' | 'read_uncommitted'
  /** Leaves out the partitions that have no leader, rather than waiting for one. Default: false. */
  readonly skipLeaderless?: boolean
}

/** An offset that was looked up. */
export interface ListedOffset extends TopicPartition {
  readonly offset: number
  /** The time of the record that a search by time found. Otherwise null. */
  readonly timestamp: number | null
}

/** Which records to delete. */
export interface DeleteRecordsOptions extends PartitionSelection, Abortable {
  /** The first record to keep. `'latest'` deletes all that are there when the call starts. */
  readonly before: Exclude<LogPosition, 'earliest'> | { readonly offset: number }
}

/** Where a partition starts after records were deleted. */
export interface LogStart extends TopicPartition {
  readonly startOffset: number
}
