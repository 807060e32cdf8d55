// Decides on what leaders and operators ask for: ISR changes, elections and reassignments.

import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { decideEach, type ControllerState, type Decision } from './decision.js'
import { NO_LEADER, type MetadataSnapshot, type PartitionInfo } from './metadata-image.js'
import {
  isLive,
  partitionChanges,
  settled,
  withIsr,
  withLeader,
  withReplicas,
  withUncleanLeader,
} from './partition-planning.js'
import { checkReplicas } from './placement.js'
import { topicNamed } from './topic-planning.js'

/** A partition, by its topic's name. */
export interface PartitionRef {
  readonly topic: string
  readonly index: number
}

/** The ISR that a leader wants. One that leaves itself out gives up its leadership. */
export interface IsrProposal extends PartitionRef {
  readonly topicId: string
  /** The state that it starts from. Once the partition has moved past that, it is void. */
  readonly partitionEpoch: number
  readonly isr: readonly number[]
  /** The followers that it adds, under the broker epochs with which they caught up. */
  readonly joining: readonly { readonly id: number; readonly epoch: number }[]
}

/** Where a partition should be, or null to call off its move. */
export interface Reassignment extends PartitionRef {
  readonly replicas: readonly number[] | null
}

/** `preferred` moves leadership to the first replica. `unclean` accepts a loss to get a leader. */
export type ElectionType = 'preferred' | 'unclean'

/** Applies the proposals that still hold. A leader learns the outcome from the metadata. */
export function planIsrChanges(
  { topics, brokerRecords }: ControllerState,
  proposals: readonly IsrProposal[],
): Decision<null> {
  const changes = proposals.flatMap(
    ({ topic: name, topicId, index, partitionEpoch, isr, joining }) => {
      const topic = topics.get(name)
      const info = topic?.id === topicId ? topic.partitions[index] : undefined
      if (info?.partitionEpoch !== partitionEpoch) return []
      if (!joining.every(({ id, epoch }) => isLive(brokerRecords, id, epoch))) return []
      return partitionChanges(topic!, index, settled(withIsr(info, isr), brokerRecords))
    },
  )
  return { changes, result: null }
}

/** For each partition, which is named once, nothing or the reason why there was no election. */
export function planElections(
  state: ControllerState,
  type: ElectionType,
  partitions: readonly PartitionRef[],
): Decision<(null | KafkaError)[]> {
  return decideOnPartitions(state, partitions, (info, name) => {
    const preferred = info.replicas[0]!
    if (type === 'preferred' ? info.leader === preferred : info.leader !== NO_LEADER) {
      throw new KafkaError(
        ErrorCode.ELECTION_NOT_NEEDED,
        `Node ${info.leader} leads ${name} already.`,
      )
    }
    if (type === 'preferred') {
      if (canMoveToPreferred(state, info)) return withLeader(info, preferred)
      const message = `Node ${preferred}, the preferred leader of ${name}, is not in sync.`
      throw new KafkaError(ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE, message)
    }
    const next = withUncleanLeader(info, state.brokerRecords)
    if (next !== info) return settled(next, state.brokerRecords)
    throw new KafkaError(ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE, `No replica of ${name} is up.`)
  })
}

/** Gives back to every preferred replica that is in sync the leadership that it has lost. */
export function planRebalance(state: ControllerState): Decision<null> {
  const changes = [...state.topics.values()].flatMap((topic) =>
    topic.partitions.flatMap((info, index) =>
      info.reassignment === undefined && canMoveToPreferred(state, info)
        ? partitionChanges(topic, index, withLeader(info, info.replicas[0]!))
        : [],
    ),
  )
  return { changes, result: null }
}

/** Starts or calls off moves. A partition has its old and its new replicas until all new are in sync. */
export function planReassignments(
  state: ControllerState,
  requests: readonly Reassignment[],
  mayChangeReplicationFactor: boolean,
): Decision<(null | KafkaError)[]> {
  return decideOnPartitions(state, requests, (info, name, { replicas: to }) => {
    const from = info.reassignment?.from ?? info.replicas
    if (to === null && info.reassignment === undefined) {
      throw new KafkaError(ErrorCode.NO_REASSIGNMENT_IN_PROGRESS, `${name} is not being moved.`)
    }
    if (to !== null) checkReplicas(state, to)
    if (to !== null && to.length !== from.length && !mayChangeReplicationFactor) {
      const message = `${name} has ${from.length} replicas, and the request forbids a change to ${to.length}.`
      throw new KafkaError(ErrorCode.INVALID_REPLICATION_FACTOR, message)
    }
    const replicas = [...new Set([...(to ?? []), ...from])]
    const holders = holdersOf(state, info)
    if (!holders.some((id) => replicas.includes(id))) {
      const message = `Only the nodes ${holders.join(', ')} have all of ${name}, and none would stay.`
      throw new KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
    }
    const reassignment = to === null ? undefined : { from, to }
    return settled({ ...withReplicas(info, replicas), reassignment }, state.brokerRecords)
  })
}

/** The ISR, without the members that have come back with another directory, unless all have. */
function holdersOf(
  { brokerRecords }: MetadataSnapshot,
  { isr, isrDirectories }: PartitionInfo,
): readonly number[] {
  const intact = isr.filter((id) => brokerRecords.get(id)?.directoryId === isrDirectories?.[id])
  return intact.length > 0 ? intact : isr
}

function canMoveToPreferred(
  { brokerRecords }: MetadataSnapshot,
  { replicas: [preferred], leader, isr }: PartitionInfo,
): boolean {
  const isLedByOther = leader !== preferred && leader !== NO_LEADER
  return isLedByOther && isr.includes(preferred!) && isLive(brokerRecords, preferred!)
}

function decideOnPartitions<Request extends PartitionRef>(
  state: MetadataSnapshot,
  requests: readonly Request[],
  decide: (info: PartitionInfo, name: string, request: Request) => PartitionInfo,
): Decision<(null | KafkaError)[]> {
  return decideEach(requests, (request) => {
    const topic = topicNamed(state, request.topic)
    const { index } = request
    const info = topic.partitions[index]
    const name = `${topic.name}[${index}]`
    if (info === undefined) {
      throw new KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `There is no partition ${name}.`)
    }
    return { changes: partitionChanges(topic, index, decide(info, name, request)), result: null }
  })
}
