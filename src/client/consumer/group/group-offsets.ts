import type { RequestInput, Response } from '../../../protocol/api.js'
import type { OffsetCommit } from '../../../protocol/apis/offset-commit.js'
import { OffsetFetch } from '../../../protocol/apis/offset-fetch.js'
import { groupBy } from '../../cluster/topic-groups.js'
import type { WaitLimits } from '../../waiters.js'
import type { PartitionOffset, TopicPartition } from '../record.js'
import type { CoordinatorLink } from './coordinator-link.js'
import type { MemberIdentity } from './membership.js'

/** Who is asking. */
export interface GroupNames {
  readonly groupId: string
  readonly groupInstanceId?: string
}

/** The committed offsets of those partitions that have one. Retriable errors are retried. */
export function fetchCommitted(
  link: CoordinatorLink,
  { groupId }: GroupNames,
  partitions: readonly TopicPartition[],
  limits: WaitLimits,
): Promise<PartitionOffset[]> {
  const topics = [...groupBy(partitions, ({ topic }) => topic)].map(([name, group]) => ({
    name,
    partitionIndexes: group.map(({ partition }) => partition),
  }))
  // Stable: an offset that an open transaction is about to replace must not be read (KIP-447).
  const body = { groupId, topics, groups: [{ groupId, topics }], requireStable: true }
  return link.persist(limits, async () => {
    const response = await link.request(OffsetFetch, () => body, limits)
    return committedIn(response.groups[0] ?? response, (code, action) => link.check(code, action))
  })
}

/** The offsets in one group's part of an OffsetFetch response. `check` is given every error code. */
export function committedIn(
  answer: Pick<Response<typeof OffsetFetch>, 'errorCode' | 'topics'>,
  check: (errorCode: number, action: string) => void,
): PartitionOffset[] {
  check(answer.errorCode, 'read the offsets of')
  return answer.topics.flatMap(({ name: topic, partitions }) =>
    partitions.flatMap(
      ({ partitionIndex: partition, committedOffset: offset, metadata, errorCode }) => {
        check(errorCode, `read the offset of ${topic}[${partition}] in`)
        return offset < 0 ? [] : [{ topic, partition, offset, metadata: metadata ?? '' }]
      },
    ),
  )
}

/** The last version of OffsetCommit that names topics by name rather than by id. */
export const LAST_COMMIT_VERSION_WITH_NAMES = 9

/** The OffsetCommit request for `offsets`. */
export function commitRequest(
  { groupId, groupInstanceId }: GroupNames,
  { memberId, generation }: MemberIdentity,
  offsets: readonly (PartitionOffset & { readonly topicId?: string })[],
): RequestInput<typeof OffsetCommit> {
  return {
    groupId,
    groupInstanceId: generation < 0 ? null : (groupInstanceId ?? null),
    memberId,
    generationIdOrMemberEpoch: generation,
    topics: [...groupBy(offsets, ({ topic }) => topic)].map(([name, group]) => ({
      name,
      topicId: group[0]!.topicId,
      partitions: group.map(({ partition, offset, metadata = '' }) => ({
        partitionIndex: partition,
        committedOffset: offset,
        committedMetadata: metadata,
      })),
    })),
  }
}
