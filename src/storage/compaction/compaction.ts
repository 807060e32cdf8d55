import { join } from 'node:path'
import { release } from '../../network/buffer-pool.js'
import { wholeBatches, type RecordBatch } from '../../records/batch.js'
import { KIB } from '../../runtime/byte-size.js'
import { withFile } from '../file-access.js'
import type { LogContext } from '../log-context.js'
import type { LogDirectory } from '../log-directory.js'
import type { LogPolicy } from '../log-policy.js'
import { sizeOf } from '../retention.js'
import { DRAFT_FILE } from '../segment-names.js'
import type { Segment } from '../segment.js'
import { cleanBatch, mapKeys, type CleaningRules } from './batch-cleaner.js'
import { Draft } from './draft.js'
import { KeyMap } from './key-map.js'
import { Aborted, Pacer } from './pacer.js'
import type { CompactionPlan } from './plan.js'

/** A read verifies its batches in one go, which for the smallest takes a millisecond or two. */
const READ_LIMITS = { endOffset: Infinity, maxBytes: 128 * KIB, atLeastOneBatch: true }

/** Whom a compaction works for. */
export interface CompactionHost {
  /** Once this is false, the compaction stops. What it has finished stays. */
  isWanted(): boolean
  /** The log has changed, and has this many more bytes that no checkpoint describes. */
  onChange(writtenBytes: number): void
}

/**
 * One compaction of a log. Each pass maps as many dirty keys as fit, and then replaces segments
 * oldest first, each durably before the next: so no tombstone goes before the values it deletes.
 */
export class Compaction {
  readonly #context: LogContext
  readonly #directory: LogDirectory
  readonly #policy: LogPolicy
  readonly #host: CompactionHost
  readonly #pacer: Pacer

  constructor(
    context: LogContext,
    directory: LogDirectory,
    policy: LogPolicy,
    host: CompactionHost,
  ) {
    this.#context = context
    this.#directory = directory
    this.#policy = policy
    this.#host = host
    this.#pacer = new Pacer(context.clock, () => host.isWanted())
  }

