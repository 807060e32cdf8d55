import {
  AlterPartitionReassignments,
  ListPartitionReassignments,
} from '../../protocol/apis/partition-reassignments.js'
import { ErrorCode } from '../../protocol/errors.js'
import { ConfigError } from '../../runtime/errors.js'
import {
  anObject,
  arrayOf,
  checkOptions,
  either,
  oneOf,
  required,
  type Rules,
} from '../../runtime/options.js'
import { TopicGroups } from '../cluster/topic-groups.js'
import { byPartition, nameOf, type TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'
import { dispatch, dispatchOne, type Outcomes } from './dispatch.js'
import type { Exchange } from './exchange.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules } from './option-rules.js'
import { partitionChange, refusalOf } from './partition-changes.js'
import {
  checkSelection,
  isSelection,
  select,
  selectionRules,
  type LocatedPartition,
  type PartitionSelection,
} from './partition-selection.js'
import { replicaList } from './replica-assignments.js'
import { controller } from './routes.js'
import type { PartitionDescription } from './topics.js'
import { becomesVisible } from './visibility.js'

/** Where a partition shall be. */
export interface PartitionMove extends TopicPartition {
  /** Broker ids, the preferred leader first. Null calls off the move that is under way, if any is. */
  readonly replicas: readonly number[] | null
}

/** The moves to begin or to call off. */
export interface ReassignPartitionsOptions extends Abortable {
  /** Each must exist, and be named once. */
  readonly partitions: readonly PartitionMove[]
}

/** Whose moves to list. Without a selection, all. */
export interface ListReassignmentsOptions extends PartitionSelection, Abortable {}

/** A move that is under way. */
export interface Reassignment extends TopicPartition {
  /** The old and the new ones together. */
  readonly replicas: readonly number[]
  readonly addingReplicas: readonly number[]
  readonly removingReplicas: readonly number[]
}

interface Order extends LocatedPartition, PartitionMove {}

const reassignRules: Rules<ReassignPartitionsOptions> = {
  ...abortableRules,
  partitions: required(arrayOf(anObject)),
}
const replicasRules: Rules<Pick<PartitionMove, 'replicas'>> = {
  replicas: required(either(replicaList, oneOf(null))),
}
const listRules: Rules<ListReassignmentsOptions> = { ...abortableRules, ...selectionRules }

/** See `Admin.listReassignments`. */
export async function listReassignments(
  parts: AdminParts,
  options: ListReassignmentsOptions,
): Promise<Reassignment[]> {
  const { signal, ...selection } = checkOptions('listReassignments', options, listRules)
  if (isSelection(selection)) checkSelection('listReassignments', selection)
  return Operation.run(parts, 'Could not list the reassignments', signal, async (operation) =>
    underWay(operation, isSelection(selection) ? await select(operation, selection) : undefined),
  )
}

async function underWay(
  operation: Operation,
  among: readonly LocatedPartition[] | undefined,
): Promise<Reassignment[]> {
  if (among?.length === 0) return []
  const topics =
    among &&
    new TopicGroups(among).map((name, _id, items) => ({
      name,
      partitionIndexes: items.map(({ partition }) => partition),
    }))
  return dispatchOne(operation, controller, 'reassignments', async (exchange) => {
    checkSupport(operation, exchange)
    const response = await exchange.request(ListPartitionReassignments, {
      topics: topics ?? null,
      timeoutMs: operation.config.requestTimeoutMs,
    })
    operation.check(response.errorCode, response.errorMessage)
    return response.topics
      .flatMap(({ name: topic, partitions }) =>
        partitions.map(({ partitionIndex, replicas, addingReplicas, removingReplicas }) => ({
          topic,
          partition: partitionIndex,
          replicas,
          addingReplicas,
          removingReplicas,
        })),
      )
      .sort(byPartition)
  })
}

/** See `Admin.reassignPartitions`. */
export async function reassignPartitions(
  parts: AdminParts,
  options: ReassignPartitionsOptions,
): Promise<void> {
  const { partitions, signal } = checkOptions('reassignPartitions', options, reassignRules)
  const targets = targetsOf(partitions)
  if (targets.size === 0) return
  await Operation.run(parts, 'Could not reassign partitions', signal, async (operation) => {
    const orders = (await select(operation, { partitions })).map((located) => ({
      ...located,
      replicas: targets.get(nameOf(located)) ?? null,
    }))
    const cancellations = orders.filter(({ replicas }) => replicas === null)
    const moves = new Map((await underWay(operation, cancellations)).map((m) => [nameOf(m), m]))
    await dispatch<Order, null>(operation, controller, orders, (exchange, share) =>
      tryReassign(operation, exchange, share),
    )
    const change = partitionChange('Partitions were reassigned', orders, (shown, order) =>
      order.replicas === null
        ? hasEnded(shown, moves.get(nameOf(order)))
        : hasBegun(shown, order.replicas),
    )
    await becomesVisible(operation, change)
  })
}

function targetsOf(moves: readonly PartitionMove[]): Map<string, PartitionMove['replicas']> {
  checkSelection('reassignPartitions', { partitions: moves })
  const targets = new Map<string, PartitionMove['replicas']>()
  for (const move of moves) {
    const name = nameOf(move)
    if (targets.has(name)) throw new ConfigError(`reassignPartitions was given ${name} twice.`)
    checkOptions(`The move of ${name}`, { replicas: move.replicas }, replicasRules)
    targets.set(name, move.replicas && [...move.replicas])
  }
  return targets
}

async function tryReassign(
  operation: Operation,
  exchange: Exchange,
  orders: Order[],
): Promise<Outcomes<Order, null>> {
  checkSupport(operation, exchange)
  const groups = new TopicGroups(orders)
  const response = await exchange.request(AlterPartitionReassignments, {
    topics: groups.map((name, _id, items) => ({
      name,
      partitions: items.map(({ partition, replicas }) => ({ partitionIndex: partition, replicas })),
    })),
    timeoutMs: operation.config.requestTimeoutMs,
  })
  operation.check(response.errorCode, response.errorMessage)
  return response.responses.flatMap(({ name: topic, partitions }) =>
    partitions.map((verdict) => {
      const { errorCode, partitionIndex: partition } = verdict
      // The move may have ended by itself, or by an attempt whose answer was lost.
      const isDone =
        errorCode === ErrorCode.NONE || errorCode === ErrorCode.NO_REASSIGNMENT_IN_PROGRESS
      const outcome = isDone ? null : refusalOf(operation, { topic, partition }, verdict)
      return [groups.of(topic).get(partition), outcome] as const
    }),
  )
}

function checkSupport(operation: Operation, exchange: Exchange): void {
  if (exchange.serves(AlterPartitionReassignments)) return
  throw operation.refusal(ErrorCode.UNSUPPORTED_VERSION, 'that needs Kafka 2.4 or later')
}

/** A moving partition lists its target first, and the rest only until that is in sync. */
function hasBegun(shown: PartitionDescription, target: readonly number[]): boolean {
  const { replicas, inSyncReplicas } = shown
  if (!target.every((id, index) => replicas[index] === id)) return false
  return replicas.length === target.length || !target.every((id) => inSyncReplicas.includes(id))
}

/** A move that is called off is undone, unless it has just finished. */
function hasEnded(shown: PartitionDescription, move: Reassignment | undefined): boolean {
  const { replicas, inSyncReplicas } = shown
  return (move?.addingReplicas ?? []).every(
    (id) => !replicas.includes(id) || inSyncReplicas.includes(id),
  )
}
