import type { Response } from '../../protocol/api.js'
import type { Produce } from '../../protocol/apis/produce.js'
import { ErrorCode, errorName, isStaleMetadata, KafkaError } from '../../protocol/errors.js'
import { OdradekError } from '../../runtime/errors.js'
import type { Cluster } from '../cluster/cluster.js'
import type { DeliveryReporter } from './delivery-reporter.js'
import { DeliveryError } from './errors.js'
import type { ProducerSensors } from './metrics.js'
import type { ProducerConfig } from './options.js'
import type { PartitionQueue } from './partition-queue.js'
import type { ProducerBatch } from './producer-batch.js'
import type { ProducerIds } from './producer-ids.js'
import type { RecordAccumulator } from './record-accumulator.js'

type PartitionResponse = Response<typeof Produce>['responses'][number]['partitionResponses'][number]

/** The broker's state for this producer does not lead up to the batch's sequence. */
const sequenceErrors = new Set<number>([
  ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
  ErrorCode.UNKNOWN_PRODUCER_ID,
  ErrorCode.INVALID_PRODUCER_EPOCH,
])

const sizeErrors = new Set<number>([ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE])

/** Errors that brokers give only before appending. Even NOT_LEADER_OR_FOLLOWER can come after. */
const refusals = new Set<number>([
  ...sequenceErrors,
  ...sizeErrors,
  ErrorCode.CORRUPT_MESSAGE,
  ErrorCode.INVALID_RECORD,
  ErrorCode.INVALID_TIMESTAMP,
  ErrorCode.INVALID_TOPIC_EXCEPTION,
  ErrorCode.INVALID_REQUIRED_ACKS,
  ErrorCode.NOT_ENOUGH_REPLICAS,
  ErrorCode.TOPIC_AUTHORIZATION_FAILED,
  ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
  ErrorCode.UNSUPPORTED_COMPRESSION_TYPE,
  ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT,
  ErrorCode.UNSUPPORTED_VERSION,
  ErrorCode.UNKNOWN_TOPIC_ID,
])

/** The parts of a producer that {@link BatchOutcomes} works with. */
export interface OutcomeParts {
  readonly config: ProducerConfig
  readonly cluster: Cluster
  readonly accumulator: RecordAccumulator
  readonly reporter: DeliveryReporter
  readonly producerIds: ProducerIds
  readonly sensors: ProducerSensors
}

/** Decides what follows each attempt to send a batch: settle it, retry it, split it or renumber it. */
export class BatchOutcomes {
  readonly #parts: OutcomeParts

  constructor(parts: OutcomeParts) {
    this.#parts = parts
  }

  onStored(queue: PartitionQueue, batch: ProducerBatch, now: number, offset = -1, time = -1): void {
    queue.noteStored(batch, now)
    if (batch.isSettled) return
    this.#parts.sensors.recordsStored.record(batch.recordCount, now)
    this.#parts.accumulator.complete(queue, batch, offset, time)
  }

