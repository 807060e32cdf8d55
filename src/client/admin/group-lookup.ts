// What coordinators know about groups, whichever kind they are and however old the broker is.

import { ConsumerGroupDescribe } from '../../protocol/apis/consumer-group-describe.js'
import { DescribeGroups } from '../../protocol/apis/describe-groups.js'
import { ListGroups } from '../../protocol/apis/list-groups.js'
import { OffsetFetch } from '../../protocol/apis/offset-fetch.js'
import { MemberAssignment } from '../../protocol/consumer-protocol.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { committedIn } from '../consumer/group/group-offsets.js'
import { listed, type PartitionOffset, type TopicPartition } from '../consumer/record.js'
import { dispatch } from './dispatch.js'
import type { Exchange } from './exchange.js'
import type { GroupDescription, GroupListing } from './groups.js'
import type { Operation } from './operation.js'
import { coordinators } from './routes.js'

type Membership = Omit<GroupDescription, 'coordinator' | 'partitions' | 'lag'>

/** A group as its coordinator has it. */
export interface StoredGroup extends Membership {
  readonly coordinator: number
  readonly offsets: readonly PartitionOffset[]
}

const FIRST_VERSION_WITH_TYPES = 5
const FIRST_VERSION_WITH_MANY_GROUPS = 8
/** How brokers before 4.0 describe a group that they do not have. */
const DEAD = 'Dead'
/** The second is from a broker that has ConsumerGroupDescribe, but has it switched off. */
const NOT_OF_THIS_KIND = new Set<number>([
  ErrorCode.GROUP_ID_NOT_FOUND,
  ErrorCode.UNSUPPORTED_VERSION,
])

/** The error for a group that does not exist. */
export function noSuchGroup(groupId: string): KafkaError {
  return new KafkaError(ErrorCode.GROUP_ID_NOT_FOUND, `Group "${groupId}" does not exist.`)
}

/** The error for a change that only a group without members allows. */
export function hasMembers(operation: Operation): KafkaError {
  return operation.refusal(ErrorCode.NON_EMPTY_GROUP, 'it has members. Stop its consumers first')
}

/** The groups that one broker coordinates. */
export async function groupsAt(operation: Operation, exchange: Exchange): Promise<GroupListing[]> {
  const { errorCode, groups } = await exchange.request(ListGroups, {})
  operation.check(errorCode)
  return groups.map(({ groupId, groupType, protocolType, groupState }) => ({
    groupId,
    type: groupType.toLowerCase() || 'classic',
    protocolType,
    state: groupState || null,
  }))
}

/** Each group with its members and offsets, or null if it does not exist. */
export function lookUpGroups(
  operation: Operation,
  groupIds: readonly string[],
): Promise<Map<string, StoredGroup | null>> {
  return dispatch<string, StoredGroup | null>(
    operation,
    coordinators,
    groupIds,
    async (exchange, share, broker) => {
      const found = new Map<string, Membership>()
      // Each API denies the groups of the others' kinds.
      for (const describe of [classicGroups, consumerGroups, otherGroups]) {
        const missing = share.filter((groupId) => !found.has(groupId))
        if (missing.length === 0) break
        for (const group of await describe(operation, exchange, missing))
          found.set(group.groupId, group)
      }
      const offsets = await committedOffsets(operation, exchange, [...found.keys()])
      return share.map((groupId) => {
        const group = found.get(groupId)
        if (group === undefined) return [groupId, null]
        return [groupId, { ...group, coordinator: broker!.id, offsets: offsets.get(groupId) ?? [] }]
      })
    },
  )
}

function existing<
  Group extends { errorCode: number; errorMessage: string | null; groupState: string },
>(operation: Operation, groups: readonly Group[]): Group[] {
  return groups.filter(({ errorCode, errorMessage, groupState }) => {
    if (NOT_OF_THIS_KIND.has(errorCode)) return false
    operation.check(errorCode, errorMessage)
    return groupState !== DEAD
  })
}

