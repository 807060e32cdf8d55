import type { TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'

/** Which group. */
export interface GroupOptions extends Abortable {
  readonly groupId: string
}

/** Which groups to describe. */
export interface DescribeGroupsOptions extends Abortable {
  /** Each must exist. Default: all groups. */
  readonly groupIds?: readonly string[]
}

/** A group in a list. */
export interface GroupListing {
  readonly groupId: string
  /** How it is coordinated: `classic`, or on Kafka 4 also `consumer` (KIP-848), `share` or `streams`. */
  readonly type: string
  /** What its members are, such as `consumer` or `connect`. Empty if it only ever stored offsets. */
  readonly protocolType: string
  /** Kafka's name for it, such as `Stable`, `PreparingRebalance` or `Empty`. Null before Kafka 2.6. */
  readonly state: string | null
}

/** A group, its members, and how far it has read. */
export interface GroupDescription extends GroupListing {
  readonly state: string
  /** The id of the broker that coordinates it. */
  readonly coordinator: number
  /** How partitions are shared out, such as `range`. Null while that is not settled. */
  readonly assignor: string | null
  readonly members: readonly MemberDescription[]
  /** Every partition that is assigned or has a committed offset, in order. */
  readonly partitions: readonly GroupPartition[]
  /** The sum of the partitions' lags that are known. Null if none is. */
  readonly lag: number | null
}

/** A member of a group. */
export interface MemberDescription {
  readonly memberId: string
  /** Set for a static member. */
  readonly groupInstanceId: string | null
  readonly clientId: string
  readonly host: string
  /** Empty if the group's members are not consumers. */
  readonly assignment: readonly TopicPartition[]
}

/** How far a group has read one partition. */
export interface GroupPartition extends TopicPartition {
  /** The next record that the group will read. Null if it has committed nothing. */
  readonly committedOffset: number | null
  /** Null if the partition has no leader, is gone, or may not be described. */
  readonly endOffset: number | null
  /** How many offsets lie between the two. Null if either is. */
  readonly lag: number | null
  /** The member that reads it. */
  readonly memberId: string | null
}