  async run({ segments }: CompactionPlan): Promise<void> {
    const { logger, cleanerBufferBytes } = this.#context
    const directory = this.#directory
    const endOffset = segments.at(-1)!.nextOffset
    try {
      // Recovery must not need the batches that go. This also syncs those that supersede them.
      await directory.checkpoint(endOffset)
      const keys = new KeyMap(Math.max(0, endOffset - directory.dirtyOffset), cleanerBufferBytes)
      do await this.#pass(keys, endOffset)
      while (directory.dirtyOffset < endOffset)
    } catch (error) {
      if (error instanceof Aborted) return
      throw error
    }
    const sizes = { bytesBefore: sizeOf(segments), bytesAfter: sizeOf(this.#before(endOffset)) }
    logger.debug({ path: directory.path, endOffset, ...sizes }, 'Compacted a log')
  }

  async #pass(keys: KeyMap, endOffset: number): Promise<void> {
    const { clock } = this.#context
    const { startOffset, dirtyOffset, producers } = this.#directory
    await keys.clear(this.#pacer)
    const mappedOffset = await this.#mapKeys(keys, dirtyOffset, endOffset)
    const rules: CleaningRules = {
      keys,
      mappedOffset,
      startOffset,
      deleteRetentionMs: this.#policy.deleteRetentionMs,
      now: () => clock.now(),
      // The last one takes consumers to the end, and a producer's let a copy recognise its retries.
      needsHeader: (batch) => batch.nextOffset === endOffset || producers.remembers(batch),
    }
    const segments = this.#before(mappedOffset)
    for (let index = 0; index < segments.length;) {
      const first = segments[index]!
      const mayChange = mappedOffset > dirtyOffset || first.times.deleteHorizonMs <= clock.now()
      let from: number | undefined = first.baseOffset
      if (!this.#canMerge(first, first.size, segments[index + 1])) {
        from = mayChange ? await this.#firstChange(first, rules) : undefined
      }
      index += from === undefined ? 1 : await this.#rewrite(segments, index, from, rules)
    }
    this.#directory.markCleaned(Math.max(dirtyOffset, mappedOffset))
    this.#host.onChange(0)
  }

  /** Returns the offset that it got to. */
  async #mapKeys(keys: KeyMap, dirtyOffset: number, endOffset: number): Promise<number> {
    for (const segment of this.#before(endOffset)) {
      for await (const batches of this.#read(segment, dirtyOffset)) {
        for (const batch of batches) {
          const unmappedOffset = await mapKeys(batch, dirtyOffset, keys, this.#pacer)
          if (unmappedOffset !== undefined) return unmappedOffset
          if (this.#pacer.isDue()) await this.#pacer.pause()
        }
      }
    }
    return endOffset
  }

  /** The offset of the first batch that cleaning changes. Without one, nothing need be written. */
  async #firstChange(segment: Segment, rules: CleaningRules): Promise<number | undefined> {
    for await (const batches of this.#read(segment, rules.startOffset)) {
      for (const batch of batches) {
        if (batch.baseOffset >= rules.mappedOffset) return undefined
        if ((await cleanBatch(batch, rules, this.#pacer)) !== batch) return batch.baseOffset
        if (this.#pacer.isDue()) await this.#pacer.pause()
      }
    }
    return undefined
  }

  /**
   * Replaces `segments[index]`, which needs no cleaning below the offset `from`, and as many of
   * its successors as it can take in. Returns how many it replaced.
   */
  async #rewrite(
    segments: readonly Segment[],
    index: number,
    from: number,
    rules: CleaningRules,
  ): Promise<number> {
    const { fileSystem } = this.#context
    const directory = this.#directory
    const first = segments[index]!
    const draftPath = join(directory.path, DRAFT_FILE)
    const sources: Segment[] = []
    try {
      const cleaned = await withFile(fileSystem, draftPath, { create: true }, async (file) => {
        await file.truncate(0)
        const draft = new Draft(this.#context, directory.path, file, first.baseOffset)
        do {
          sources.push(segments[index + sources.length]!)
          await this.#copy(sources.at(-1)!, draft, from, rules)
        } while (this.#canMerge(first, draft.size, segments[index + sources.length]))
        return draft.finish(sources)
      })
      this.#pacer.checkWanted()
      if (!(await directory.replace(sources, cleaned, draftPath))) throw new Aborted()
      this.#host.onChange(cleaned.size)
    } catch (error) {
      await fileSystem.remove(draftPath)
      throw error
    }
    // The next draft may need the room.
    await directory.settle()
    return sources.length
  }

  async #copy(source: Segment, draft: Draft, from: number, rules: CleaningRules): Promise<void> {
    for await (const batches of this.#read(source, rules.startOffset)) {
      for (const batch of batches) {
        const kept = batch.baseOffset < from ? batch : await cleanBatch(batch, rules, this.#pacer)
        if (kept !== undefined) await draft.add(kept)
        if (this.#pacer.isDue()) await this.#pacer.pause()
      }
    }
  }

  /** Whether a segment that began with `first` and has `size` so far should take in `next`. */
  #canMerge(first: Segment, size: number, next: Segment | undefined): boolean {
    const { segmentBytes, deletes, retentionMs } = this.#policy
    if (next === undefined) return false
    // A segment expires with its newest record, so one that went on merging never would.
    const spanMs = next.times.newestMs - first.times.firstWriteMs
    if (deletes && retentionMs >= 0 && spanMs > retentionMs) return false
    // How far `next` will shrink is not known yet, and waiting for it leaves many small files.
    return size + next.size <= segmentBytes || size < segmentBytes / 4
  }

  #before(offset: number): Segment[] {
    return this.#directory.segments.filter(({ baseOffset }) => baseOffset < offset)
  }

  /** Never from below the log's start: deleting records is how one gets past damage. */
  async *#read(segment: Segment, fromOffset: number): AsyncGenerator<RecordBatch[]> {
    for (let offset = Math.max(fromOffset, segment.baseOffset); offset < segment.nextOffset;) {
      this.#pacer.checkWanted()
      if (this.#directory.segmentAt(offset) !== segment) throw new Aborted()
      const { bytes, nextOffset } = await segment.read(offset, READ_LIMITS)
      yield wholeBatches(bytes)
      release(bytes)
      offset = nextOffset
    }
  }
}
