// What a Fetch gets from one partition.

import type { Request, ResponseInput } from '../../protocol/api.js'
import type { Fetch } from '../../protocol/apis/fetch.js'
import { ErrorCode } from '../../protocol/errors.js'
import { BATCH_HEADER_BYTES } from '../../records/batch.js'
import { expectKafkaError } from '../apis/handler.js'
import type { Partition } from '../partition.js'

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
}

/** Reads whole batches below the high watermark. `found` may be the error code of a look-up. */
export async function readPartition(
  found: Partition | number,
  wanted: Wanted,
  room: Room,
): Promise<PartitionRead> {
  if (typeof found === 'number') return failedRead(wanted, found)
  const { fetchOffset } = wanted
  const { log, highWatermark } = found
  try {
    found.checkLeader(wanted.currentLeaderEpoch)
    if (fetchOffset < log.startOffset || fetchOffset > log.appendedOffset) {
      return failedRead(wanted, ErrorCode.OFFSET_OUT_OF_RANGE)
    }
    const hasRoom = room.atLeastOneBatch || room.maxBytes >= BATCH_HEADER_BYTES
    const { bytes, nextOffset } =
      fetchOffset < highWatermark && hasRoom
        ? await log.read(fetchOffset, { ...room, endOffset: highWatermark })
        : { bytes: NO_RECORDS, nextOffset: fetchOffset }
    if (nextOffset >= highWatermark) log.follow()
    const answer = {
      partitionIndex: wanted.partition,
      errorCode: ErrorCode.NONE,
      highWatermark,
      lastStableOffset: highWatermark,
      logStartOffset: log.startOffset,
      records: bytes,
    }
    return { answer, isFinal: nextOffset < highWatermark }
  } catch (error) {
    return failedRead(wanted, expectKafkaError(error).errorCode)
  }
}

function failedRead({ partition }: Wanted, errorCode: number): PartitionRead {
  const answer = { partitionIndex: partition, errorCode, highWatermark: -1, records: NO_RECORDS }
  return { answer, isFinal: true }
}
