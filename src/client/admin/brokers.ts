import type { RequestInput } from '../../protocol/api.js'
import { DescribeLogDirs } from '../../protocol/apis/describe-log-dirs.js'
import { ErrorCode, errorName } from '../../protocol/errors.js'
import { arrayOf, checkOptions, integer, type Rules } from '../../runtime/options.js'
import { TopicGroups } from '../cluster/topic-groups.js'
import { topicName } from '../consumer/options.js'
import { byPartition, type TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'
import { dispatchOne } from './dispatch.js'
import type { Exchange } from './exchange.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules } from './option-rules.js'
import { select } from './partition-selection.js'
import { askAll, brokerById } from './routes.js'
import { Snapshot } from './snapshot.js'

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

const logDirRules: Rules<DescribeLogDirsOptions> = {
  ...abortableRules,
  brokerIds: arrayOf(integer(0)),
  topics: arrayOf(topicName),
}

/** See `Admin.describeCluster`. Metadata has all of it, also on brokers without DescribeCluster. */
export async function describeCluster(
  parts: AdminParts,
  options: Abortable,
): Promise<ClusterDescription> {
  const { signal } = checkOptions('describeCluster', options, abortableRules)
  const { clusterId, controller, brokers } = await Operation.run(
    parts,
    'Could not describe the cluster',
    signal,
    (operation) => Snapshot.take(operation),
  )
  return {
    clusterId,
    controllerId: controller?.id ?? null,
    brokers: [...brokers.values()].map(({ id, host, port, rack }) => ({ id, host, port, rack })),
  }
}

/** See `Admin.describeLogDirs`. */
export async function describeLogDirs(
  parts: AdminParts,
  options: DescribeLogDirsOptions,
): Promise<LogDirDescription[]> {
  const { brokerIds, topics, signal } = checkOptions('describeLogDirs', options, logDirRules)
  return Operation.run(
    parts,
    'Could not describe the data directories',
    signal,
    async (operation) => {
      const selected = topics && new TopicGroups(await select(operation, { topics }))
      const request = {
        topics:
          selected?.map((topic, _id, items) => ({
            topic,
            partitions: items.map(({ partition }) => partition),
          })) ?? null,
      }
      const lists = await (brokerIds === undefined
        ? askAll(
            operation,
            async () => (await Snapshot.take(operation)).brokers.values(),
            (exchange, { id }) => logDirsAt(operation, exchange, id, request),
          )
        : Promise.all(
            [...new Set(brokerIds)].map((id) =>
              dispatchOne(operation, brokerById, id, (exchange) =>
                logDirsAt(operation, exchange, id, request),
              ),
            ),
          ))
      return lists.flat().sort((a, b) => a.brokerId - b.brokerId || (a.path < b.path ? -1 : 1))
    },
  )
}

async function logDirsAt(
  operation: Operation,
  exchange: Exchange,
  brokerId: number,
  request: RequestInput<typeof DescribeLogDirs>,
): Promise<LogDirDescription[]> {
  const response = await exchange.request(DescribeLogDirs, request)
  operation.check(response.errorCode)
  // Every broker has a directory. Before Kafka 3.2, naming none was the only way to refuse.
  if (response.results.length === 0) operation.check(ErrorCode.CLUSTER_AUTHORIZATION_FAILED)
  return response.results.map(({ logDir, errorCode, totalBytes, usableBytes, topics }) => ({
    brokerId,
    path: logDir,
    error: errorCode === ErrorCode.NONE ? null : errorName(errorCode),
    totalBytes: totalBytes < 0 ? null : Number(totalBytes),
    usableBytes: usableBytes < 0 ? null : Number(usableBytes),
    replicas: topics
      .flatMap(({ name, partitions }) =>
        partitions.map((each) => ({
          topic: name,
          partition: each.partitionIndex,
          sizeBytes: each.partitionSize,
          offsetLag: each.offsetLag,
          isFuture: each.isFutureKey,
        })),
      )
      .sort(byPartition),
  }))
}
