import { dirname, join } from 'node:path'
import type { RecordBatch } from '../records/batch.js'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { isShortage } from './errors.js'
import { createFile, renameMakingRoom } from './file-access.js'
import { hasCode } from './file-system.js'
import { LeaderEpochs } from './leader-epochs.js'
import { CHECKPOINT_FILE, writeCheckpoint, type LogContent } from './log-checkpoint.js'
import type { LogContext } from './log-context.js'
import { writeTopicId } from './log-owner.js'
import type { RecoveredLog } from './log-recovery.js'
import { contentBefore, cutFiles, sweep } from './log-truncation.js'
import { ProducerStates } from './producer-states.js'
import { startMarker } from './segment-names.js'
import { Segment, type SegmentSummary } from './segment.js'
import { countLeading } from './sparse-index.js'
import { hideBefore } from './time-search.js'

/** Readers move through a log in order, so few of its older indexes are in use at a time. */
const MAX_OLDER_INDEXES = 4

/**
 * The files of one log, and what its checkpoint holds. None exists before the first write. Writes
 * and rolls are the log's one writer's. All other changes take turns here, beside that writer.
 */
export class LogDirectory {
  readonly path: string
  /** In order of offset, each starting where the one before ends. Only the last one grows. */
  segments: Segment[]
  producers: ProducerStates
  epochs: LeaderEpochs
  /** The topic that the files belong to. Undefined for the metadata log, or if not yet stored. */
  topicId: string | undefined
  /** The writer's latest write. It never rejects. */
  latestWrite: Promise<void> | undefined
  /** Learns that a change failed in a way that leaves the files in doubt. No other follows it. */
  onBroken: (cause: unknown) => void = () => {}
  readonly #context: LogContext
  readonly #changes = new TaskLimiter(1)
  readonly #olderIndexes = new Set<Segment>()
  /** Never rejects. */
  #removals: Promise<void> = Promise.resolve()
  /** A segment without batches that is no part of the log, but whose file may be there. */
  #unused: Segment | undefined
  #refusal: Error | undefined
  #exists: boolean
  #startOffset: number
  #markedOffset: number | undefined
  #cleanedOffset: number
  #recoveryPoint: number
  /** Whether the checkpoint is behind in more than its recovery point. */
  #hasChanged: boolean

  constructor(context: LogContext, path: string, found?: RecoveredLog) {
    this.#context = context
    this.path = path
    this.segments = found?.segments ?? []
    this.producers =
      found?.producers ?? new ProducerStates(context.clock, context.producerExpirationMs)
    this.epochs = found?.epochs ?? new LeaderEpochs()
    this.topicId = found?.topicId
    this.#exists = found !== undefined
    this.#startOffset = found?.startOffset ?? 0
    this.#markedOffset = found?.markedOffset
    this.#cleanedOffset = found?.cleanedOffset ?? 0
    this.#recoveryPoint = found?.recoveryPoint ?? 0
    this.#hasChanged = found?.tailBytes !== undefined
  }

  /** The first offset that may be read. */
  get startOffset(): number {
    return this.#startOffset
  }

