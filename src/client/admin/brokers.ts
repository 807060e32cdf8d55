import type { TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'

/** A cluster and its live brokers. */
export interface ClusterDescription {
  readonly clusterId: string | null
  /** The broker that takes administrative requests. A KRaft cluster names any of its brokers. */
  readonly controllerId: number | null
  /** In the order of their ids. */
  readonly brokers: readonly BrokerDescription[]
}

/** A broker, as it advertises itself. */
export interface BrokerDescription {
  readonly id: number
  readonly host: string
  readonly port: number
  readonly rack: string | null
}

/** Which data directories to describe. */
export interface DescribeLogDirsOptions extends Abortable {
  /** Default: all live brokers. */
  readonly brokerIds?: readonly number[]
  /** The topics whose partitions are listed. Each must exist. Default: all. */
  readonly topics?: readonly string[]
}

/** One data directory of one broker. */
export interface LogDirDescription {
  readonly brokerId: number
  readonly path: string
  /** Kafka's name for what is wrong with it, such as `KAFKA_STORAGE_ERROR`. Null if nothing is. */
  readonly error: string | null
  /** The size of its volume. Null if the broker does not tell, as before Kafka 3.3. */
  readonly totalBytes: number | null
  /** The room that is left on its volume. Null likewise. */
  readonly usableBytes: number | null
  readonly replicas: readonly ReplicaDescription[]
}

/** One broker's copy of a partition. */
export interface ReplicaDescription extends TopicPartition {
  readonly sizeBytes: number
  /** How far its end is behind the high watermark or, for a future copy, behind the current one. */
  readonly offsetLag: number
  /** A copy that is being moved here from another directory. */
  readonly isFuture: boolean
}
