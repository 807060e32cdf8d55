// Reads batches from a segment's file without trusting what it holds.

import { borrow, hold, pooledCopy, release } from '../network/buffer-pool.js'
import { readInt64 } from '../protocol/reader.js'
import {
  BATCH_HEADER_BYTES,
  CURRENT_MAGIC,
  declaredBatchSize,
  RecordBatch,
} from '../records/batch.js'
import { readFully } from './file-access.js'
import type { File } from './file-system.js'
import type { BatchStart } from './sparse-index.js'

/** A batch starts with its offset. */
const OFFSET_BYTES = 8
const NO_BYTES = Buffer.alloc(0)

/**
 * Steps through the batches of a file, reading a stretch at a time. A batch that it gives is valid
 * until the next read, or until the reader is disposed of.
 */
export class SegmentReader implements Disposable {
  /** The offset at which the next batch starts, unless there is a gap. */
  offset: number
  /** Where in the file the next batch starts. */
  position: number
  readonly #file: File
  readonly #endPosition: number
  readonly #gapsEndOffset: number | undefined
  #buffer: Buffer = NO_BYTES
  #bufferPosition = 0

  /**
   * @param gapsEndOffset Where the segment ends, if its offsets may have gaps. Infinity for a tail
   * that may be torn, where what follows a batch says nothing about it.
   */
  constructor(file: File, start: BatchStart, endPosition: number, gapsEndOffset?: number) {
    this.#file = file
    this.offset = start.offset
    this.position = start.position
    this.#endPosition = endPosition
    this.#gapsEndOffset = gapsEndOffset
  }

  get isAtEnd(): boolean {
    return this.position === this.#endPosition
  }

  /** Reads `wantedBytes` from the next batch on, or as many as there are. */
  async readAhead(wantedBytes: number): Promise<void> {
    const byteLength = Math.min(wantedBytes + OFFSET_BYTES, this.#endPosition - this.position)
    this[Symbol.dispose]()
    this.#buffer = await readFully(this.#file, this.position, borrow(byteLength))
    this.#bufferPosition = this.position
  }

  /** The next batch, if all of it has been read and its header fits. Its checksum is unchecked. */
  peek(): RecordBatch | undefined {
    const start = this.position - this.#bufferPosition
    if (this.#buffer.length - start < BATCH_HEADER_BYTES) return undefined
    const size = declaredBatchSize(this.#buffer, start)
    if (size < BATCH_HEADER_BYTES || start + size > this.#buffer.length) return undefined
    const batch = new RecordBatch(this.#buffer.subarray(start, start + size))
    if (!this.#isExpected(batch)) return undefined
    return batch.baseOffset === this.offset || this.#endsBeforeNext(batch) ? batch : undefined
  }

  /** Moves past the batch that `peek` returned. */
  advance(batch: RecordBatch): void {
    this.offset = batch.nextOffset
    this.position += batch.bytes.length
  }

  /** Moves past the batches already read while `test` passes. Returns the one that fails it. */
  skipBuffered(test: (batch: RecordBatch) => boolean): RecordBatch | undefined {
    for (let batch = this.peek(); batch !== undefined; batch = this.peek()) {
      if (!test(batch)) return batch
      this.advance(batch)
    }
    return undefined
  }

  /**
   * Like `skipBuffered`, but reads on, `readBytes` at a time. Returns undefined at the end, and
   * where the bytes do not make sense.
   */
  async skipWhile(
    readBytes: number,
    test: (batch: RecordBatch) => boolean,
  ): Promise<RecordBatch | undefined> {
    while (await this.#readWholeBatch(readBytes)) {
      const batch = this.skipBuffered(test)
      if (batch !== undefined) return batch
    }
    return undefined
  }

  /** The bytes from `start` up to the next batch, all from the latest read, with a hold on them. */
  bytesSince(start: number): Buffer {
    const buffer = this.#buffer
    const bytes = buffer.subarray(
      start - this.#bufferPosition,
      this.position - this.#bufferPosition,
    )
    // A view keeps all that was read alive, and one fetch holds a result for each partition.
    if (2 * bytes.length < buffer.length) return pooledCopy([bytes])
    hold(bytes)
    return bytes
  }

  [Symbol.dispose](): void {
    release(this.#buffer)
    this.#buffer = NO_BYTES
  }

  /** The checksum covers neither the offset nor the format. */
  #isExpected(header: RecordBatch): boolean {
    if (header.magic !== CURRENT_MAGIC) return false
    if (this.#gapsEndOffset === undefined) return header.baseOffset === this.offset
    return header.baseOffset >= this.offset && header.nextOffset <= this.#gapsEndOffset
  }

  /** An offset that damage has raised looks like a gap, and would make readers skip records. */
  #endsBeforeNext(batch: RecordBatch): boolean {
    const end = this.position + batch.bytes.length
    if (end === this.#endPosition || this.#gapsEndOffset === Infinity) return true
    const next = end - this.#bufferPosition
    if (next + OFFSET_BYTES > this.#buffer.length) return false
    return batch.nextOffset <= readInt64(this.#buffer, next)
  }

  /** Reads `wantedBytes`, or more if the next batch needs it. Returns whether there is one. */
  async #readWholeBatch(wantedBytes: number): Promise<boolean> {
    await this.readAhead(Math.max(wantedBytes, BATCH_HEADER_BYTES))
    if (this.#buffer.length < BATCH_HEADER_BYTES) return false
    const header = new RecordBatch(this.#buffer)
    if (!this.#isExpected(header) || this.position + header.size > this.#endPosition) return false
    if (header.size > Math.max(wantedBytes, BATCH_HEADER_BYTES)) await this.readAhead(header.size)
    return this.peek() !== undefined
  }
}
