import { dirname, join } from 'node:path'
import type { RecordBatch } from '../records/batch.js'
import { DamageError } from './errors.js'
import { withFile } from './file-access.js'
import type { LogContext } from './log-context.js'
import { readOwner, writeOwner, type LogOwner } from './log-owner.js'
import { ProducerStates, type ProducerSnapshot } from './producer-states.js'
import { Segment, SEGMENT_REMEDY, segmentOffsets, type SegmentSummary } from './segment.js'
import { countLeading } from './sparse-index.js'
import { readState, writeState } from './state-file.js'

const CHECKPOINT_FILE = 'checkpoint.json'
const CHECKPOINT_REMEDY = 'Delete it, and the next start rebuilds it from the segments.'
/** Readers move through a log in order, so few of its older indexes are in use at a time. */
const MAX_OLDER_INDEXES = 4

/** The end of the last segment here is the recovery point: all before it was synced. */
interface Checkpoint {
  readonly segments: readonly SegmentSummary[]
  readonly producers: ProducerSnapshot
}

/** The files of one log: its segments and its checkpoint. None exists before the first write. */
export class LogDirectory {
  readonly path: string
  /** In order of offset. Only the last one grows. */
  readonly segments: Segment[] = []
  /** The topic that the files belong to. Undefined for the metadata log, or if not yet stored. */
  owner: LogOwner | undefined
  readonly #context: LogContext
  readonly #olderIndexes = new Set<Segment>()
  #exists = false
  #isRolling = false
  #recoveryPoint = 0

  constructor(context: LogContext, path: string) {
    this.#context = context
    this.path = path
  }

  /** The offset after the last written batch. */
  get nextOffset(): number {
    return this.segments.at(-1)?.nextOffset ?? 0
  }

  /** Loads an existing directory. Reads only past the recovery point, and cuts only there. */
  async recover(): Promise<{ producers: ProducerStates; tailBytes: number }> {
    const { fileSystem, clock, producerExpirationMs } = this.#context
    const [names, owner, checkpoint] = await Promise.all([
      fileSystem.list(this.path),
      readOwner(fileSystem, this.path),
      readState<Checkpoint>(fileSystem, join(this.path, CHECKPOINT_FILE), CHECKPOINT_REMEDY),
    ])
    this.#exists = true
    this.owner = owner
    const summaries = checkpoint?.segments ?? []
    this.#recoveryPoint = summaries.at(-1)?.nextOffset ?? 0
    const unknownOffsets = new Set(segmentOffsets(names))
    for (const summary of summaries) {
      const segment = new Segment(this.#context, this.path, summary.baseOffset, summary)
      if (!unknownOffsets.delete(summary.baseOffset)) {
        throw new DamageError(segment.path, 'it is missing', SEGMENT_REMEDY)
      }
      this.segments.push(segment)
    }

    const producers = new ProducerStates(clock, producerExpirationMs, checkpoint?.producers)
    let tailBytes = 0
    await this.#recoverTail([...unknownOffsets], (batch) => {
      producers.markDurable(producers.append(batch))
      tailBytes += batch.bytes.length
    })
    return { producers, tailBytes }
  }

  /** The last segment, unless a batch of `byteLength` must go to a new one. */
  segmentWithRoom(byteLength: number, segmentBytes: number): Segment | undefined {
    const last = this.segments.at(-1)
    // A roll that failed may have left its file behind, and that name claims the next offset.
    if (last === undefined || this.#isRolling) return undefined
    return last.size === 0 || last.size + byteLength <= segmentBytes ? last : undefined
  }

  /** Starts a new segment, whose name is durable before anything is written to it. */
  async roll(): Promise<Segment> {
    const { fileSystem, syncWrites } = this.#context
    const last = this.segments.at(-1)
    if (last === undefined) await this.#create()
    else if (!syncWrites) await last.sync()
    this.#isRolling = true
    const segment = new Segment(this.#context, this.path, this.nextOffset)
    await withFile(fileSystem, segment.path, { create: true }, async () => {})
    await fileSystem.syncDirectory(this.path)
    this.#isRolling = false
    this.segments.push(segment)
    return segment
  }

  /** The segment that holds `offset`, which the caller is about to read. */
  segmentAt(offset: number): Segment {
    const { segments } = this
    const count = countLeading(segments.length, (index) => segments[index]!.baseOffset <= offset)
    const segment = segments[count - 1]!
    if (count < segments.length) this.#keepIndex(segment)
    return segment
  }

  /** Moves the recovery point to the end of what is written. Calls must not overlap. */
  async checkpoint(producerStates: ProducerStates): Promise<void> {
    const { fileSystem, syncWrites } = this.#context
    const { nextOffset } = this
    if (nextOffset === this.#recoveryPoint) return
    // All is captured before the first wait, and the sync begins after it: writes go on meanwhile.
    const producers = producerStates.snapshot()
    const older = [...this.segments]
    const last = older.pop()!
    const lastSummary = await last.summarize()
    if (!syncWrites) await last.sync()
    const segments: SegmentSummary[] = []
    for (const segment of older) {
      segments.push(await segment.summarize())
      if (!this.#olderIndexes.has(segment)) segment.releaseIndex()
    }
    const checkpoint: Checkpoint = { segments: [...segments, lastSummary], producers }
    await writeState(fileSystem, join(this.path, CHECKPOINT_FILE), checkpoint)
    this.#recoveryPoint = nextOffset
  }

  async #create(): Promise<void> {
    const { fileSystem } = this.#context
    // This fails if the directory is there, as when it belongs to a topic whose name differs only
    // in case, on a file system that ignores case.
    if (!this.#exists) await fileSystem.makeDirectory(this.path)
    this.#exists = true
    await fileSystem.syncDirectory(dirname(this.path))
    if (this.owner !== undefined) await writeOwner(fileSystem, this.path, this.owner)
  }

  async #recoverTail(laterOffsets: number[], onBatch: (batch: RecordBatch) => void): Promise<void> {
    const { fileSystem, logger } = this.#context
    const tail = laterOffsets.map((offset) => new Segment(this.#context, this.path, offset))
    const lastKnown = this.segments.at(-1)
    for (const segment of lastKnown === undefined ? tail : [lastKnown, ...tail]) {
      if (segment !== lastKnown) this.#adopt(segment)
      const syncedSize = segment.size
      await segment.loadIndex()
      const fileSize = await segment.recover(onBatch)
      if (fileSize > segment.size) {
        // A segment is synced before its successor is made, so a crash can tear only the last.
        if (segment !== (tail.at(-1) ?? lastKnown)) throw segment.damagedAt(segment.size)
        const fields = { path: segment.path, offset: segment.nextOffset }
        logger.warn({ ...fields, cutBytes: fileSize - segment.size }, 'Cutting off a torn write')
      }
      // A killed process leaves bytes and names that can be read and yet were never synced.
      if (fileSize > syncedSize) await segment.cutTail()
    }
    if (tail.length > 0) await fileSystem.syncDirectory(this.path)
  }

  #adopt(segment: Segment): void {
    if (segment.baseOffset !== this.nextOffset) {
      const problem = `the segment before it is missing or ends at offset ${this.nextOffset}`
      throw new DamageError(segment.path, problem, SEGMENT_REMEDY)
    }
    this.segments.push(segment)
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
