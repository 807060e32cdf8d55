import { ElectionType as TypeCode, ElectLeaders } from '../../protocol/apis/elect-leaders.js'
import { ErrorCode } from '../../protocol/errors.js'
import { checkOptions, oneOf, type Rules } from '../../runtime/options.js'
import { TopicGroups } from '../cluster/topic-groups.js'
import type { TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'
import { dispatch, type Outcomes } from './dispatch.js'
import type { Exchange } from './exchange.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules } from './option-rules.js'
import { partitionChange, refusalOf, stateIn } from './partition-changes.js'
import {
  checkSelection,
  isSelection,
  locate,
  select,
  selectionRules,
  type LocatedPartition,
  type PartitionSelection,
} from './partition-selection.js'
import { controller } from './routes.js'
import { Snapshot } from './snapshot.js'
import type { PartitionDescription } from './topics.js'
import { becomesVisible } from './visibility.js'

/**
 * `preferred` hands a partition to its first replica, if that is in sync. `unclean` hands one that
 * has no leader to any live replica, and so loses the records which that replica lacks.
 */
export type ElectionType = 'preferred' | 'unclean'

/** Which elections to hold. Without a selection, all that are needed. */
export interface ElectLeadersOptions extends PartitionSelection, Abortable {
  /** Default: `preferred`. */
  readonly type?: ElectionType
}

/** How the election for one partition went. */
export interface Election extends TopicPartition {
  /** `unavailable`: the preferred replica is not in sync or, if unclean, no replica is up. */
  readonly outcome: 'elected' | 'notNeeded' | 'unavailable'
  /** Who leads now. Null if nobody does. */
  readonly leader: number | null
}

interface Ballot extends LocatedPartition {
  readonly wasNeeded: boolean
}

const rules: Rules<ElectLeadersOptions> = {
  ...abortableRules,
  ...selectionRules,
  type: oneOf('preferred', 'unclean'),
}

const FIRST_VERSION_WITH_TYPES = 1
const OUTCOMES = new Map<number, Election['outcome']>([
  [ErrorCode.NONE, 'elected'],
  [ErrorCode.ELECTION_NOT_NEEDED, 'notNeeded'],
  [ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE, 'unavailable'],
  [ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE, 'unavailable'],
])

/** See `Admin.electLeaders`. */
export async function electLeaders(
  parts: AdminParts,
  options: ElectLeadersOptions,
): Promise<Election[]> {
  const { type = 'preferred', signal, ...selection } = checkOptions('electLeaders', options, rules)
  if (isSelection(selection)) checkSelection('electLeaders', selection)
  return Operation.run(parts, 'Could not elect leaders', signal, async (operation) => {
    const ballots = await ballotsFor(operation, type, selection)
    if (ballots.length === 0) return []
    const outcomes = await dispatch<Ballot, Election['outcome']>(
      operation,
      controller,
      ballots,
      (exchange, share) => tryElect(operation, exchange, type, share),
    )
    const change = partitionChange(
      'Leaders were elected',
      ballots,
      (shown, ballot) => outcomes.get(ballot) === 'unavailable' || !needsElection(type, shown),
    )
    await becomesVisible(operation, change)
    const after = await snapshotAfter(parts, ballots, signal)
    return ballots.map((ballot) => ({
      topic: ballot.topic,
      partition: ballot.partition,
      outcome: outcomes.get(ballot)!,
      leader: stateIn(after, ballot)?.leader ?? null,
    }))
  })
}

function needsElection(type: ElectionType, { leader, replicas }: PartitionDescription): boolean {
  return type === 'preferred' ? leader !== replicas[0] : leader === null
}

async function ballotsFor(
  operation: Operation,
  type: ElectionType,
  selection: PartitionSelection,
): Promise<Ballot[]> {
  const selected = isSelection(selection) ? await select(operation, selection) : undefined
  const snapshot = await Snapshot.take(operation, selected?.map(({ topic }) => topic) ?? null)
  const candidates =
    selected ??
    [...snapshot.topics.keys()]
      .sort()
      .flatMap((topic) =>
        snapshot
          .topic(topic)
          .partitions.map(({ partition }) => locate(snapshot, { topic, partition })!),
      )
  return candidates.flatMap((candidate) => {
    const state = stateIn(snapshot, candidate)
    const wasNeeded = state !== undefined && needsElection(type, state)
    return wasNeeded || selected !== undefined ? [{ ...candidate, wasNeeded }] : []
  })
}

async function tryElect(
  operation: Operation,
  exchange: Exchange,
  type: ElectionType,
  ballots: Ballot[],
): Promise<Outcomes<Ballot, Election['outcome']>> {
  if (!exchange.serves(ElectLeaders, type === 'unclean' ? FIRST_VERSION_WITH_TYPES : undefined)) {
    const reason = `that needs Kafka ${type === 'unclean' ? '2.4' : '2.2'} or later`
    throw operation.refusal(ErrorCode.UNSUPPORTED_VERSION, reason)
  }
  const groups = new TopicGroups(ballots)
  const response = await exchange.request(ElectLeaders, {
    electionType: TypeCode[type],
    topicPartitions: groups.map((topic, _id, items) => ({
      topic,
      partitions: items.map(({ partition }) => partition),
    })),
    timeoutMs: operation.config.requestTimeoutMs,
  })
  operation.check(response.errorCode)
  return response.replicaElectionResults.flatMap(({ topic, partitionResult }) =>
    partitionResult.map((verdict) => {
      const partition = verdict.partitionId
      const ballot = groups.of(topic).get(partition)
      const outcome = OUTCOMES.get(verdict.errorCode)
      // An attempt whose answer was lost may be why it is no longer needed.
      const wasOurs = outcome === 'notNeeded' && exchange.isInDoubt && ballot?.wasNeeded
      if (wasOurs) return [ballot, 'elected'] as const
      return [ballot, outcome ?? refusalOf(operation, { topic, partition }, verdict)] as const
    }),
  )
}

/** An operation of its own, since the wait for the brokers may have used up the other's time. */
function snapshotAfter(
  parts: AdminParts,
  ballots: readonly Ballot[],
  signal: AbortSignal | undefined,
): Promise<Snapshot> {
  const topics = ballots.map(({ topic }) => topic)
  const failure = 'The elections were held, but the leaders could not be looked up'
  return Operation.run(parts, failure, signal, (operation) => Snapshot.take(operation, topics))
}