  /** The offset after the last written batch. */
  get nextOffset(): number {
    return Math.max(this.segments.at(-1)?.nextOffset ?? 0, this.#startOffset)
  }

  /** The first offset whose key compaction has yet to look for in the records before it. */
  get dirtyOffset(): number {
    return Math.max(this.#cleanedOffset, this.#startOffset)
  }

  /** The last segment, unless `batch` must go to a new one. */
  segmentWithRoom(batch: RecordBatch, maxBytes: number, maxAgeMs: number): Segment | undefined {
    const last = this.segments.at(-1)
    if (last?.state !== 'open') return undefined
    const gap = batch.baseOffset - last.nextOffset
    if (gap < 0 || (gap > 0 && !last.name.hasGaps)) return undefined
    const isYoung = this.#context.clock.now() - last.times.firstWriteMs < maxAgeMs
    return last.size === 0 || (isYoung && last.size + batch.size <= maxBytes) ? last : undefined
  }

  /** Starts a segment for a batch at `offset`. Its name is durable before anything is written to it. */
  async roll(offset: number): Promise<Segment> {
    const { fileSystem, syncWrites } = this.#context
    // One that is open and empty has the wrong name for this batch.
    const previous = this.segments.at(-1)
    if (previous?.state === 'open' && previous.size === 0) this.#unused = this.segments.pop()
    const last = this.segments.at(-1)
    // Even if the roll fails: it may leave its file behind, and that name claims the next offset.
    if (last !== undefined) last.state = 'sealed'
    if (this.nextOffset === 0) await this.#create()
    else if (!syncWrites) await last?.sync()
    await this.#unused?.files.remove()
    const baseOffset = Math.min(offset, this.nextOffset)
    const name = { baseOffset, generation: 0, hasGaps: offset > baseOffset }
    const segment = (this.#unused = new Segment(this.#context, this.path, name))
    await createFile(fileSystem, segment.path)
    await fileSystem.syncDirectory(this.path)
    this.#unused = undefined
    this.segments.push(segment)
    return segment
  }

  /** Ends writes to the last segment, if it has had any. The next write makes its successor. */
  async sealLast(): Promise<void> {
    const last = this.segments.at(-1)
    if (last === undefined || last.state === 'sealed' || last.size === 0) return
    last.state = 'closing'
    await this.latestWrite
    last.state = 'sealed'
  }

  /** The segment that holds `offset`, if any still does. The caller must use it in this turn. */
  segmentAt(offset: number): Segment | undefined {
    const { segments } = this
    const count = countLeading(segments.length, (index) => segments[index]!.baseOffset <= offset)
    const segment = segments[count - 1]
    if (segment?.state === 'sealed') this.#keepIndex(segment)
    return segment
  }

  /** Brings the checkpoint up to date, unless its recovery point has reached `offset`. */
  checkpoint(offset = Infinity): Promise<void> {
    return this.#change(() => this.#checkpoint(offset))
  }

  /** Durably raises the start offset, and then begins to remove the segments below it. */
  raiseStart(offset: number): Promise<void> {
    return this.#change(async () => {
      if (offset <= this.#startOffset) return
      if (offset >= this.nextOffset) await this.sealLast()
      const doomed = this.segments.filter(
        (segment) => segment.state === 'sealed' && segment.nextOffset <= offset,
      )
      // Only a checkpoint can remember their producers and epochs. On a full disk, it comes after.
      let lacksRoom = false
      await this.#checkpoint(doomed.at(-1)?.nextOffset ?? 0).catch((error: unknown) => {
        lacksRoom = isShortage(error)
        if (!lacksRoom) throw error
      })
      await this.#moveMarker(offset, doomed)
      await hideBefore(this.segments[doomed.length], offset)
      this.#startOffset = offset
      this.#drop(this.segments.splice(0, doomed.length))
      if (lacksRoom) this.#removals = this.#removals.then(() => this.checkpoint().catch(() => {}))
    })
  }

