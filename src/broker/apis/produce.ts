// Produce 3 to 13. Each partition takes one batch, and succeeds or fails by itself. The answer
// waits until the batches are durable: here with acks=1, and on every in-sync replica with acks=all.
// With acks=0 there is none, and a failure
// closes the connection, because nothing else would make the client look again.

import { isInternalTopic } from '../../controller/internal-topics.js'
import type { ResponseInput } from '../../protocol/api.js'
import { Produce } from '../../protocol/apis/produce.js'
import { ErrorCode, errorName, KafkaError } from '../../protocol/errors.js'
import type { RecordBatch } from '../../records/batch.js'
import { codecs } from '../../records/compression/index.js'
import type { Clock } from '../../runtime/clock.js'
import { waitAtMost } from '../../runtime/wait-at-most.js'
import { RecordsError, soleBatch } from '../batch-validation.js'
import type { Partition } from '../partition.js'
import { expectKafkaError, type ApiHandler } from './handler.js'

const Acks = { none: 0, leader: 1, all: -1 } as const
const VALID_ACKS: readonly number[] = Object.values(Acks)
const FIRST_WITH_STORAGE_ERROR = 4
const FIRST_WITH_ZSTD = 7
const FIRST_WITH_TOPIC_IDS = 13
/** How long a request may go on decompressing. It holds its share of the budget meanwhile. */
const MAX_CHECKING_MS = 5000
/** Kafka applies a request's time-out to replication only, so clients may send one that no sync meets. */
const MIN_TIMEOUT_MS = 5000

type TopicResponse = ResponseInput<typeof Produce>['responses'][number]

interface Outcome {
  readonly index: number
  errorCode: number
  errorMessage: string | null
  recordErrors?: RecordsError['recordErrors']
  baseOffset: number
  logAppendTimeMs: number
  logStartOffset: number
}

/** The appends of one request, and their outcomes. */
class Appends {
  /** The code of any one that has failed. */
  errorCode: number = ErrorCode.NONE
  readonly #version: number
  readonly #acks: number
  readonly #clock: Clock
  readonly #deadline: number
  readonly #unsettled = new Set<Outcome>()
  #onSettled = (): void => {}

  constructor(version: number, acks: number, clock: Clock) {
    this.#version = version
    this.#acks = acks
    this.#clock = clock
    this.#deadline = clock.monotonic() + MAX_CHECKING_MS
  }

  /** Starts one append. The outcome is final once `settled` has resolved. */
  start(index: number, target: Partition | number, records: Buffer | null): Outcome {
    const outcome = {
      index,
      errorCode: 0,
      errorMessage: null,
      baseOffset: -1,
      logAppendTimeMs: -1,
      logStartOffset: -1,
    }
    if (!VALID_ACKS.includes(this.#acks)) this.#fail(outcome, ErrorCode.INVALID_REQUIRED_ACKS)
    else if (typeof target === 'number') this.#fail(outcome, target)
    else this.#append(outcome, target, records)
    return outcome
  }

  /** Waits for the outcomes. What has none after `timeoutMs` may still be stored later. */
  async settled(timeoutMs: number): Promise<void> {
    if (this.#unsettled.size === 0) return
    const allSettled = new Promise<void>((resolve) => (this.#onSettled = resolve))
    await waitAtMost(this.#clock, Math.max(timeoutMs, MIN_TIMEOUT_MS), allSettled)
    for (const outcome of this.#unsettled) {
      this.#fail(
        outcome,
        ErrorCode.REQUEST_TIMED_OUT,
        'The batch was not confirmed in time, and may be stored.',
      )
    }
  }

  #append(outcome: Outcome, partition: Partition, records: Buffer | null): void {
    const settle = (error: KafkaError | undefined): void => {
      if (error !== undefined) this.#fail(outcome, error.errorCode, error.message)
      this.#unsettled.delete(outcome)
      if (this.#unsettled.size === 0) this.#onSettled()
    }
    this.#unsettled.add(outcome)
    outcome.logStartOffset = partition.log.startOffset
    try {
      const batch = soleBatch(records)
      this.#checkCompression(batch)
      outcome.baseOffset = partition.append(batch, this.#acks === Acks.all, settle)
      if (batch.hasLogAppendTime) outcome.logAppendTimeMs = batch.maxTimestamp
    } catch (error) {
      if (error instanceof RecordsError) outcome.recordErrors = error.recordErrors
      settle(expectKafkaError(error))
    }
  }

  #checkCompression({ compressionId }: RecordBatch): void {
    if (compressionId === codecs.zstd.id && this.#version < FIRST_WITH_ZSTD) {
      const message = `zstd needs Produce version ${FIRST_WITH_ZSTD} or later.`
      throw new KafkaError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, message)
    }
    if (compressionId !== 0 && this.#clock.monotonic() > this.#deadline) {
      const message = 'The batches before this one took too long to check. Send it again.'
      throw new KafkaError(ErrorCode.REQUEST_TIMED_OUT, message)
    }
  }

  #fail(outcome: Outcome, errorCode: number, errorMessage: string | null = null): void {
    const isTooNew =
      errorCode === ErrorCode.KAFKA_STORAGE_ERROR && this.#version < FIRST_WITH_STORAGE_ERROR
    outcome.errorCode = this.errorCode = isTooNew ? ErrorCode.NOT_LEADER_OR_FOLLOWER : errorCode
    outcome.errorMessage = errorMessage
    outcome.baseOffset = outcome.logAppendTimeMs = -1
  }
}

/** Serves Produce. */
export const produceHandler: ApiHandler<typeof Produce> = {
  api: Produce,
  // Older librdkafka compresses only for a broker that lists version 0.
  advertisedMinVersion: 0,
  isPipelined: true,

  async handle({ acks, timeoutMs, topicData }, { replicas, clock }, exchange) {
    const appends = new Appends(exchange.version, acks, clock)
    const responses: TopicResponse[] = []
    for (const { name, topicId, partitionData } of topicData) {
      const ref = exchange.version >= FIRST_WITH_TOPIC_IDS ? { id: topicId } : { name }
      const isInternal = isInternalTopic(replicas.topic(ref)?.info.name ?? name)
      const partitionResponses: Outcome[] = []
      for (const { index, records } of partitionData) {
        // A few compressed bytes can take long to check.
        const pause = exchange.yieldIfBusy()
        if (pause !== undefined) await pause
        const target = isInternal ? ErrorCode.INVALID_TOPIC_EXCEPTION : replicas.find(ref, index)
        partitionResponses.push(appends.start(index, target, records))
      }
      responses.push({ name, topicId, partitionResponses })
    }
    exchange.letNextStart()
    await appends.settled(timeoutMs)
    if (acks !== Acks.none) return { responses }
    if (appends.errorCode === ErrorCode.NONE) return undefined
    const { errorCode } = appends
    throw new KafkaError(errorCode, `A Produce with acks=0 failed with ${errorName(errorCode)}.`)
  },
}
