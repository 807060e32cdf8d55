import { DeleteGroups } from '../../protocol/apis/delete-groups.js'
import { ErrorCode } from '../../protocol/errors.js'
import { arrayOf, checkOptions, type Rules } from '../../runtime/options.js'
import { nameOf, type TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'
import { dispatchOne, soleAnswer, type Broker } from './dispatch.js'
import {
  groupsAt,
  hasMembers,
  lookUpGroups,
  noSuchGroup,
  type StoredGroup,
} from './group-lookup.js'
import { offsetsAt } from './offsets.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules, groupIdRule } from './option-rules.js'
import { distinct, locate } from './partition-selection.js'
import { askAll, coordinators } from './routes.js'
import { Snapshot } from './snapshot.js'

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

/** The rules for {@link GroupOptions}. */
export const groupRules: Rules<GroupOptions> = { ...abortableRules, groupId: groupIdRule }
const manyRules: Rules<DescribeGroupsOptions> = {
  ...abortableRules,
  groupIds: arrayOf(groupIdRule),
}

const OFFSETS_TOPIC = '__consumer_offsets'

/** See `Admin.listGroups`. */
export async function listGroups(parts: AdminParts, options: Abortable): Promise<GroupListing[]> {
  const { signal } = checkOptions('listGroups', options, abortableRules)
  return Operation.run(parts, 'Could not list the groups', signal, allGroups)
}

/** See `Admin.describeGroup`. */
export async function describeGroup(
  parts: AdminParts,
  options: GroupOptions,
): Promise<GroupDescription> {
  const { groupId, signal } = checkOptions('describeGroup', options, groupRules)
  const [group] = await Operation.run(
    parts,
    `Could not describe group "${groupId}"`,
    signal,
    (operation) => describe(operation, [groupId]),
  )
  return group!
}

/** See `Admin.describeGroups`. */
export async function describeGroups(
  parts: AdminParts,
  options: DescribeGroupsOptions,
): Promise<GroupDescription[]> {
  const { groupIds, signal } = checkOptions('describeGroups', options, manyRules)
  return Operation.run(parts, 'Could not describe the groups', signal, (operation) =>
    describe(operation, groupIds),
  )
}

/** See `Admin.deleteGroup`. */
export async function deleteGroup(parts: AdminParts, options: GroupOptions): Promise<void> {
  const { groupId, signal } = checkOptions('deleteGroup', options, groupRules)
  await Operation.run(parts, `Could not delete group "${groupId}"`, signal, (operation) =>
    dispatchOne(operation, coordinators, groupId, async (exchange) => {
      const { results } = await exchange.request(DeleteGroups, { groupsNames: [groupId] })
      const { errorCode, errorMessage } = soleAnswer(operation, results)
      if (errorCode === ErrorCode.NON_EMPTY_GROUP) throw hasMembers(operation)
      if (errorCode !== ErrorCode.GROUP_ID_NOT_FOUND) operation.check(errorCode, errorMessage)
      else if (!exchange.isInDoubt) throw noSuchGroup(groupId)
    }),
  )
}

async function allGroups(operation: Operation): Promise<GroupListing[]> {
  const findBrokers = async (): Promise<Iterable<Broker>> => {
    const { brokers, topics } = await Snapshot.take(operation, [OFFSETS_TOPIC])
    // No broker would list the groups that are stored in such a partition.
    const offline = topics.get(OFFSETS_TOPIC)?.partitions.find(({ leader }) => leader === null)
    if (offline === undefined) return brokers.values()
    const reason = `${OFFSETS_TOPIC}[${offline.partition}], which holds some, has no leader`
    throw operation.errorOf(ErrorCode.COORDINATOR_NOT_AVAILABLE, reason)!
  }
  const lists = await askAll(operation, findBrokers, (exchange) => groupsAt(operation, exchange))
  // A group that is moving can be in two lists.
  const byId = new Map(lists.flat().map((group) => [group.groupId, group]))
  return [...byId.keys()].sort().map((groupId) => byId.get(groupId)!)
}

async function describe(
  operation: Operation,
  named: readonly string[] | undefined,
): Promise<GroupDescription[]> {
  const groupIds = named ?? (await allGroups(operation)).map(({ groupId }) => groupId)
  const found = await lookUpGroups(operation, groupIds)
  const groups = [...found.keys()].sort().flatMap((groupId) => {
    const group = found.get(groupId)
    // One that was only listed may have gone since.
    if (!group && named !== undefined) throw noSuchGroup(groupId)
    return group ?? []
  })
  // The ends are read after the commits, so that a busy group does not seem to be past them.
  const ends = await endOffsets(operation, distinct(groups.flatMap(partitionsOf)))
  return groups.map((group) => withProgress(group, ends))
}

function partitionsOf({ members, offsets }: StoredGroup): TopicPartition[] {
  return distinct([...offsets, ...members.flatMap(({ assignment }) => assignment)])
}

/** By the partitions' names, for those that can be asked. */
async function endOffsets(
  operation: Operation,
  partitions: readonly TopicPartition[],
): Promise<Map<string, number>> {
  if (partitions.length === 0) return new Map()
  const snapshot = await Snapshot.take(
    operation,
    partitions.map(({ topic }) => topic),
  )
  const located = partitions.flatMap((partition) => locate(snapshot, partition) ?? [])
  const ends = await offsetsAt(operation, located, 'latest', { absences: 'skipAll' })
  return new Map([...ends.values()].map((end) => [nameOf(end), end.offset]))
}

function withProgress(group: StoredGroup, ends: Map<string, number>): GroupDescription {
  const { offsets, ...summary } = group
  const committed = new Map(offsets.map((each) => [nameOf(each), each.offset]))
  const owners = new Map(
    group.members.flatMap(({ memberId, assignment }) =>
      assignment.map((each) => [nameOf(each), memberId] as const),
    ),
  )
  const partitions = partitionsOf(group).map(({ topic, partition }) => {
    const name = nameOf({ topic, partition })
    const committedOffset = committed.get(name) ?? null
    const endOffset = ends.get(name) ?? null
    const lag =
      committedOffset === null || endOffset === null
        ? null
        : Math.max(0, endOffset - committedOffset)
    return { topic, partition, committedOffset, endOffset, lag, memberId: owners.get(name) ?? null }
  })
  const lags = partitions.flatMap(({ lag }) => lag ?? [])
  return {
    ...summary,
    partitions,
    lag: lags.length === 0 ? null : lags.reduce((sum, lag) => sum + lag),
  }
}
