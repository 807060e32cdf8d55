import { constants } from 'node:buffer'
import { BATCH_HEADER_BYTES, type RecordBatch } from '../../records/batch.js'
import { BatchBuilder } from '../../records/batch-builder.js'
import type { Codec } from '../../records/compression/codec.js'
import { RecordCursor } from '../../records/record-cursor.js'
import { toOdradekError, type OdradekError } from '../../runtime/errors.js'
import type { BufferPool } from './buffer-pool.js'
import { BatchListeners } from './listeners.js'
import type { DetachedRecord, OutgoingRecord } from './record.js'

/** What the batches of one producer share. */
export interface BatchContext {
  readonly pool: BufferPool
  readonly codec: Codec | undefined
  readonly maxRequestSize: number
  /** A batch has become ready or has returned its buffer. */
  wake(): void
}

/** The records for one partition that travel together, from the first append to their outcome. */
export class ProducerBatch {
  /** Rises with each new batch. The parts of a split batch inherit it. */
  readonly serial: number
  readonly createdAt: number
  readonly listeners = new BatchListeners()
  /** Set once the batch is closed and compressed. */
  finished: RecordBatch | undefined
  /** Set if compression failed. */
  closeError: OdradekError | undefined
  /** The size before compression, once closed. */
  plainSize = 0
  /** Its place among the partition's numbered batches, or undefined while it has no sequence. */
  ordinal: number | undefined
  failedAttempts = 0
  lastError: OdradekError | undefined
  /** An attempt ended without proof that the broker did not store it. */
  mayBeStored = false
  /** The only reason for `mayBeStored` is that brokers did not know its topic. */
  hasOnlyLackedTopic = false
  /** A later batch was stored, so storing this one under a new number would break the order. */
  isOvertaken = false
  isInFlight = false
  isSettled = false
  readonly #context: BatchContext
  readonly #builder: BatchBuilder
  #maxSize: number
  /** The size that fits both `#maxSize` and the present buffer. */
  #room: number
  /** The outcome, the sockets and the compressor each hold the buffer until they are done. */
  #holds = 1

  constructor(context: BatchContext, buffer: Buffer, maxSize: number, serial: number, now: number) {
    this.#context = context
    this.#builder = new BatchBuilder(buffer)
    this.#maxSize = maxSize
    this.#room = Math.min(maxSize, buffer.length)
    this.serial = serial
    this.createdAt = now
  }

  get size(): number {
    return this.#builder.size
  }

  get recordCount(): number {
    return this.#builder.recordCount
  }

  get isOpen(): boolean {
    return this.plainSize === 0
  }

  /** Appends `record` if the batch, which must be open, has room or can grow. */
  tryAppend(record: OutgoingRecord): boolean {
    while (!this.#builder.tryAppend(record, this.#room)) if (!this.#tryGrow()) return false
    const { listener, slot, timestamp } = record
    if (listener !== undefined) this.listeners.add(listener, slot, this.recordCount - 1, timestamp)
    return true
  }

  /** Ends appending and compresses, on another thread if the batch is large. */
  close(): void {
    if (!this.isOpen) return
    this.plainSize = this.size
    const { codec } = this.#context
    if (codec === undefined) {
      this.finished = this.#builder.finish()
      return
    }
    const records = this.#builder.buffer.subarray(BATCH_HEADER_BYTES, this.size)
    try {
      if (records.length < codec.offThreadFromBytes)
        this.#finishWith(codec, codec.compress(records))
      else void this.#compressOffThread(codec, records)
    } catch (error) {
      this.closeError = toOdradekError(error, 'COMPRESSION_FAILED')
      this.#context.wake()
    }
  }

  /** Reads the records back, with their listeners. They do not refer to the buffer. */
  unpack(partition: number): DetachedRecord[] {
    // The header is outside what a compressor reads, so writing it now is safe.
    const cursor = new RecordCursor(
      (this.finished ?? this.#builder.finish()).copy(),
      constants.MAX_LENGTH,
    )
    const { listeners, slots, indexes } = this.listeners
    const records: DetachedRecord[] = []
    for (let next = 0; cursor.next();) {
      const observed = indexes[next] === records.length ? next++ : -1
      records.push({
        timestamp: cursor.timestamp,
        key: cursor.key(),
        value: cursor.value(),
        headers: cursor.encodedHeaders(),
        partition,
        listener: listeners[observed],
        slot: slots[observed] ?? 0,
      })
    }
    return records
  }

  /** Keeps the buffer out of the pool until a matching {@link release}. */
  hold(): void {
    this.#holds++
  }

  release(): void {
    if (--this.#holds > 0) return
    this.#context.pool.release(this.#builder.buffer)
    this.#context.wake()
  }

  /** Batches start small and double, so that many quiet partitions do not exhaust the pool. */
  #tryGrow(): boolean {
    if (this.#room === this.#maxSize) return false
    const { pool } = this.#context
    const smaller = this.#builder.buffer
    const larger = pool.tryAllocate(Math.min(smaller.length * 2, this.#maxSize))
    if (larger === undefined) return false
    this.#builder.moveTo(larger)
    this.#room = Math.min(this.#maxSize, larger.length)
    pool.release(smaller)
    return true
  }

  async #compressOffThread(codec: Codec, records: Buffer): Promise<void> {
    this.hold()
    try {
      this.#finishWith(codec, await codec.compressOffThread(records))
    } catch (error) {
      this.closeError = toOdradekError(error, 'COMPRESSION_FAILED')
    }
    this.release()
    this.#context.wake()
  }

  #finishWith(codec: Codec, compressed: Buffer): void {
    const limit = Math.min(this.#builder.buffer.length, this.#context.maxRequestSize)
    // Records that compression makes larger, and too large, are better sent as they are.
    this.finished =
      BATCH_HEADER_BYTES + compressed.length > limit
        ? this.#builder.finish()
        : this.#builder.finishCompressed(codec, compressed)
  }
}
