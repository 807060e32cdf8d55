import type { Abortable } from '../waiters.js'

/** Settings under Kafka's names, such as `{ 'max.message.bytes': 4_000_000 }`. */
export type ConfigValues = Readonly<Record<string, string | number | boolean>>

/** A topic to create. */
export interface NewTopic extends Abortable {
  readonly name: string
  /** Default: the broker's `num.partitions`. */
  readonly partitions?: number
  /** Default: the broker's `default.replication.factor`. */
  readonly replicationFactor?: number
  readonly config?: ConfigValues
  /** Succeeds if the topic exists already, however it is set up. Default: false. */
  readonly ifNotExists?: boolean
}

/** A topic to delete. */
export interface DeleteTopicOptions extends Abortable {
  readonly name: string
  /** Succeeds if there is no such topic. Default: false. */
  readonly ifExists?: boolean
}

/** A topic that needs more partitions. */
export interface CreatePartitionsOptions extends Abortable {
  readonly name: string
  /** How many it shall have in all. */
  readonly partitions: number
}

/** Which topics to list. */
export interface ListTopicsOptions extends Abortable {
  /** Also lists the brokers' own topics, such as `__consumer_offsets`. Default: false. */
  readonly includeInternal?: boolean
}

/** Which topic to describe. */
export interface DescribeTopicOptions extends Abortable {
  readonly name: string
}

/** Which topics to describe. */
export interface DescribeTopicsOptions extends ListTopicsOptions {
  /** Each must exist. Default: all topics. */
  readonly names?: readonly string[]
}

/** A topic and where its partitions are. */
export interface TopicDescription {
  readonly name: string
  /** Differs when a topic is created anew. Null before Kafka 2.8. */
  readonly id: string | null
  readonly isInternal: boolean
  /** In the order of their numbers. */
  readonly partitions: readonly PartitionDescription[]
}

/** The brokers that hold a partition, by their ids. */
export interface PartitionDescription {
  readonly partition: number
  /** Null while it has none. */
  readonly leader: number | null
  readonly replicas: readonly number[]
  readonly inSyncReplicas: readonly number[]
  readonly offlineReplicas: readonly number[]
}
