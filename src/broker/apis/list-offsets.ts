// ListOffsets 1 to 11: the earliest and latest offsets, the first at or after a time, and the one
// with the highest timestamp. Nothing is tiered, so all of a log is local.

import type { Request, ResponseInput } from '../../protocol/api.js'
import { ListOffsets, OffsetQuery } from '../../protocol/apis/list-offsets.js'
import { ErrorCode } from '../../protocol/errors.js'
import type { TimedOffset } from '../../storage/log.js'
import type { Partition } from '../partition.js'
import { expectKafkaError, type ApiHandler } from './handler.js'

const FIRST_WITH_OFFSET_NOT_AVAILABLE = 5

type Query = Request<typeof ListOffsets>['topics'][number]['partitions'][number]
type Answer = ResponseInput<typeof ListOffsets>['topics'][number]['partitions'][number]

const firstVersionOf = new Map<number, number>([
  [OffsetQuery.latest, 1],
  [OffsetQuery.earliest, 1],
  [OffsetQuery.maxTimestamp, 7],
  [OffsetQuery.earliestLocal, 8],
  [OffsetQuery.latestTiered, 9],
  [OffsetQuery.earliestPendingUpload, 11],
])

async function find(partition: Partition, timestamp: number): Promise<Partial<TimedOffset>> {
  const { log, leaderEpoch } = partition
  if (timestamp === OffsetQuery.earliest || timestamp === OffsetQuery.earliestLocal) {
    return { offset: log.startOffset, leaderEpoch: log.epochAt(log.startOffset) ?? leaderEpoch }
  }
  const latestOffset = partition.latestOffset()
  if (timestamp === OffsetQuery.latest) return { offset: latestOffset, leaderEpoch }
  const time = timestamp === OffsetQuery.maxTimestamp ? log.maxTimestamp : timestamp
  const found = time < 0 ? undefined : await log.findByTime(time)
  partition.checkLeader(leaderEpoch)
  return found !== undefined && found.offset < partition.highWatermark ? found : {}
}

async function answer(query: Query, target: Partition | number, version: number): Promise<Answer> {
  const { partitionIndex, timestamp } = query
  if (typeof target === 'number') return { partitionIndex, errorCode: target }
  if (timestamp < 0 && version < (firstVersionOf.get(timestamp) ?? Infinity)) {
    return { partitionIndex, errorCode: ErrorCode.UNSUPPORTED_VERSION }
  }
  try {
    target.checkLeader(query.currentLeaderEpoch)
    return { partitionIndex, errorCode: ErrorCode.NONE, ...(await find(target, timestamp)) }
  } catch (error) {
    const { errorCode } = expectKafkaError(error)
    const isTooNew =
      errorCode === ErrorCode.OFFSET_NOT_AVAILABLE && version < FIRST_WITH_OFFSET_NOT_AVAILABLE
    return { partitionIndex, errorCode: isTooNew ? ErrorCode.LEADER_NOT_AVAILABLE : errorCode }
  }
}

/** Serves ListOffsets. */
export const listOffsetsHandler: ApiHandler<typeof ListOffsets> = {
  api: ListOffsets,

  async handle(request, { replicas }, exchange) {
    const mentions = new Map<Partition | number, number>()
    for (const { name, partitions } of request.topics) {
      for (const { partitionIndex } of partitions) {
        const target = replicas.find({ name }, partitionIndex)
        if (typeof target !== 'number') mentions.set(target, (mentions.get(target) ?? 0) + 1)
      }
    }
    const topics = []
    for (const { name, partitions: queries } of request.topics) {
      const partitions: Answer[] = []
      for (const query of queries) {
        await exchange.yieldIfBusy()
        const found = replicas.find({ name }, query.partitionIndex)
        // As in Kafka, which also keeps one request from searching a log many times.
        const target = (mentions.get(found) ?? 0) > 1 ? ErrorCode.INVALID_REQUEST : found
        partitions.push(await answer(query, target, exchange.version))
      }
      topics.push({ name, partitions })
    }
    return { topics }
  },
}
