// OffsetForLeaderEpoch 2 to 4. A consumer asks where the epoch of its last record ends, to learn
// whether the log was truncated under it.

import type { Request, ResponseInput } from '../../protocol/api.js'
import { OffsetForLeaderEpoch } from '../../protocol/apis/offset-for-leader-epoch.js'
import { ErrorCode } from '../../protocol/errors.js'
import type { Partition } from '../partition.js'
import { errorCodeOf, type ApiHandler } from './handler.js'

type Query = Request<typeof OffsetForLeaderEpoch>['topics'][number]['partitions'][number]
type Answer = ResponseInput<typeof OffsetForLeaderEpoch>['topics'][number]['partitions'][number]

function answer(query: Query, target: Partition | number): Answer {
  const { partition } = query
  if (typeof target === 'number') return { partition, errorCode: target }
  try {
    target.checkLeader(query.currentLeaderEpoch)
    return { partition, errorCode: ErrorCode.NONE, ...target.endOfEpoch(query.leaderEpoch) }
  } catch (error) {
    return { partition, errorCode: errorCodeOf(error) }
  }
}

/** Serves OffsetForLeaderEpoch. */
export const offsetForLeaderEpochHandler: ApiHandler<typeof OffsetForLeaderEpoch> = {
  api: OffsetForLeaderEpoch,

  handle: ({ topics }, { replicas }) => ({
    topics: topics.map(({ topic, partitions }) => ({
      topic,
      partitions: partitions.map((query) =>
        answer(query, replicas.find({ name: topic }, query.partition)),
      ),
    })),
  }),
}
