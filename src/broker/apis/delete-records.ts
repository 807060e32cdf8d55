// DeleteRecords 0 to 2. A partition is answered once its new start is durable on every in-sync replica.

import { isInternalTopic } from '../../controller/internal-topics.js'
import { DeleteRecords, UP_TO_HIGH_WATERMARK } from '../../protocol/apis/delete-records.js'
import { ErrorCode } from '../../protocol/errors.js'
import { waitAtMost } from '../../runtime/wait-at-most.js'
import type { Partition } from '../partition.js'
import { errorCodeOf, type ApiHandler } from './handler.js'

interface Outcome {
  readonly partitionIndex: number
  errorCode: number
  lowWatermark: number
}

async function deleteBefore(target: Partition, offset: number, outcome: Outcome): Promise<void> {
  try {
    const end = offset === UP_TO_HIGH_WATERMARK ? target.latestOffset() : offset
    outcome.lowWatermark = await target.deleteRecordsBefore(end)
    outcome.errorCode = ErrorCode.NONE
  } catch (error) {
    outcome.errorCode = errorCodeOf(error)
  }
}

/** Serves DeleteRecords. */
export const deleteRecordsHandler: ApiHandler<typeof DeleteRecords> = {
  api: DeleteRecords,

  async handle(request, { replicas, clock }, exchange) {
    const deletions = new Map<Partition, Promise<void>>()
    const topics = []
    for (const { name, partitions: asked } of request.topics) {
      const partitions: Outcome[] = []
      for (const { partitionIndex, offset } of asked) {
        await exchange.yieldIfBusy()
        const outcome: Outcome = {
          partitionIndex,
          errorCode: ErrorCode.REQUEST_TIMED_OUT,
          lowWatermark: -1,
        }
        const target = isInternalTopic(name)
          ? ErrorCode.INVALID_TOPIC_EXCEPTION
          : replicas.find({ name }, partitionIndex)
        if (typeof target === 'number') outcome.errorCode = target
        else if (deletions.has(target)) outcome.errorCode = ErrorCode.INVALID_REQUEST
        else deletions.set(target, deleteBefore(target, offset, outcome))
        partitions.push(outcome)
      }
      topics.push({ name, partitions })
    }
    await waitAtMost(clock, request.timeoutMs, Promise.all(deletions.values()))
    return { topics }
  },
}
