import { dirname } from 'node:path'
import type { RecordBatch } from '../records/batch.js'
import { crc32c } from '../records/crc32c.js'
import { MIB } from '../runtime/byte-size.js'
import { DamageError, isShortage } from './errors.js'
import { writeFully } from './file-access.js'
import type { File } from './file-system.js'
import type { LogContext } from './log-context.js'
import { SegmentFiles } from './segment-files.js'
import type { SegmentName } from './segment-names.js'
import { SegmentReader } from './segment-reader.js'
import { SegmentTimes } from './segment-times.js'
import { INDEX_INTERVAL_BYTES, SparseIndex, type BatchStart } from './sparse-index.js'

const SCAN_BYTES = MIB
/** Where a batch says what format it has. Without that byte, it is no batch. */
const MAGIC_POSITION = 16
const NO_BYTES = Buffer.alloc(0)

/** What to do about a segment that is damaged or missing. */
export const SEGMENT_REMEDY =
  "Restore it from a copy, or move the partition's directory away to give up its records."

/** What a checkpoint remembers of a segment, so that a restart need not read it. */
export type SegmentSummary = readonly [
  baseOffset: number,
  generation: number,
  nextOffset: number,
  size: number,
  indexBytes: number,
  indexChecksum: number,
  ...times: (number | null)[],
]

/** How much a read may return. */
export interface ReadLimits {
  /** No batch that reaches this offset is returned. */
  readonly endOffset: number
  readonly maxBytes: number
  /** Returns the first batch even if it is above `maxBytes`, so that a reader always advances. */
  readonly atLeastOneBatch: boolean
}

/** What a read returns. */
export interface ReadResult {
  /** They come with a hold, which a caller that reads much should `release`. */
  readonly bytes: Buffer
  /** Where the next read should start. It passes gaps, so it may advance without any bytes. */
  readonly nextOffset: number
}

/** A read that returns nothing, and after which the next starts at `offset`. */
export function emptyRead(offset: number): ReadResult {
  return { bytes: NO_BYTES, nextOffset: offset }
}

/** One `.log` file, byte for byte as Kafka writes it, and its index. */
export class Segment {
  readonly name: SegmentName
  readonly baseOffset: number
  readonly files: SegmentFiles
  readonly times: SegmentTimes
  /** Where its successor starts. */
  nextOffset: number
  /** The bytes of whole, written batches. The file is longer while a write is under way. */
  size: number
  /** No write begins on a segment that is `closing`, and none is under way on a `sealed` one. */
  state: 'open' | 'closing' | 'sealed'
  readonly #context: LogContext
  /** The segment's size when its index was last stored, and what was stored. */
  #saved: { readonly size: number; readonly indexBytes: number; readonly indexChecksum: number }
  #index: SparseIndex | undefined
  #loadingIndex: Promise<SparseIndex> | undefined
  /** Most reads start where the one before ended, and so need no search. */
  #lastReadEnd: BatchStart

  /** Without `summary`, the segment counts as empty. */
  constructor(context: LogContext, directory: string, name: SegmentName, summary?: SegmentSummary) {
    const { baseOffset } = name
    const [, , nextOffset = baseOffset, size = 0, indexBytes = 0, indexChecksum = 0, ...times] =
      summary ?? []
    this.#context = context
    this.name = name
    this.baseOffset = baseOffset
    this.files = new SegmentFiles(context, directory, name)
    this.times = new SegmentTimes(times)
    this.nextOffset = nextOffset
    this.size = size
    this.state = name.generation === 0 ? 'open' : 'sealed'
    this.#saved = { size, indexBytes, indexChecksum }
    this.#lastReadEnd = { offset: baseOffset, position: 0 }
    if (indexBytes === 0) this.#index = new SparseIndex(baseOffset)
  }

  get path(): string {
    return this.files.path
  }

  /** The segment as it is now, or undefined if that takes `summarize`. */
  get summary(): SegmentSummary | undefined {
    const { size, indexBytes, indexChecksum } = this.#saved
    return size === this.size ? this.#describe(indexBytes, indexChecksum) : undefined
  }

  /** Writes batches after the last. They become part of the segment through `extend`. */
  write(chunks: readonly Uint8Array[]): Promise<void> {
    return this.files.use((file) => writeFully(file, chunks, this.size))
  }

