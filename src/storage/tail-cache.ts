// Keeps the newest batches in memory for readers at the end of a log, who would otherwise make a
// trip to the thread pool for each partition of each fetch.

import { hold, pooledCopy, release } from '../network/buffer-pool.js'
import type { RecordBatch } from '../records/batch.js'
import { MIB } from '../runtime/byte-size.js'
import { Queue } from '../runtime/queue.js'
import type { ReadLimits, ReadResult } from './segment.js'
import { countLeading } from './sparse-index.js'

/** Over all logs together. */
const MAX_BYTES = 8 * MIB
/** About what a batch takes in memory beside its bytes, so that tiny ones count too. */
const BATCH_OVERHEAD_BYTES = 512

/** The batches that all logs keep, within one bound. The oldest go first. */
export class TailCache {
  readonly #kept = new Queue<{ readonly batch: RecordBatch; readonly from: Queue<RecordBatch> }>()
  /** A batch keeps its whole request alive, so that is what counts. */
  readonly #batchCounts = new Map<ArrayBufferLike, number>()
  #usedBytes = 0

  /** Adds `batch` to the end of `batches`, and takes it off the front again when its turn comes. */
  keep(batch: RecordBatch, batches: Queue<RecordBatch>): void {
    hold(batch.bytes)
    batches.push(batch)
    this.#kept.push({ batch, from: batches })
    this.#count(batch, 1)
    while (this.#usedBytes > MAX_BYTES) {
      const oldest = this.#kept.shift()!
      oldest.from.shift()
      this.#count(oldest.batch, -1)
      release(oldest.batch.bytes)
    }
  }

  #count({ bytes: { buffer } }: RecordBatch, change: 1 | -1): void {
    const before = this.#batchCounts.get(buffer) ?? 0
    const after = before + change
    if (after === 0) this.#batchCounts.delete(buffer)
    else this.#batchCounts.set(buffer, after)
    const memoryBytes = before === 0 || after === 0 ? buffer.byteLength : 0
    this.#usedBytes += change * (BATCH_OVERHEAD_BYTES + memoryBytes)
  }
}

/** One log's part of the cache: an unbroken run of written batches. */
export class LogTail {
  readonly #cache: TailCache
  #batches = new Queue<RecordBatch>()
  /** How much more is kept without a sign of a reader. */
  #wantedBytes = 0

  constructor(cache: TailCache) {
    this.#cache = cache
  }

  /** A reader has reached the end, and will ask for what comes next. */
  follow(): void {
    this.#wantedBytes = MAX_BYTES
  }

  /** Forgets what it has, because the log has been cut. */
  clear(): void {
    this.#batches = new Queue()
  }

  add(batch: RecordBatch): void {
    const last = this.#batches.length > 0 ? this.#batches.at(this.#batches.length - 1) : undefined
    if (last !== undefined && last.nextOffset !== batch.baseOffset) this.clear()
    if (this.#wantedBytes <= 0) return
    this.#wantedBytes -= batch.bytes.length
    this.#cache.keep(batch, this.#batches)
  }

  /** Whole batches from the one that holds `offset`, or undefined if it has none to give. */
  read(offset: number, { endOffset, maxBytes }: ReadLimits): ReadResult | undefined {
    const batches = this.#batches
    if (offset < (batches.at(0)?.baseOffset ?? Infinity)) return undefined
    const parts: Buffer[] = []
    let roomBytes = maxBytes
    let nextOffset = offset
    const first = countLeading(batches.length, (index) => batches.at(index)!.nextOffset <= offset)
    for (let index = first; index < batches.length; index++) {
      const batch = batches.at(index)!
      roomBytes -= batch.bytes.length
      if (roomBytes < 0 || batch.nextOffset > endOffset) break
      parts.push(batch.bytes)
      nextOffset = batch.nextOffset
    }
    // A copy, so that a slow reader does not keep whole Produce requests in memory.
    return parts.length === 0 ? undefined : { bytes: pooledCopy(parts), nextOffset }
  }
}
