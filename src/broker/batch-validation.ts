import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { Attribute, BATCH_HEADER_BYTES, CURRENT_MAGIC, RecordBatch } from '../records/batch.js'
import { corruptBatch, invalidRecord } from '../records/errors.js'
import { RecordCursor } from '../records/record-cursor.js'
import { formatBytes } from '../runtime/byte-size.js'
import type { TopicSettings } from './settings/topic-settings.js'

/** Every record format has its version at this position. */
const MAGIC_POSITION = 16
const NO_TIMESTAMP = -1
const NO_KEY = 'The record has no key, which a compacted topic needs.'
/** The answer must stay small. A client that sends the rest again learns of the next ones. */
const MAX_RECORD_ERRORS = 1000

/** A batch that is refused for some of its records, so that its client can resend the rest (KIP-467). */
export class RecordsError extends KafkaError {
  readonly recordErrors: { batchIndex: number; batchIndexErrorMessage: string }[] = []
}

/** The one batch that a Produce request must hold for a partition. Its content is unchecked. */
export function soleBatch(records: Buffer | null): RecordBatch {
  if (records === null || records.length === 0) throw invalidRecord('There is no batch to append.')
  const batch = new RecordBatch(records)
  if (records.length > MAGIC_POSITION && batch.magic !== CURRENT_MAGIC) {
    throw invalidRecord(`A batch has record format ${batch.magic}; only 2 is supported.`)
  }
  const size = records.length < BATCH_HEADER_BYTES ? 0 : batch.size
  if (size < BATCH_HEADER_BYTES || size > records.length) {
    throw corruptBatch(`The ${records.length} bytes given are not a whole batch.`)
  }
  if (size < records.length) throw invalidRecord('A request may hold one batch per partition.')
  return batch
}

/** Checks a producer's batch against its records and its topic, and sets its highest timestamp. */
export function validateBatch(batch: RecordBatch, settings: TopicSettings, now: number): void {
  const maxBytes = settings['max.message.bytes']
  if (batch.size > maxBytes) {
    throw new KafkaError(
      ErrorCode.MESSAGE_TOO_LARGE,
      `A batch is ${formatBytes(batch.size)}, above max.message.bytes (${formatBytes(maxBytes)}). ` +
        'Raise it for the topic, or send less.',
    )
  }
  if (!batch.hasValidChecksum()) throw corruptBatch("A batch's checksum does not match.")
  checkHeader(batch)
  batch.baseOffset = 0
  const maxTimestamp = checkRecords(batch, settings, now)
  if (settings['message.timestamp.type'] === 'LogAppendTime') {
    batch.stampAppendTime(now)
    return
  }
  // The time index rests on this field, and some clients leave it unset.
  if (batch.maxTimestamp !== maxTimestamp) {
    batch.maxTimestamp = maxTimestamp
    batch.updateChecksum()
  }
}

function checkHeader(batch: RecordBatch): void {
  const { recordCount, lastOffsetDelta } = batch
  if (batch.attributes & (Attribute.control | Attribute.deleteHorizon)) {
    throw invalidRecord('Only a broker may write control batches and delete horizons.')
  }
  if (batch.hasLogAppendTime) {
    throw new KafkaError(ErrorCode.INVALID_TIMESTAMP, 'Only a broker may set log-append time.')
  }
  if (batch.isTransactional) {
    throw new KafkaError(ErrorCode.INVALID_TXN_STATE, 'This broker does not support transactions.')
  }
  if (recordCount < 1 || lastOffsetDelta !== recordCount - 1) {
    throw invalidRecord(
      `A batch declares ${recordCount} records and a last offset delta of ${lastOffsetDelta}.`,
    )
  }
  if ((batch.baseSequence < 0 || batch.producerEpoch < 0) && batch.producerId >= 0n) {
    throw invalidRecord('A batch has a producer id, but no epoch or no sequence number.')
  }
}

/** Returns the highest timestamp. */
function checkRecords(batch: RecordBatch, settings: TopicSettings, now: number): number {
  const needsKeys = settings['cleanup.policy'].includes('compact')
  const keepsTimes = settings['message.timestamp.type'] === 'CreateTime'
  const earliest = keepsTimes ? now - settings['message.timestamp.before.max.ms'] : -Infinity
  const latest = keepsTimes ? now + settings['message.timestamp.after.max.ms'] : Infinity
  const cursor = new RecordCursor(batch)
  let minTimestamp = batch.baseTimestamp
  let maxTimestamp = -Infinity
  let refusal: RecordsError | undefined
  for (let index = 0; cursor.next(); index++) {
    const { offset, timestamp } = cursor
    if (offset !== index) throw invalidRecord(`Record ${index} has the offset delta ${offset}.`)
    if (needsKeys && !cursor.hasKey) {
      refusal = withRecord(refusal, index, ErrorCode.INVALID_RECORD, NO_KEY)
    } else if (timestamp > latest || (timestamp < earliest && timestamp !== NO_TIMESTAMP)) {
      refusal = withRecord(
        refusal,
        index,
        ErrorCode.INVALID_TIMESTAMP,
        tooFar(timestamp, settings, now),
      )
    }
    if (refusal?.recordErrors.length === MAX_RECORD_ERRORS) break
    if (timestamp > maxTimestamp) maxTimestamp = timestamp
    if (timestamp < minTimestamp) minTimestamp = timestamp
  }
  if (refusal !== undefined) throw refusal
  if (![minTimestamp, maxTimestamp, batch.baseTimestamp].every(Number.isSafeInteger)) {
    throw new KafkaError(ErrorCode.INVALID_TIMESTAMP, 'A timestamp is beyond 2^53 milliseconds.')
  }
  return maxTimestamp
}

function withRecord(
  earlier: RecordsError | undefined,
  batchIndex: number,
  errorCode: number,
  message: string,
): RecordsError {
  const refusal = earlier ?? new RecordsError(errorCode, message)
  refusal.recordErrors.push({ batchIndex, batchIndexErrorMessage: message })
  return refusal
}

function tooFar(timestamp: number, settings: TopicSettings, now: number): string {
  const side = timestamp < now ? 'before' : 'after'
  const key = `message.timestamp.${side}.max.ms` as const
  return (
    `The timestamp ${timestamp} is more than ${key} (${settings[key]}) ${side} the broker's ` +
    `time, ${now}. Check the producer's clock, or raise the topic's limit.`
  )
}
