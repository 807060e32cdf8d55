import { dirname, join } from 'node:path'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { isShortage } from './errors.js'
import { createFile, renameMakingRoom } from './file-access.js'
import { LeaderEpochs } from './leader-epochs.js'
import { writeCheckpoint } from './log-checkpoint.js'
import type { LogContext } from './log-context.js'
import { writeTopicId } from './log-owner.js'
import type { RecoveredLog } from './log-recovery.js'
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
  readonly segments: Segment[]
  readonly producers: ProducerStates
  readonly epochs: LeaderEpochs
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
    return this.segments.at(-1)?.nextOffset ?? this.#startOffset
  }

  /** The first offset whose key compaction has yet to look for in the records before it. */
  get dirtyOffset(): number {
    return Math.max(this.#cleanedOffset, this.#startOffset)
  }

  /** The last segment, unless a batch of `byteLength` must go to a new one. */
  segmentWithRoom(byteLength: number, maxBytes: number, maxAgeMs: number): Segment | undefined {
    const last = this.segments.at(-1)
    if (last?.state !== 'open') return undefined
    const isYoung = this.#context.clock.now() - last.times.firstWriteMs < maxAgeMs
    return last.size === 0 || (isYoung && last.size + byteLength <= maxBytes) ? last : undefined
  }

  /** Starts a new segment, whose name is durable before anything is written to it. */
  async roll(): Promise<Segment> {
    const { fileSystem, syncWrites } = this.#context
    const last = this.segments.at(-1)
    // Even if the roll fails: it may leave its file behind, and that name claims the next offset.
    if (last !== undefined) last.state = 'sealed'
    if (this.nextOffset === 0) await this.#create()
    else if (!syncWrites) await last?.sync()
    const name = { baseOffset: this.nextOffset, generation: 0 }
    const segment = new Segment(this.#context, this.path, name)
    await createFile(fileSystem, segment.path)
    await fileSystem.syncDirectory(this.path)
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
    const { fileSystem, syncWrites } = this.#context
    const { topicId, startOffset, nextOffset: recoveryPoint } = this
    if (wantedOffset <= this.#recoveryPoint) return
    if (recoveryPoint === this.#recoveryPoint && !this.#hasChanged) return
    // All is captured before the first wait, and the sync begins after it: writes go on meanwhile.
    const cleanedOffset = this.#cleanedOffset
    const producers = this.producers.snapshot()
    const epochs = this.epochs.before(recoveryPoint)
    const older = [...this.segments]
    const last = older.pop()
    const lastSummary = await last?.summarize()
    if (!syncWrites) await last?.sync()
    const segments: SegmentSummary[] = []
    for (const segment of older) {
      segments.push(segment.summary ?? (await segment.summarize()))
      if (!this.#olderIndexes.has(segment)) segment.releaseIndex()
    }
    if (lastSummary !== undefined) segments.push(lastSummary)
    const offsets = { startOffset, recoveryPoint, cleanedOffset }
    await writeCheckpoint(fileSystem, this.path, {
      topicId,
      ...offsets,
      segments,
      producers,
      epochs,
    })
    this.#recoveryPoint = recoveryPoint
    this.#hasChanged = cleanedOffset !== this.#cleanedOffset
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
