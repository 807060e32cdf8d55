// Chooses the brokers that hold new partitions.

import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { randomBelow, type Random } from '../runtime/random.js'
import type { MetadataImage, PartitionInfo } from './metadata-image.js'

/** Either counts, or the brokers that hold each partition. */
export type Layout =
  | { readonly partitions: number; readonly replicationFactor: number }
  | { readonly assignments: readonly (readonly number[])[] }

/** The number of partitions that `layout` asks for. */
export function partitionCountOf(layout: Layout): number {
  return 'assignments' in layout ? layout.assignments.length : layout.partitions
}

/** New partitions. Throws if the cluster cannot hold them as asked. */
export function placePartitions(
  image: MetadataImage,
  layout: Layout,
  random: Random,
): PartitionInfo[] {
  const brokerIds = image.brokers.map(({ id }) => id)
  const assignments =
    'assignments' in layout
      ? layout.assignments
      : spread(layout.partitions, layout.replicationFactor, brokerIds, random)
  return assignments.map((replicas) => newPartition(replicas, brokerIds))
}

function spread(
  partitions: number,
  replicationFactor: number,
  brokerIds: readonly number[],
  random: Random,
): number[][] {
  if (replicationFactor < 1 || replicationFactor > brokerIds.length) {
    throw new KafkaError(
      ErrorCode.INVALID_REPLICATION_FACTOR,
      `The replication factor is ${replicationFactor}, but must be from 1 to the number of ` +
        `brokers, ${brokerIds.length}.`,
    )
  }
  const first = randomBelow(random, brokerIds.length)
  return Array.from({ length: partitions }, (_, partition) =>
    Array.from(
      { length: replicationFactor },
      (_, replica) => brokerIds[(first + partition + replica) % brokerIds.length]!,
    ),
  )
}

function newPartition(replicas: readonly number[], brokerIds: readonly number[]): PartitionInfo {
  const [leader] = replicas
  const known = new Set(replicas.filter((id) => brokerIds.includes(id)))
  if (leader === undefined || known.size < replicas.length) {
    throw new KafkaError(
      ErrorCode.INVALID_REPLICA_ASSIGNMENT,
      `Each partition needs distinct replicas among the brokers ${brokerIds.join(', ')}.`,
    )
  }
  return { replicas, isr: replicas, leader, leaderEpoch: 0, partitionEpoch: 0 }
}
