import { OffsetCommit } from '../../protocol/apis/offset-commit.js'
import { OffsetDelete } from '../../protocol/apis/offset-delete.js'
import { ErrorCode } from '../../protocol/errors.js'
import { OdradekError } from '../../runtime/errors.js'
import {
  boolean,
  checkOptions,
  either,
  integer,
  required,
  type Rules,
} from '../../runtime/options.js'
import { TopicGroups } from '../cluster/topic-groups.js'
import { commitRequest, LAST_COMMIT_VERSION_WITH_NAMES } from '../consumer/group/group-offsets.js'
import { nameOf, type PartitionOffset, type TopicPartition } from '../consumer/record.js'
import { dispatchOne } from './dispatch.js'
import { hasMembers, lookUpGroups, noSuchGroup } from './group-lookup.js'
import { groupRules, type GroupOptions } from './groups.js'
import { offsetRule, offsetsAt, partitionError, positionRule, type LogPosition } from './offsets.js'
import { Operation, type AdminParts } from './operation.js'
import { only } from './option-rules.js'
import {
  checkSelection,
  distinct,
  isSelection,
  locate,
  select,
  selectionRules,
  type LocatedPartition,
  type PartitionSelection,
} from './partition-selection.js'
import { coordinators } from './routes.js'
import { Snapshot } from './snapshot.js'

/** Where a group goes on reading. `shift` counts from its committed offset, and may be negative. */
export type ResetTarget = LogPosition | { readonly offset: number } | { readonly shift: number }

/** Which offsets to move. Without `topics` and `partitions`, all that the group has committed. */
export interface ResetGroupOffsetsOptions extends GroupOptions, PartitionSelection {
  readonly to: ResetTarget
  /** Works out the new offsets and commits nothing. The group may have members. Default: false. */
  readonly dryRun?: boolean
}

/** How a reset moves one partition. */
export interface OffsetReset extends TopicPartition {
  /** Null if the group had committed nothing. */
  readonly previousOffset: number | null
  readonly offset: number
  /** Whether the target lay outside the log, so that `offset` is its start or end. */
  readonly isClamped: boolean
}

/** Which committed offsets to delete. */
export interface DeleteGroupOffsetsOptions extends GroupOptions, PartitionSelection {}

const shiftRule = only('shift', integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER))
const deleteRules: Rules<DeleteGroupOffsetsOptions> = { ...groupRules, ...selectionRules }
const resetRules: Rules<ResetGroupOffsetsOptions> = {
  ...deleteRules,
  to: required(either(positionRule, either(offsetRule, shiftRule))),
  dryRun: boolean,
}

const NOT_A_MEMBER = { memberId: '', generation: -1 }
/** How a coordinator refuses an outsider's commit to a group that has members. */
const GROUP_IS_ACTIVE = new Set<number>([
  ErrorCode.UNKNOWN_MEMBER_ID,
  ErrorCode.ILLEGAL_GENERATION,
  ErrorCode.REBALANCE_IN_PROGRESS,
  ErrorCode.STALE_MEMBER_EPOCH,
])

/** See `Admin.resetGroupOffsets`. */
export async function resetGroupOffsets(
  parts: AdminParts,
  options: ResetGroupOffsetsOptions,
): Promise<OffsetReset[]> {
  const { groupId, to, dryRun, signal } = checkOptions('resetGroupOffsets', options, resetRules)
  if (isSelection(options)) checkSelection('resetGroupOffsets', options)
  const failure = `Could not reset the offsets of group "${groupId}"`
  return Operation.run(parts, failure, signal, async (operation) => {
    const group = (await lookUpGroups(operation, [groupId])).get(groupId)
    if (!group && !isSelection(options)) throw noSuchGroup(groupId)
    if (group && group.members.length > 0 && !dryRun) throw hasMembers(operation)
    const committed = group?.offsets ?? []
    const partitions = await (isSelection(options)
      ? select(operation, options)
      : stillThere(operation, committed))
    // Worked out once, so that a commit that is retried does not shift twice.
    const resets = await plan(operation, partitions, committed, to)
    if (!dryRun && resets.length > 0) await commit(operation, groupId, resets)
    return resets
  })
}

async function stillThere(
  operation: Operation,
  partitions: readonly TopicPartition[],
): Promise<LocatedPartition[]> {
  const snapshot = await Snapshot.take(
    operation,
    partitions.map(({ topic }) => topic),
  )
  return distinct(partitions).flatMap((partition) => locate(snapshot, partition) ?? [])
}

