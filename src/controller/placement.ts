// Chooses the brokers that hold new partitions.

import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { randomBelow, type Random } from '../runtime/random.js'
import type { ControllerState } from './decision.js'
import type { BrokerRecord, MetadataSnapshot, PartitionInfo } from './metadata-image.js'
import { isLive } from './partition-planning.js'

/** Either counts, or the brokers that hold each partition. */
export type Layout =
  | { readonly partitions: number; readonly replicationFactor: number }
  | { readonly assignments: readonly (readonly number[])[] }

/** The number of partitions that `layout` asks for. */
export function partitionCountOf(layout: Layout): number {
  return 'assignments' in layout ? layout.assignments.length : layout.partitions
}

/** New partitions. Throws if the cluster cannot hold them as asked. */
export function placePartitions(state: ControllerState, layout: Layout): PartitionInfo[] {
  const assignments =
    'assignments' in layout
      ? layout.assignments
      : spread(state, layout.partitions, layout.replicationFactor)
  return assignments.map((replicas) => {
    checkReplicas(state, replicas)
    const isr = replicas.filter((id) => isLive(state.brokerRecords, id))
    const [leader] = isr
    if (leader === undefined) {
      const message = `None of the brokers ${replicas.join(', ')} is up to lead a new partition.`
      throw new KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
    }
    return { replicas, isr, leader, leaderEpoch: 0, partitionEpoch: 0 }
  })
}

/** Throws unless `replicas` are distinct brokers that the cluster knows. */
export function checkReplicas(
  { brokerRecords }: MetadataSnapshot,
  replicas: readonly number[],
): void {
  const known = new Set(replicas.filter((id) => brokerRecords.has(id)))
  if (known.size > 0 && known.size === replicas.length) return
  throw new KafkaError(
    ErrorCode.INVALID_REPLICA_ASSIGNMENT,
    `Each partition needs distinct replicas among the brokers ${[...brokerRecords.keys()].join(', ')}.`,
  )
}

/**
 * Leaders take turns, and each partition's followers are in as many racks as can be. Brokers that
 * are down make up for too few live ones, so that topics can be created during a rolling restart.
 */
function spread(state: ControllerState, partitions: number, replicationFactor: number): number[][] {
  const all = [...state.brokerRecords.values()]
  const live = inTurnsByRack(
    all.filter(({ status }) => status === 'live'),
    state.random,
  )
  const others = all.filter(({ status }) => status !== 'live').sort((a, b) => b.epoch - a.epoch)
  if (replicationFactor < 1 || replicationFactor > all.length || live.length === 0) {
    throw new KafkaError(
      ErrorCode.INVALID_REPLICATION_FACTOR,
      `The replication factor is ${replicationFactor}, but must be from 1 to the number of ` +
        `brokers, ${live.length === 0 ? 0 : all.length}. Start more brokers, or ask for fewer replicas.`,
    )
  }
  return Array.from({ length: partitions }, (_, partition) => {
    const [leader, ...rest] = rotated(live, partition)
    const chosen = [leader!]
    // Each round shifts the followers, so that a failed leader's load falls on all the others.
    const candidates = rotated(rest, Math.floor(partition / live.length))
    const sharersOf = ({ rack }: BrokerRecord): number =>
      chosen.filter((each) => each.rack === rack).length
    while (chosen.length < replicationFactor && candidates.length > 0) {
      const sharers = candidates.map(sharersOf)
      chosen.push(...candidates.splice(sharers.indexOf(Math.min(...sharers)), 1))
    }
    return [...chosen, ...others].slice(0, replicationFactor).map(({ id }) => id)
  })
}

/** One broker of each rack, then a second of each, and so on, from a random start. */
function inTurnsByRack(brokers: readonly BrokerRecord[], random: Random): BrokerRecord[] {
  const counts = new Map<string | null, number>()
  const ranked = brokers.map((broker) => {
    const rank = counts.get(broker.rack) ?? 0
    counts.set(broker.rack, rank + 1)
    return { broker, rank }
  })
  const ordered = ranked.sort((a, b) => a.rank - b.rank).map(({ broker }) => broker)
  return rotated(ordered, randomBelow(random, ordered.length))
}

function rotated<Item>(items: readonly Item[], steps: number): Item[] {
  const start = steps % Math.max(1, items.length)
  return [...items.slice(start), ...items.slice(0, start)]
}
