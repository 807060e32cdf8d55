// What OffsetCommit, OffsetFetch and OffsetDelete do to a shard.

import type { Request, ResponseInput } from '../../protocol/api.js'
import type { OffsetCommit } from '../../protocol/apis/offset-commit.js'
import type { OffsetDelete } from '../../protocol/apis/offset-delete.js'
import type { OffsetFetch } from '../../protocol/apis/offset-fetch.js'
import { ErrorCode } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { MIB } from '../../runtime/byte-size.js'
import type { CoordinatorRecord, Outcome } from '../coordinator/shard.js'
import { MAX_TEXT_BYTES, offsetRecord, type CommittedOffset } from './group-records.js'
import type { GroupShard } from './group-shard.js'
import type { Group } from './group.js'
import { CONSUMER_PROTOCOL } from './member.js'

/** Each record repeats the group's id, so a small request could otherwise write gigabytes. */
const MAX_COMMIT_BYTES = 16 * MIB
/** What an offset's record takes beside its text. */
const RECORD_OVERHEAD_BYTES = 64

type Commit = Request<typeof OffsetCommit>
type PartitionCodes = (ResponseInput<typeof OffsetCommit>['topics'][number] & { name: string })[]
type FetchedTopics = NonNullable<ResponseInput<typeof OffsetFetch>['topics']>

/** The partitions whose offsets are wanted, or null for all that have one. */
export type WantedOffsets = Request<typeof OffsetFetch>['topics']

/** Answers each partition of a request with the error code that `judge` gives it. */
export function judgeEach<Partition extends { readonly partitionIndex: number }>(
  topics: readonly {
    readonly name: string
    readonly topicId?: string
    readonly partitions: readonly Partition[]
  }[],
  judge: (topic: string, partition: Partition, topicId: string) => number,
): PartitionCodes {
  return topics.map(({ name, topicId = ZERO_UUID, partitions }) => ({
    name,
    topicId,
    partitions: partitions.map((partition) => ({
      partitionIndex: partition.partitionIndex,
      errorCode: judge(name, partition, topicId),
    })),
  }))
}

/** The id of the topic, if it exists and has that partition. */
function topicIdOf({ context }: GroupShard, topic: string, partition: number): string | undefined {
  const info = context.findTopic(topic)
  return info?.partitions[partition] && info.id
}

function sizeProblem({ groupId, topics }: Commit): number | undefined {
  const groupIdBytes = Buffer.byteLength(groupId)
  if (groupIdBytes > MAX_TEXT_BYTES) return ErrorCode.INVALID_GROUP_ID
  let bytes = 0
  for (const { name, partitions } of topics) {
    bytes += partitions.length * (RECORD_OVERHEAD_BYTES + groupIdBytes + name.length)
    for (const { committedMetadata } of partitions) bytes += committedMetadata?.length ?? 0
  }
  return bytes > MAX_COMMIT_BYTES ? ErrorCode.INVALID_COMMIT_OFFSET_SIZE : undefined
}

/** Only current members may commit or, while there are none, anyone who claims no generation. */
function committerProblem(group: Group, request: Commit): number | undefined {
  const { memberId, groupInstanceId, generationIdOrMemberEpoch: generationId } = request
  if (generationId < 0 && group.state === 'Empty') return undefined
  const member = group.hearFrom({ memberId, groupInstanceId, generationId })
  if (typeof member === 'number') return member
  // It has the new generation's number, but not yet the partitions that go with it.
  return group.state === 'CompletingRebalance' ? ErrorCode.REBALANCE_IN_PROGRESS : undefined
}