  onAnswer(
    queue: PartitionQueue,
    batch: ProducerBatch,
    answer: PartitionResponse,
    now: number,
  ): void {
    const { errorCode, errorMessage, recordErrors } = answer
    if (errorCode === ErrorCode.NONE || errorCode === ErrorCode.DUPLICATE_SEQUENCE_NUMBER) {
      this.onStored(queue, batch, now, answer.baseOffset, answer.logAppendTimeMs)
      return
    }
    queue.noteNotStored(batch)
    if (isStaleMetadata(errorCode)) this.#parts.cluster.refresh()
    if (batch.isSettled) return
    if (!refusals.has(errorCode)) noteDoubt(batch, errorCode)
    if (errorCode === ErrorCode.UNKNOWN_PRODUCER_ID && answer.logStartOffset === 0) {
      // The topic was gone, and is back with a whole log that has nothing of ours: it is a new one.
      for (const each of queue.batches)
        if (each.hasOnlyLackedTopic && !each.isInFlight) each.mayBeStored = false
    }
    const error = refusedBy(queue, errorCode, errorMessage)
    const canRegroup = !batch.mayBeStored && batch.recordCount > 1
    if (sequenceErrors.has(errorCode) && batch.ordinal !== undefined) {
      this.#onSequenceError(queue, batch, error, now)
    } else if (sizeErrors.has(errorCode) && canRegroup) {
      this.#split(queue, batch)
    } else if (!(canRegroup && this.#tryDropCulprits(queue, batch, errorCode, recordErrors))) {
      this.#retryOrFail(queue, batch, error, error.retriable, now)
    }
  }

  /** The request got no answer. */
  onLost(queue: PartitionQueue, batch: ProducerBatch, error: OdradekError, now: number): void {
    queue.noteNotStored(batch)
    if (batch.isSettled) return
    noteDoubt(batch, ErrorCode.NETWORK_EXCEPTION)
    this.#retryOrFail(queue, batch, error, error.retriable, now)
  }

  /**
   * Starts the sequence of an idle queue again in a new epoch. A batch that may be stored is first
   * retried under its old number, because under a new one the broker could not tell it is a retry.
   */
  mendSequence(queue: PartitionQueue): void {
    if (queue.batches.at(0)?.mayBeStored) return
    for (const batch of queue.batches) {
      if (!batch.mayBeStored && !batch.isOvertaken) continue
      const message = `Records for ${queue.name} cannot be sent again in order, after an earlier failure.`
      const cause = new OdradekError('SEQUENCE_LOST', message, { cause: batch.lastError })
      this.#parts.accumulator.fail(queue, batch, cause)
    }
    this.#parts.producerIds.retire(queue.identity)
    queue.restartSequence()
  }

  #onSequenceError(
    queue: PartitionQueue,
    batch: ProducerBatch,
    error: KafkaError,
    now: number,
  ): void {
    // An earlier batch that is not stored yet explains the error, and its fate decides.
    if (batch !== queue.batches.at(0)) return
    const gapWasKnown = queue.hasSequenceGap
    queue.hasSequenceGap = true
    if (batch.mayBeStored) this.#parts.accumulator.fail(queue, batch, error)
    else if (!gapWasKnown) this.#retryOrFail(queue, batch, error, true, now)
  }

  #split(queue: PartitionQueue, batch: ProducerBatch): void {
    const records = batch.unpack(queue.partition)
    const firstHalf = records.splice(0, records.length >> 1)
    // Later batches start smaller, so that not every one of them is refused too.
    queue.topic.batchSize = Math.min(queue.topic.batchSize, batch.plainSize >> 1)
    this.#parts.sensors.batchesSplit++
    this.#parts.accumulator.regroup(queue, batch, [firstHalf, records])
  }

  /** Fails the records that the broker named (KIP-467), and sends their neighbours again. */
  #tryDropCulprits(
    queue: PartitionQueue,
    batch: ProducerBatch,
    errorCode: number,
    recordErrors: PartitionResponse['recordErrors'],
  ): boolean {
    const culprits = new Set(recordErrors.map(({ batchIndex }) => batchIndex))
    const records = culprits.size === 0 ? [] : batch.unpack(queue.partition)
    const refused = records.filter((_, index) => culprits.has(index))
    if (refused.length === 0) return false
    const { accumulator, reporter } = this.#parts
    accumulator.regroup(queue, batch, [records.filter((_, index) => !culprits.has(index))])
    const cause = refusedBy(queue, errorCode, recordErrors[0]?.batchIndexErrorMessage ?? null)
    reporter.failed(queue.topic.name, refused, new DeliveryError(cause, 'absent'))
    return true
  }

  #retryOrFail(
    queue: PartitionQueue,
    batch: ProducerBatch,
    error: OdradekError,
    isRetriable: boolean,
    now: number,
  ): void {
    const { config, cluster, sensors, accumulator } = this.#parts
    batch.lastError = error
    if (!isRetriable || ++batch.failedAttempts > config.retries) {
      accumulator.fail(queue, batch, error)
      return
    }
    sensors.recordsRetried += batch.recordCount
    queue.retryAt = Math.max(
      queue.retryAt,
      now + cluster.retryBackoff.delayMs(batch.failedAttempts),
    )
    config.logger.debug({ partition: queue.name, err: error }, 'sending a batch again')
  }
}

/** An attempt has ended in a way that does not rule out an append. */
function noteDoubt(batch: ProducerBatch, errorCode: number): void {
  const hadOtherDoubt = batch.mayBeStored && !batch.hasOnlyLackedTopic
  batch.hasOnlyLackedTopic = errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION && !hadOtherDoubt
  batch.mayBeStored = true
}

function refusedBy(queue: PartitionQueue, errorCode: number, detail: string | null): KafkaError {
  const summary = `The broker refused records for ${queue.name}: ${errorName(errorCode)}.`
  return new KafkaError(errorCode, detail ? `${summary} ${detail}` : summary)
}
