// What a Fetch gets from one partition.

import type { Request, ResponseInput } from '../../protocol/api.js'
import type { Fetch } from '../../protocol/apis/fetch.js'
import { ErrorCode } from '../../protocol/errors.js'
import { BATCH_HEADER_BYTES } from '../../records/batch.js'
import type { Log } from '../../storage/log.js'
import { expectKafkaError } from '../apis/handler.js'
import type { Partition } from '../partition.js'
import type { FollowerIdentity } from '../replication/leadership.js'

/** Records are empty rather than null, which some clients cannot read. */
const NO_RECORDS = Buffer.alloc(0)

/** What a request says of one partition. */
export type Wanted = Request<typeof Fetch>['topics'][number]['partitions'][number]

/** What a response says of one partition. */
export type Answer = ResponseInput<typeof Fetch>['responses'][number]['partitions'][number] & {
  readonly records: Buffer
}

/** How much one partition may add to a response. */
export interface Room {
  readonly maxBytes: number
  /** Whether the first batch is returned even if it is larger. */
  readonly atLeastOneBatch: boolean
}

/** The outcome of reading one partition. */
export interface PartitionRead {
  readonly answer: Answer
  /** Whether waiting would not help: it failed, or it has more than was returned. */
  readonly isFinal: boolean
  /** Whether there were records to be had, whether or not they fitted. */
  readonly hasRecords: boolean
}

/**
 * Reads whole batches: for a consumer those that are committed, and for a follower all that are
 * durable. `found` may be the error code of a look-up.
 */
export async function readPartition(
  found: Partition | number,
  wanted: Wanted,
  room: Room,
  follower: FollowerIdentity | undefined,
): Promise<PartitionRead> {
  if (typeof found === 'number') return failedRead(wanted, found)
  const { fetchOffset } = wanted
  const { log } = found
  try {
    const leadership = found.checkLeader(wanted.currentLeaderEpoch)
    if (follower !== undefined) {
      leadership.checkFollower(follower)
      const correction = correctionFor(log, wanted)
      if (correction !== undefined) return correction
      found.noteFetch(follower, fetchOffset, wanted.logStartOffset)
    } else if (fetchOffset < log.startOffset || fetchOffset > log.appendedOffset) {
      return failedRead(wanted, ErrorCode.OFFSET_OUT_OF_RANGE)
    }
    const { highWatermark } = found
    const endOffset = follower === undefined ? highWatermark : log.durableOffset
    const hasRecords = fetchOffset < endOffset
    const hasRoom = room.atLeastOneBatch || room.maxBytes >= BATCH_HEADER_BYTES
    const { bytes, nextOffset } =
      hasRecords && hasRoom
        ? await log.read(fetchOffset, { ...room, endOffset })
        : { bytes: NO_RECORDS, nextOffset: fetchOffset }
    // As a follower, this replica may since have cut the log and filled it anew.
    if (found.checkLeader() !== leadership)
      return failedRead(wanted, ErrorCode.NOT_LEADER_OR_FOLLOWER)
    if (nextOffset >= endOffset) log.follow()
    const answer = {
      partitionIndex: wanted.partition,
      errorCode: ErrorCode.NONE,
      highWatermark,
      lastStableOffset: highWatermark,
      logStartOffset: log.startOffset,
      records: bytes,
    }
    return { answer, isFinal: nextOffset < endOffset, hasRecords }
  } catch (error) {
    const { errorCode } = expectKafkaError(error)
    // Another in-sync replica has its own copy of the batch, or can do without it.
    const isMoving = errorCode === ErrorCode.CORRUPT_MESSAGE && found.resign()
    return failedRead(wanted, isMoving ? ErrorCode.NOT_LEADER_OR_FOLLOWER : errorCode)
  }
}

/** Tells a follower whose log does not lead up to this one's where to cut it or to start again. */
function correctionFor(log: Log, wanted: Wanted): PartitionRead | undefined {
  const { fetchOffset, lastFetchedEpoch: epoch } = wanted
  const end =
    epoch < 0 ? { leaderEpoch: epoch, endOffset: log.durableOffset } : log.endOfEpoch(epoch)
  if (
    end === undefined ||
    fetchOffset < log.startOffset ||
    (epoch < 0 && fetchOffset > end.endOffset)
  ) {
    return failedRead(wanted, ErrorCode.OFFSET_OUT_OF_RANGE, { logStartOffset: log.startOffset })
  }
  if (end.leaderEpoch === epoch && fetchOffset <= end.endOffset) return undefined
  const divergingEpoch = { epoch: end.leaderEpoch, endOffset: end.endOffset }
  return failedRead(wanted, ErrorCode.NONE, { divergingEpoch })
}

function failedRead(
  { partition }: Wanted,
  errorCode: number,
  hints?: Partial<Answer>,
): PartitionRead {
  const answer = {
    partitionIndex: partition,
    errorCode,
    highWatermark: -1,
    records: NO_RECORDS,
    ...hints,
  }
  return { answer, isFinal: true, hasRecords: false }
}