/** Stores offsets. A member of a group that does not exist is refused with `noGroupCode`. */
export function commitOffsets(
  shard: GroupShard,
  request: Commit,
  noGroupCode: number,
): Outcome<PartitionCodes> {
  const { groupId, topics } = request
  const { clock, settings } = shard.context
  if (request.generationIdOrMemberEpoch >= 0 && shard.find(groupId) === undefined) {
    return { response: judgeEach(topics, () => noGroupCode) }
  }
  return shard.update(groupId, ({ group, offsets }) => {
    const problem = sizeProblem(request) ?? committerProblem(group, request)
    const records: CoordinatorRecord[] = []
    const response = judgeEach(topics, (topic, asked, askedId) => {
      if (topic === '' && askedId !== ZERO_UUID) return ErrorCode.UNKNOWN_TOPIC_ID
      const { partitionIndex: partition, committedOffset: offset } = asked
      const topicId = topicIdOf(shard, topic, partition)
      const metadata = asked.committedMetadata ?? ''
      if (topicId === undefined) return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
      if (problem !== undefined) return problem
      // It was clamped when it was read, and must not be stored as if it were exact.
      if (Math.abs(offset) === Number.MAX_SAFE_INTEGER) return ErrorCode.INVALID_COMMIT_OFFSET_SIZE
      if (Buffer.byteLength(metadata) > settings['offset.metadata.max.bytes']) {
        return ErrorCode.OFFSET_METADATA_TOO_LARGE
      }
      const leaderEpoch = asked.committedLeaderEpoch
      const committed = { offset, leaderEpoch, metadata, commitTimestamp: clock.now(), topicId }
      offsets.set(topic, partition, committed)
      records.push(offsetRecord({ groupId, topic, partition }, committed))
      return ErrorCode.NONE
    })
    return { response, records }
  })
}

/** One partition of an OffsetFetch response. */
export function fetchedOffset(
  partitionIndex: number,
  committed: CommittedOffset | undefined,
  errorCode: number = ErrorCode.NONE,
): FetchedTopics[number]['partitions'][number] {
  return {
    partitionIndex,
    committedOffset: committed?.offset ?? -1,
    committedLeaderEpoch: committed?.leaderEpoch ?? -1,
    metadata: committed?.metadata ?? '',
    errorCode,
  }
}

/** Reads offsets. One that was committed for an earlier topic of the same name does not count. */
export function fetchOffsets(
  shard: GroupShard,
  groupId: string,
  wanted: WantedOffsets,
): Outcome<FetchedTopics> {
  const offsets = shard.find(groupId)?.offsets
  const current = (topic: string, partition: number): CommittedOffset | undefined => {
    const committed = offsets?.of(topic).get(partition)
    return committed?.topicId === topicIdOf(shard, topic, partition) ? committed : undefined
  }
  // Each partition once, or a request could have the same metadata sent to it many times over.
  const indexes = new Map<string, Set<number>>()
  for (const { name, partitionIndexes } of wanted ?? []) {
    const known = indexes.get(name) ?? new Set()
    for (const index of partitionIndexes) known.add(index)
    indexes.set(name, known)
  }
  if (wanted === null && offsets !== undefined) {
    for (const name of offsets.topics()) {
      const committed = [...offsets.of(name).keys()].filter((index) => current(name, index))
      if (committed.length > 0) indexes.set(name, new Set(committed))
    }
  }
  const response = Array.from(indexes, ([name, partitions]) => ({
    name,
    partitions: Array.from(partitions, (index) => fetchedOffset(index, current(name, index))),
  }))
  return { response }
}

/** Deletes the offsets of topics that no member reads. */
export function deleteOffsets(
  shard: GroupShard,
  { groupId, topics }: Request<typeof OffsetDelete>,
): Outcome<ResponseInput<typeof OffsetDelete>> {
  const refuse = (errorCode: number): Outcome<ResponseInput<typeof OffsetDelete>> => ({
    response: { errorCode, topics: [] },
  })
  if (groupId === '') return refuse(ErrorCode.INVALID_GROUP_ID)
  if (shard.find(groupId) === undefined) return refuse(ErrorCode.GROUP_ID_NOT_FOUND)
  return shard.update(groupId, ({ group: { state, generation }, offsets }) => {
    if (state !== 'Empty' && generation.protocolType !== CONSUMER_PROTOCOL) {
      return refuse(ErrorCode.NON_EMPTY_GROUP)
    }
    const subscribed = generation.subscribedTopics()
    const records: CoordinatorRecord[] = []
    const judged = judgeEach(topics, (topic, { partitionIndex: partition }) => {
      if (!topicIdOf(shard, topic, partition)) return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
      if (subscribed?.has(topic) ?? true) return ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC
      if (offsets.of(topic).has(partition)) {
        offsets.set(topic, partition, null)
        records.push(offsetRecord({ groupId, topic, partition }, null))
      }
      return ErrorCode.NONE
    })
    return { response: { errorCode: ErrorCode.NONE, topics: judged }, records }
  })
}