  /**
   * Puts `cleaned`, which is synced under the name `draftPath`, in the place of `sources`, and
   * begins to remove those. Returns false if some of them have been deleted meanwhile.
   */
  replace(sources: readonly Segment[], cleaned: Segment, draftPath: string): Promise<boolean> {
    const { fileSystem } = this.#context
    return this.#change(async () => {
      const index = this.segments.indexOf(sources[0]!)
      if (index < 0) return false
      await fileSystem.rename(draftPath, cleaned.path)
      await fileSystem.syncDirectory(this.path).catch(async (error: unknown) => {
        await fileSystem.remove(cleaned.path)
        throw error
      })
      await hideBefore(cleaned, this.#startOffset)
      this.#drop(this.segments.splice(index, sources.length, cleaned))
      return true
    })
  }

  /**
   * Durably removes the batches that reach past `offset`, which lies within the log. Nothing else
   * may use the segments meanwhile.
   */
  async truncate(offset: number): Promise<void> {
    const { fileSystem } = this.#context
    await this.settle()
    await this.#change(async () => {
      const kept = await contentBefore(this, offset)
      await sweep(fileSystem, this.path, this.segments)
      this.#recoveryPoint = Math.min(this.#recoveryPoint, kept.nextOffset)
      this.#hasChanged = true
      // The checkpoint goes back first, so that a start takes what is left of the rest for a tail.
      let lacksRoom = false
      await this.#storeCheckpoint(kept).catch((error: unknown) => {
        lacksRoom = isShortage(error) && hasCode(error, 'ENOSPC', 'EDQUOT')
        if (!lacksRoom) throw error
        return this.#removeCheckpoint()
      })
      await this.#withoutReturn(() => cutFiles(fileSystem, this.path, this.segments, kept.segments))
      await hideBefore(kept.segments[0], kept.startOffset)
      this.#become(kept)
      if (lacksRoom) this.#removals = this.checkpoint().catch(() => {})
    })
    await this.#removals
  }

  /** Durably becomes an empty log at `offset`. Nothing else may use the segments meanwhile. */
  async restart(offset: number): Promise<void> {
    const { fileSystem, clock, producerExpirationMs } = this.#context
    if (!this.#exists && offset === 0) return
    if (this.nextOffset === 0) await this.#change(() => this.#create())
    // A start offset vouches that all below it was committed, so no step may raise it further.
    const highestStart = Math.max(offset, this.#startOffset)
    if (highestStart < this.nextOffset) await this.truncate(highestStart)
    await this.#withoutReturn(async () => {
      await this.raiseStart(this.nextOffset)
      await this.settle()
      await this.#change(async () => {
        for (const { files } of this.segments) await files.close()
        await sweep(fileSystem, this.path, [])
        await this.#removeCheckpoint()
        await this.#moveMarker(offset, [])
        this.#become({
          ...{ startOffset: offset, nextOffset: offset, dirtyOffset: offset, segments: [] },
          producers: new ProducerStates(clock, producerExpirationMs),
          epochs: new LeaderEpochs(),
        })
      })
    })
  }

  /** Notes that no key occurs twice below `offset`. */
  markCleaned(offset: number): void {
    this.#cleanedOffset = offset
    this.#hasChanged = true
  }

  /** Resolves when the changes that have been asked for are done, and their old files gone. */
  async settle(): Promise<void> {
    await this.#changes.run(async () => {})
    await this.#removals
  }

  /** Refuses changes that have not begun. */
  refuseChanges(reason: Error): void {
    this.#refusal ??= reason
  }

  /** Lets go of every file, once all who use them are done. Returns whether there are any. */
  async abandon(): Promise<boolean> {
    await this.latestWrite
    await this.settle()
    await Promise.all(this.segments.splice(0).map((segment) => segment.files.close()))
    return this.#exists
  }

  #change<Result>(action: () => Promise<Result>): Promise<Result> {
    return this.#changes.run(async () => {
      if (this.#refusal !== undefined) throw this.#refusal
      try {
        return await action()
      } catch (error) {
        if (!isShortage(error)) this.onBroken(error)
        throw error
      }
    })
  }

  async #checkpoint(wantedOffset: number): Promise<void> {
    const { nextOffset: recoveryPoint } = this
    if (wantedOffset <= this.#recoveryPoint) return
    if (recoveryPoint === this.#recoveryPoint && !this.#hasChanged) return
    const cleanedOffset = this.#cleanedOffset
    await this.#storeCheckpoint(this)
    this.#recoveryPoint = recoveryPoint
    this.#hasChanged = cleanedOffset !== this.#cleanedOffset
  }

  async #storeCheckpoint(content: LogContent): Promise<void> {
    const { fileSystem, syncWrites } = this.#context
    // All is captured before the first wait, and the sync begins after it: writes go on meanwhile.
    const { startOffset, nextOffset: recoveryPoint, dirtyOffset: cleanedOffset } = content
    const producers = content.producers.snapshot()
    const epochs = content.epochs.before(recoveryPoint)
    const older = [...content.segments]
    const last = older.pop()
    const lastSummary = await last?.summarize()
    // A shortened segment's file may have yet to get its name, and an empty one's may be gone.
    const stored = content === this ? last : this.segments[older.length]
    if (!syncWrites && stored !== undefined && stored.size > 0) await stored.sync()
    const segments: SegmentSummary[] = []
    for (const segment of older) {
      segments.push(segment.summary ?? (await segment.summarize()))
      if (!this.#olderIndexes.has(segment)) segment.releaseIndex()
    }
    if (lastSummary !== undefined) segments.push(lastSummary)
    await writeCheckpoint(fileSystem, this.path, {
      topicId: this.topicId,
      ...{ startOffset, recoveryPoint, cleanedOffset, segments, producers, epochs },
      precedesCut: content !== this,
    })
  }

  async #removeCheckpoint(): Promise<void> {
    this.#recoveryPoint = 0
    await this.#context.fileSystem.remove(join(this.path, CHECKPOINT_FILE))
    await this.#context.fileSystem.syncDirectory(this.path)
  }

  /** After a failure in `steps`, even for a shortage, the files are no longer those of this log. */
  async #withoutReturn(steps: () => Promise<void>): Promise<void> {
    try {
      await steps()
    } catch (error) {
      this.onBroken(error)
      throw error
    }
  }

  #become({ startOffset, dirtyOffset, segments, producers, epochs }: LogContent): void {
    this.#startOffset = startOffset
    this.#cleanedOffset = dirtyOffset
    this.segments = [...segments]
    this.producers = producers
    this.epochs = epochs
    this.#unused = undefined
    this.#hasChanged = true
    for (const segment of this.#olderIndexes) {
      if (!segments.includes(segment)) this.#olderIndexes.delete(segment)
    }
  }

  async #create(): Promise<void> {
    const { fileSystem } = this.#context
    // This fails if the directory is there, as when it belongs to a topic whose name differs only
    // in case, on a file system that ignores case.
    if (!this.#exists) await fileSystem.makeDirectory(this.path)
    this.#exists = true
    await fileSystem.syncDirectory(dirname(this.path))
    // It is made now, because a full disk may refuse even an empty file.
    await this.#ensureMarker()
    if (this.topicId !== undefined) await writeTopicId(fileSystem, this.path, this.topicId)
  }

  async #ensureMarker(): Promise<string> {
    const path = join(this.path, startMarker(this.#markedOffset ?? 0))
    if (this.#markedOffset === undefined) await createFile(this.#context.fileSystem, path)
    this.#markedOffset ??= 0
    return path
  }

  async #moveMarker(offset: number, doomed: readonly Segment[]): Promise<void> {
    const { fileSystem } = this.#context
    const [from, to] = [await this.#ensureMarker(), join(this.path, startMarker(offset))]
    const indexes = doomed.map(({ files }) => files.indexPath)
    if (from !== to) await renameMakingRoom(fileSystem, from, to, () => Promise.resolve(indexes))
    this.#markedOffset = offset
    await fileSystem.syncDirectory(this.path)
  }

  /** The names already say that these are no part of the log, so a start would finish the job. */
  #drop(segments: readonly Segment[]): void {
    this.#hasChanged = true
    for (const segment of segments) this.#olderIndexes.delete(segment)
    this.#removals = this.#removals.then(async () => {
      for (const { files, path } of segments) {
        await files.remove().catch((err: unknown) => {
          this.#context.logger.warn({ path, err }, 'Could not remove a segment')
        })
      }
    })
  }

  #keepIndex(segment: Segment): void {
    this.#olderIndexes.delete(segment)
    this.#olderIndexes.add(segment)
    if (this.#olderIndexes.size <= MAX_OLDER_INDEXES) return
    const [leastRecent] = this.#olderIndexes
    this.#olderIndexes.delete(leastRecent!)
    leastRecent!.releaseIndex()
  }
}
