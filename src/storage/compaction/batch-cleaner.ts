import { BatchRewriter, emptied } from '../../records/batch-rewriter.js'
import type { RecordBatch } from '../../records/batch.js'
import { decompressLargePayload } from '../../records/compression/index.js'
import { MAX_DECOMPRESSED_BYTES, RecordCursor } from '../../records/record-cursor.js'
import type { KeyMap } from './key-map.js'
import type { Pacer } from './pacer.js'

/** A delete horizon makes records longer than they were when they were accepted. */
const MAX_RECORDS_BYTES = 2 * MAX_DECOMPRESSED_BYTES

/** What one pass over a log goes by. */
export interface CleaningRules {
  /** The keys of the dirty records below `mappedOffset`. */
  readonly keys: KeyMap
  /** Records from here on are left for a later pass. */
  readonly mappedOffset: number
  /** Records below this have been deleted. */
  readonly startOffset: number
  readonly deleteRetentionMs: number
  now(): number
  /** Whether a batch's header must stay even when none of its records does. */
  needsHeader(batch: RecordBatch): boolean
}

/** The records of a batch that stay. */
interface Survivors {
  /** 1 for each that does, in the batch's order. */
  readonly flags: Uint8Array
  count: number
  minTimestamp: number
  maxTimestamp: number
  hasTombstone: boolean
}

/**
 * Whether a batch is neither cleaned nor supersedes anything. To do either with a transaction's
 * batches takes its outcome, so this is where a log that knows outcomes would be asked.
 */
function isOpaque(batch: RecordBatch): boolean {
  return batch.isTransactional || batch.isControl
}

function recordsOf(batch: RecordBatch): Buffer | Promise<Buffer> {
  return decompressLargePayload(batch.compressionId, batch.payload, MAX_RECORDS_BYTES)
}

/** Puts a batch's keys from `fromOffset` on in `keys`. Returns the first offset that did not fit. */
export async function mapKeys(
  batch: RecordBatch,
  fromOffset: number,
  keys: KeyMap,
  pacer: Pacer,
): Promise<number | undefined> {
  if (isOpaque(batch)) return undefined
  for (const cursor = new RecordCursor(batch, await recordsOf(batch)); cursor.next();) {
    const { offset, hasKey } = cursor
    if (hasKey && offset >= fromOffset && !keys.put(cursor.key()!, offset)) return offset
    if (pacer.isDueAfterRecord(cursor.byteLength)) await pacer.pause()
  }
  return undefined
}

/** What becomes of a batch: itself, a batch with the same offsets, or nothing. */
export async function cleanBatch(
  batch: RecordBatch,
  rules: CleaningRules,
  pacer: Pacer,
): Promise<RecordBatch | undefined> {
  if (isOpaque(batch) || batch.baseOffset >= rules.mappedOffset) return batch
  const records = await recordsOf(batch)
  const survivors = await select(batch, records, rules, pacer)
  if (survivors.count === 0) {
    if (!rules.needsHeader(batch)) return undefined
    return batch.recordCount === 0 ? batch : emptied(batch)
  }
  const horizonMs = horizonFor(batch, survivors, rules)
  if (survivors.count === batch.recordCount && horizonMs === batch.deleteHorizonMs) return batch

  const rewriter = new BatchRewriter(batch, records.length, survivors, horizonMs)
  const cursor = new RecordCursor(batch, records)
  for (let index = 0; cursor.next(); index++) {
    if (survivors.flags[index] === 1) rewriter.add(cursor)
    if (pacer.isDueAfterRecord(cursor.byteLength)) await pacer.pause()
  }
  return rewriter.finish()
}

async function select(
  batch: RecordBatch,
  records: Buffer,
  rules: CleaningRules,
  pacer: Pacer,
): Promise<Survivors> {
  const keepsTombstones = (batch.deleteHorizonMs ?? Infinity) > rules.now()
  const survivors: Survivors = {
    flags: new Uint8Array(batch.recordCount),
    count: 0,
    minTimestamp: Infinity,
    maxTimestamp: -Infinity,
    hasTombstone: false,
  }
  const cursor = new RecordCursor(batch, records)
  for (let index = 0; cursor.next(); index++) {
    if (survives(cursor, rules, keepsTombstones)) {
      survivors.flags[index] = 1
      survivors.count++
      survivors.minTimestamp = Math.min(survivors.minTimestamp, cursor.timestamp)
      survivors.maxTimestamp = Math.max(survivors.maxTimestamp, cursor.timestamp)
      survivors.hasTombstone ||= !cursor.hasValue
    }
    if (pacer.isDueAfterRecord(cursor.byteLength)) await pacer.pause()
  }
  return survivors
}

function survives(record: RecordCursor, rules: CleaningRules, keepsTombstones: boolean): boolean {
  const { offset } = record
  if (offset >= rules.mappedOffset) return true
  // As in Kafka, a record without a key, from before the topic was compacted, is dropped.
  if (offset < rules.startOffset || !record.hasKey) return false
  return (record.hasValue || keepsTombstones) && !rules.keys.hasLater(record.key()!, offset)
}

/** When a batch's tombstones may go (KIP-534). */
function horizonFor(
  batch: RecordBatch,
  { hasTombstone, minTimestamp }: Survivors,
  rules: CleaningRules,
): number | undefined {
  if (!hasTombstone) return undefined
  // A horizon vouches that the values which its tombstones delete are gone.
  if (batch.deleteHorizonMs !== undefined || batch.nextOffset > rules.mappedOffset) {
    return batch.deleteHorizonMs
  }
  const horizonMs = rules.now() + rules.deleteRetentionMs
  // Timestamps are stored as distances from it, and must stay exact.
  return [horizonMs, horizonMs - minTimestamp].every(Number.isSafeInteger) ? horizonMs : undefined
}