async function classicGroups(
  operation: Operation,
  exchange: Exchange,
  groupIds: string[],
): Promise<Membership[]> {
  const { groups } = await exchange.request(DescribeGroups, { groups: groupIds })
  return existing(operation, groups).map(
    ({ groupId, groupState, protocolType, protocolData, members }) => ({
      groupId,
      type: 'classic',
      protocolType,
      state: groupState,
      assignor: protocolData || null,
      members: members.map(
        ({ memberId, groupInstanceId, clientId, clientHost, memberAssignment }) => ({
          memberId,
          groupInstanceId,
          clientId,
          host: hostOf(clientHost),
          assignment: protocolType === 'consumer' ? decodeAssignment(memberAssignment) : [],
        }),
      ),
    }),
  )
}

async function consumerGroups(
  operation: Operation,
  exchange: Exchange,
  groupIds: string[],
): Promise<Membership[]> {
  if (!exchange.serves(ConsumerGroupDescribe)) return []
  const { groups } = await exchange.request(ConsumerGroupDescribe, { groupIds })
  return existing(operation, groups).map(({ groupId, groupState, assignorName, members }) => ({
    groupId,
    type: 'consumer',
    protocolType: 'consumer',
    state: groupState,
    assignor: assignorName || null,
    members: members.map(({ memberId, instanceId, clientId, clientHost, assignment }) => ({
      memberId,
      groupInstanceId: instanceId,
      clientId,
      host: hostOf(clientHost),
      assignment: flatten(
        assignment.topicPartitions.map(({ topicName, partitions }) => ({
          topic: topicName,
          partitions,
        })),
      ),
    })),
  }))
}

/** Share and streams groups have APIs of their own for their members. The list has their state. */
async function otherGroups(
  operation: Operation,
  exchange: Exchange,
  groupIds: string[],
): Promise<Membership[]> {
  if (!exchange.serves(ListGroups, FIRST_VERSION_WITH_TYPES)) return []
  const wanted = new Set(groupIds)
  return (await groupsAt(operation, exchange))
    .filter(({ groupId, type }) => wanted.has(groupId) && type !== 'classic' && type !== 'consumer')
    .map((group) => ({ ...group, state: group.state ?? 'Unknown', assignor: null, members: [] }))
}

async function committedOffsets(
  operation: Operation,
  exchange: Exchange,
  groupIds: string[],
): Promise<Map<string, PartitionOffset[]>> {
  if (groupIds.length === 0) return new Map()
  // Not `requireStable`: an open transaction must not hold up a description.
  const groups = groupIds.map((groupId) => ({ groupId, topics: null }))
  const answers = exchange.serves(OffsetFetch, FIRST_VERSION_WITH_MANY_GROUPS)
    ? (await exchange.request(OffsetFetch, { groups })).groups
    : (await exchange.requestEach(OffsetFetch, groups)).map((answer, index) => ({
        ...answer,
        groupId: groupIds[index]!,
      }))
  const check = (errorCode: number): void => {
    // A share group has no offsets of this kind.
    if (errorCode !== ErrorCode.GROUP_ID_NOT_FOUND) operation.check(errorCode)
  }
  return new Map(answers.map((answer) => [answer.groupId, committedIn(answer, check)]))
}

function decodeAssignment(encoded: Buffer): TopicPartition[] {
  try {
    return flatten(MemberAssignment.decode(encoded).assignedPartitions)
  } catch {
    // It is empty during a rebalance, and otherwise whatever the group's leader wrote.
    return []
  }
}

function flatten(
  topics: readonly { topic: string; partitions: readonly number[] }[],
): TopicPartition[] {
  return listed(
    topics.flatMap(({ topic, partitions }) =>
      partitions.map((partition) => ({ topic, partition })),
    ),
  )
}

/** Brokers give it as Java prints an address, with a slash in front. */
function hostOf(clientHost: string): string {
  return clientHost.replace(/^\//, '')
}