  /**
   * Like `write`, for batches whose offsets jump. No checksum covers an offset, so a torn one could
   * pass for a jump. They therefore count only from a last write of one byte, which cannot tear.
   */
  writeWithGaps([first, ...rest]: readonly Uint8Array[]): Promise<void> {
    const magic = first!.subarray(MAGIC_POSITION, MAGIC_POSITION + 1)
    const blanked = [first!.subarray(0, MAGIC_POSITION), Buffer.alloc(1)]
    return this.files.use(async (file) => {
      await writeFully(file, [...blanked, first!.subarray(MAGIC_POSITION + 1), ...rest], this.size)
      if (!this.#context.syncWrites) await file.sync()
      await writeFully(file, [magic], this.size + MAGIC_POSITION)
    })
  }

  /** Takes in the batch that follows the last one in the file. The index must be loaded. */
  extend(batch: RecordBatch, nowMs: number): void {
    this.#index!.note(this.nextOffset, this.size, this.times.maxTimestamp)
    this.nextOffset = batch.nextOffset
    this.size += batch.bytes.length
    this.times.note(batch, nowMs)
  }

  /** The compacted segment `name`, with the batches that this one has taken in. */
  renamed(name: SegmentName & { endOffset: number }): Segment {
    const segment = new Segment(this.#context, dirname(this.path), name, this.#describe(0, 0))
    segment.nextOffset = name.endOffset
    segment.#saved = this.#saved
    segment.#index = this.#index
    return segment
  }

  /** The open segment that this would be without the batches that reach past `offset`. */
  prefix(offset: number): Promise<Segment> {
    const { baseOffset, times } = this
    const name = { baseOffset, generation: 0, hasGaps: this.#gapsEndOffset !== undefined }
    const kept = new Segment(this.#context, dirname(this.path), name)
    if (offset === baseOffset) return Promise.resolve(kept)
    return this.files.use(async (file) => {
      const index = await this.#loadIndex(file)
      // The index knows the timestamps before an entry, but not the delete horizons.
      const start = index.startForOffset(times.deleteHorizonMs === Infinity ? offset : -1)
      kept.#index = index.before(start.position)
      kept.nextOffset = start.offset
      kept.size = start.position
      if (start.position > 0) {
        kept.times.maxTimestamp = index.maxTimestampBefore(start.position)
        kept.times.maxLiveTimestamp = kept.times.maxTimestamp
      }
      const reader = this.#readerAt(file, start, this.size)
      const stop = await reader.skipWhile(2 * INDEX_INTERVAL_BYTES, (batch) => {
        if (batch.nextOffset > offset || !batch.hasValidChecksum()) return false
        kept.extend(batch, this.#context.clock.now())
        return true
      })
      if (kept.nextOffset < offset && !reader.isAtEnd && !stop?.hasValidChecksum()) {
        throw this.damagedAt(reader.position)
      }
      kept.times.inheritFromWhole(times)
      if (kept.path === this.path) {
        const indexBytes = Math.min(this.#saved.indexBytes, kept.#index.bytes.length)
        kept.#saved = { ...kept.#saved, indexBytes }
      }
      return kept
    })
  }

  /** Takes in the intact batches that the file holds past `size`. Returns the file's size. */
  recover(onBatch: (batch: RecordBatch) => void): Promise<number> {
    return this.files.use(async (file) => {
      const fileSize = await file.size()
      if (fileSize < this.size) {
        const problem = `it has ${fileSize} bytes, but ${this.size} were synced`
        throw new DamageError(this.path, problem, SEGMENT_REMEDY)
      }
      await this.#loadIndex(file)
      await this.#scan(file, fileSize, this.name.hasGaps ? Infinity : this.name.endOffset, onBatch)
      // Compaction may have removed the batches at a segment's end.
      this.nextOffset = this.name.endOffset ?? this.nextOffset
      return fileSize
    })
  }

  /** Durably removes whatever the file holds past `size`. */
  cutTail(): Promise<void> {
    return this.files.use(async (file) => {
      await file.truncate(this.size)
      await file.sync()
    })
  }

  sync(): Promise<void> {
    return this.files.use((file) => file.sync())
  }

  /** Whole, verified batches, from the first that reaches `offset`. */
  read(offset: number, limits: ReadLimits): Promise<ReadResult> {
    const { endOffset, maxBytes, atLeastOneBatch } = limits
    return this.files.use(async (file) => {
      const start =
        this.#lastReadEnd.offset === offset
          ? this.#lastReadEnd
          : (await this.#loadIndex(file)).startForOffset(offset)
      using reader = this.#readerAt(file, start, this.size)
      const isEarlier = (batch: RecordBatch): boolean => batch.nextOffset <= offset
      // If the wanted batch is within `maxBytes`, this one read holds all of it.
      await reader.readAhead(maxBytes + (start.offset === offset ? 0 : INDEX_INTERVAL_BYTES))
      let batch = reader.skipBuffered(isEarlier)
      if (atLeastOneBatch) batch ??= await reader.skipWhile(0, isEarlier)
      if (reader.isAtEnd && this.name.generation > 0) {
        return emptyRead(Math.min(this.nextOffset, endOffset))
      }
      if (batch === undefined && !atLeastOneBatch) return emptyRead(offset)
      if (!batch?.hasValidChecksum()) throw this.damagedAt(reader.position)
      const gapEnd = Math.min(batch.baseOffset, endOffset)
      const first = reader.position
      const end = first + Math.max(maxBytes, atLeastOneBatch ? batch.bytes.length : 0)
      while (batch && batch.nextOffset <= endOffset && reader.position + batch.size <= end) {
        // What precedes damage is served. The next read starts on it, and reports it.
        if (reader.position > first && !batch.hasValidChecksum()) break
        reader.advance(batch)
        batch = reader.peek()
      }
      this.#lastReadEnd = { offset: reader.offset, position: reader.position }
      const nextOffset = Math.max(offset, gapEnd, reader.offset)
      return { bytes: reader.bytesSince(first), nextOffset }
    })
  }

  /**
   * Shows `visit` the verified batches that reach `offset`, until it returns false. It may leave
   * out those that come before the first record at or after `timestamp`.
   */
  search(offset: number, timestamp: number, visit: (batch: RecordBatch) => boolean): Promise<void> {
    return this.files.use(async (file) => {
      const index = await this.#loadIndex(file)
      const byOffset = index.startForOffset(offset)
      const byTime = index.startForTime(timestamp)
      const start = byOffset.position > byTime.position ? byOffset : byTime
      using reader = this.#readerAt(file, start, this.size)
      const last = await reader.skipWhile(
        2 * INDEX_INTERVAL_BYTES,
        (batch) => batch.nextOffset <= offset || (batch.hasValidChecksum() && visit(batch)),
      )
      if (!reader.isAtEnd && !last?.hasValidChecksum()) throw this.damagedAt(reader.position)
    })
  }

  /** Describes the segment as it is at the call, once the index of that much is stored. */
  async summarize(): Promise<SegmentSummary> {
    const { size, summary } = this
    if (summary !== undefined) return summary
    const { bytes } = this.#index!
    const saved = { size, indexBytes: bytes.length, indexChecksum: crc32c(bytes) }
    const described = this.#describe(saved.indexBytes, saved.indexChecksum)
    await this.files.storeIndex(bytes, this.#saved.indexBytes)
    this.#saved = saved
    return described
  }

  /** Frees the index of a segment that will not grow, if it can be loaded again. */
  releaseIndex(): void {
    if (this.size === this.#saved.size && this.#saved.indexBytes > 0) this.#index = undefined
  }

  /** The error for a batch that should start at `position` and does not. */
  damagedAt(position: number): DamageError {
    return new DamageError(
      this.path,
      `there is no intact batch at byte ${position}`,
      SEGMENT_REMEDY,
    )
  }

  #describe(indexBytes: number, indexChecksum: number): SegmentSummary {
    const { baseOffset, name, nextOffset, size, times } = this
    return [
      baseOffset,
      name.generation,
      nextOffset,
      size,
      indexBytes,
      indexChecksum,
      ...times.stored,
    ]
  }

  /** Where it ends, if its offsets may have gaps. */
  get #gapsEndOffset(): number | undefined {
    return this.name.hasGaps ? this.nextOffset : this.name.endOffset
  }

  #readerAt(file: File, start: BatchStart, endPosition: number): SegmentReader {
    return new SegmentReader(file, start, endPosition, this.#gapsEndOffset)
  }

  async #scan(
    file: File,
    end: number,
    gapsEndOffset: number | undefined,
    onBatch: (batch: RecordBatch) => void,
  ): Promise<void> {
    const nowMs = this.#context.clock.now()
    const start = { offset: this.nextOffset, position: this.size }
    using reader = new SegmentReader(file, start, end, gapsEndOffset)
    await reader.skipWhile(SCAN_BYTES, (batch) => {
      if (!batch.hasValidChecksum()) return false
      this.extend(batch, nowMs)
      onBatch(batch)
      return true
    })
  }

  /** Brings the index into memory, from its file or, failing that, from the batches. */
  async #loadIndex(file: File): Promise<SparseIndex> {
    if (this.#index !== undefined) return this.#index
    try {
      this.#index = await (this.#loadingIndex ??= this.#readIndex(file))
      this.#loadingIndex = undefined
      return this.#index
    } catch (error) {
      // Damage does not heal, and finding it again would take another scan.
      if (!(error instanceof DamageError)) this.#loadingIndex = undefined
      throw error
    }
  }

  async #readIndex(file: File): Promise<SparseIndex> {
    const { indexBytes, indexChecksum } = this.#saved
    const stored = (await this.files.readIndex())?.subarray(0, indexBytes)
    if (stored?.length === indexBytes && crc32c(stored) === indexChecksum) {
      return new SparseIndex(this.baseOffset, stored)
    }
    const path = this.files.indexPath
    this.#context.logger.warn({ path }, 'Rebuilding an index that is missing or damaged')
    const rescanned = new Segment(this.#context, dirname(this.path), this.name)
    await rescanned.#scan(file, this.size, this.#gapsEndOffset, () => {})
    if (rescanned.size < this.size) throw this.damagedAt(rescanned.size)
    const index = rescanned.#index!
    await this.files.storeIndex(index.bytes, 0).catch((error: unknown) => {
      // A full disk must not stop reads.
      if (!isShortage(error)) throw error
    })
    return index
  }
}