async function plan(
  operation: Operation,
  partitions: readonly LocatedPartition[],
  committed: readonly PartitionOffset[],
  to: ResetTarget,
): Promise<OffsetReset[]> {
  const previous = new Map(committed.map((each) => [nameOf(each), each.offset]))
  const reset = (
    { topic, partition }: TopicPartition,
    offset: number,
    wanted = offset,
  ): OffsetReset => {
    const previousOffset = previous.get(nameOf({ topic, partition })) ?? null
    return { topic, partition, previousOffset, offset, isClamped: offset !== wanted }
  }
  if (typeof to === 'string' || 'timestamp' in to) {
    const found = await offsetsAt(operation, partitions, to)
    return partitions.map((each) => reset(each, found.get(each)!.offset))
  }
  const starts = await offsetsAt(operation, partitions, 'earliest')
  const ends = await offsetsAt(operation, partitions, 'latest')
  return partitions.map((each) => {
    const wanted = 'offset' in to ? to.offset : shifted(each, previous.get(nameOf(each)), to.shift)
    return reset(
      each,
      Math.min(Math.max(wanted, starts.get(each)!.offset), ends.get(each)!.offset),
      wanted,
    )
  })
}

function shifted(partition: TopicPartition, committed: number | undefined, shift: number): number {
  if (committed !== undefined) return committed + shift
  throw new OdradekError(
    'NO_OFFSET',
    `The group has no offset for ${nameOf(partition)} to shift from.`,
  )
}

function commit(
  operation: Operation,
  groupId: string,
  offsets: readonly PartitionOffset[],
): Promise<void> {
  return dispatchOne(operation, coordinators, groupId, async (exchange) => {
    const { topics } = await exchange.request(
      OffsetCommit,
      commitRequest({ groupId }, NOT_A_MEMBER, offsets),
      { maxVersion: LAST_COMMIT_VERSION_WITH_NAMES },
    )
    checkPartitions(operation, topics, (errorCode) => {
      if (!GROUP_IS_ACTIVE.has(errorCode)) return undefined
      if (!exchange.isInDoubt) return hasMembers(operation)
      const message = `The answer to resetting group "${groupId}" was lost, and it has members now. Check its offsets.`
      return new OdradekError('OUTCOME_UNKNOWN', message)
    })
  })
}

/** See `Admin.deleteGroupOffsets`. */
export async function deleteGroupOffsets(
  parts: AdminParts,
  options: DeleteGroupOffsetsOptions,
): Promise<void> {
  const { groupId, signal } = checkOptions('deleteGroupOffsets', options, deleteRules)
  checkSelection('deleteGroupOffsets', options)
  await Operation.run(
    parts,
    `Could not delete offsets of group "${groupId}"`,
    signal,
    async (operation) => {
      const topics = new TopicGroups(await select(operation, options)).map((name, _id, items) => ({
        name,
        partitions: items.map(({ partition }) => ({ partitionIndex: partition })),
      }))
      await dispatchOne(operation, coordinators, groupId, async (exchange) => {
        if (!exchange.serves(OffsetDelete)) {
          throw operation.refusal(ErrorCode.UNSUPPORTED_VERSION, 'that needs Kafka 2.4 or later')
        }
        const response = await exchange.request(OffsetDelete, { groupId, topics })
        if (response.errorCode === ErrorCode.GROUP_ID_NOT_FOUND) {
          // A group goes with its last offset.
          if (exchange.isInDoubt) return
          throw noSuchGroup(groupId)
        }
        if (response.errorCode === ErrorCode.NON_EMPTY_GROUP) throw hasMembers(operation)
        operation.check(response.errorCode)
        checkPartitions(operation, response.topics, (errorCode, topic) =>
          errorCode === ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC
            ? operation.refusal(errorCode, `its members read topic "${topic}". Stop them first`)
            : undefined,
        )
      })
    },
  )
}

/** Throws the first error in an answer. `explain` has better words for some. */
function checkPartitions(
  operation: Operation,
  topics: readonly {
    name: string
    partitions: readonly { partitionIndex: number; errorCode: number }[]
  }[],
  explain: (errorCode: number, topic: string) => OdradekError | undefined,
): void {
  for (const { name: topic, partitions } of topics) {
    for (const { partitionIndex: partition, errorCode } of partitions) {
      const error =
        explain(errorCode, topic) ?? partitionError(operation, { topic, partition }, errorCode)
      if (error !== undefined) throw error
    }
  }
}
