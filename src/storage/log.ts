import { basename } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { ErrorCode, KafkaError } from '../protocol/errors.js'
import type { RecordBatch } from '../records/batch.js'
import { CutGate } from './cut-gate.js'
import { isShortage, storageError } from './errors.js'
import type { EpochEnd } from './leader-epochs.js'
import type { LogContext } from './log-context.js'
import { LogDirectory } from './log-directory.js'
import { KEEP_EVERYTHING, type LogPolicy } from './log-policy.js'
import { findByTime, readBatches } from './log-reading.js'
import { recoverLog } from './log-recovery.js'
import { LogTrouble } from './log-trouble.js'
import { LogUpkeep } from './log-upkeep.js'
import { LogWriter, type Group } from './log-writer.js'
import type { ProducerStates } from './producer-states.js'
import { sizeOf } from './retention.js'
import { NO_TIMESTAMP } from './segment-times.js'
import type { ReadLimits, ReadResult } from './segment.js'
import { LogTail } from './tail-cache.js'
import type { TimedOffset } from './time-search.js'
import type { Vacate } from './trash.js'

export type { TimedOffset }

/** Learns what became of appended batches. It is never called from within `append`. */
export interface LogListener {
  /** Retention and compaction leave alone all from this offset on. */
  readonly highWatermark: number
  /** The durable offset has moved past this many more bytes. */
  onDurable(byteLength: number): void
  /**
   * Every batch past the durable offset was dropped: for certain, unless the log is offline. It is
   * also called when the log goes offline with no such batch.
   */
  onDiscarded(error: KafkaError): void
}

/** A sequence of batches that grows at its end, and that its policy trims and compacts. */
export class Log {
  readonly #context: LogContext
  readonly #directory: LogDirectory
  readonly #writer: LogWriter
  readonly #upkeep: LogUpkeep
  readonly #gate = new CutGate()
  readonly #tail: LogTail
  readonly #trouble: LogTrouble
  #policy = KEEP_EVERYTHING
  #listener: LogListener | undefined
  #failure: KafkaError | undefined
  #isFailureReported = false
  #isShortOfRoom = false
  #isClosed = false

  private constructor(context: LogContext, directory: LogDirectory, vacate?: Vacate) {
    this.#context = context
    this.#directory = directory
    this.#trouble = new LogTrouble(context.logger, directory.path)
    this.#tail = new LogTail(context.tailCache)
    this.#upkeep = new LogUpkeep(context, directory, this, (bytes) => this.#noteGrowth(bytes))
    this.#writer = new LogWriter(context, directory, vacate, {
      policy: () => this.#policy,
      failure: () => this.#failure,
      onWritten: (group) => this.#onWritten(group),
      onDiscarded: (cause) => this.#onDiscarded(cause),
    })
    directory.onBroken = (cause) => this.#goOffline(cause)
  }

  /** An empty log, whose first write makes its directory, after `vacate` if a deleted one had it. */
  static create(context: LogContext, path: string, vacate?: Vacate): Log {
    return new Log(context, new LogDirectory(context, path), vacate)
  }

  /** Opens an existing directory, whatever ended its last use. Rejects if it is damaged. */
  static async recover(context: LogContext, path: string): Promise<Log> {
    const found = await recoverLog(context, path)
    const log = new Log(context, new LogDirectory(context, path, found))
    if (found.tailBytes !== undefined) log.#noteGrowth(found.tailBytes)
    return log
  }

  /** A change takes effect at once. Nothing is removed until it is first set. */
  get policy(): LogPolicy {
    return this.#policy
  }

  set policy(policy: LogPolicy) {
    // A new policy aborts a compaction.
    if (isDeepStrictEqual(policy, this.#policy)) return
    this.#policy = policy
    this.#upkeep.reviewSoon()
  }

  /** Without one, the log removes nothing by itself. */
  get listener(): LogListener | undefined {
    return this.#listener
  }

  set listener(listener: LogListener | undefined) {
    this.#listener = listener
    this.#upkeep.reviewSoon()
  }

  /** The first offset that may be read. Only `restartAt` lowers it, and no power cut does. */
  get startOffset(): number {
    return this.#directory.startOffset
  }

  /** The offset that the next batch gets. */
  get appendedOffset(): number {
    return this.#writer.appendedOffset
  }

  /** Everything below this offset survives a power cut, and only that can be read. */
  get durableOffset(): number {
    return this.#directory.nextOffset
  }

  /** The highest timestamp of a durable record from the start offset on, or -1. */
  get maxTimestamp(): number {
    const { segments } = this.#directory
    return segments.reduce((max, { times }) => Math.max(max, times.maxLiveTimestamp), NO_TIMESTAMP)
  }

  /** The bytes of its segments. */
  get sizeBytes(): number {
    return sizeOf(this.#directory.segments)
  }

  /** The newest leader epoch of any batch that was appended, or -1. */
  get lastEpoch(): number {
    return this.#directory.epochs.last
  }

  /** Whether a tombstone written elsewhere since this log's last segment began may be gone again. */
  get predatesTombstoneRetention(): boolean {
    const { compacts, deleteRetentionMs } = this.#policy
    const beganAt = this.#directory.segments.findLast(({ size }) => size > 0)?.times.firstWriteMs
    return compacts && (beganAt ?? Infinity) + deleteRetentionMs <= this.#context.clock.now()
  }

  /** Why the log is offline until the broker restarts, or that it has been deleted. */
  get failure(): KafkaError | undefined {
    return this.#failure
  }

  /** What it knows of idempotent producers, as far as a log of the same name needs it. */
  get producers(): Pick<ProducerStates, 'highestId' | 'inheritExpired'> {
    return this.#directory.producers
  }

  get topicId(): string | undefined {
    return this.#directory.topicId
  }

  /** Whether it has neither records nor a topic. */
  get isBlank(): boolean {
    return this.appendedOffset === 0 && this.topicId === undefined
  }

  /** Dedicates the log to a topic. Returns false if its files belong to another. */
  claimFor(topicId: string): boolean {
    return (this.#directory.topicId ??= topicId) === topicId
  }

  /** The newest epoch with batches that is at most `leaderEpoch`, and the offset after them. */
  endOfEpoch(leaderEpoch: number): EpochEnd | undefined {
    return this.#directory.epochs.endOf(leaderEpoch, this.appendedOffset)
  }

  /** The leader epoch of the batch at `offset`, even if it is gone, or of the last before it. */
  epochAt(offset: number): number | undefined {
    return this.#directory.epochs.at(offset)
  }

  /**
   * Gives a valid batch its offset, returns that, and schedules its write. The bytes are the log's
   * from here on. A batch that its producer has sent before only gets its earlier offset back,
   * and the append time that it was stored with.
   */
  append(batch: RecordBatch): number {
    this.#checkWritable()
    return this.#writer.append(batch)
  }

  /**
   * Like `append`, for a batch of the leader's, which keeps its offset and is taken on trust. It may
   * leave a gap, and the first of an empty log may begin below the start.
   */
  appendReplicated(batch: RecordBatch): void {
    this.#checkWritable()
    const { baseOffset, nextOffset } = batch
    const { appendedOffset } = this
    const lowestOffset = appendedOffset === this.startOffset ? 0 : appendedOffset
    if (baseOffset < lowestOffset || nextOffset <= Math.max(baseOffset, appendedOffset)) {
      throw new KafkaError(
        ErrorCode.OFFSET_OUT_OF_RANGE,
        `A batch from offset ${baseOffset} to ${nextOffset} cannot follow ${this.#name}, which ends at ${appendedOffset}.`,
      )
    }
    this.#writer.enqueue(batch)
  }

  /**
   * Durably removes every batch that reaches past `offset`, so the log may then end below it. At or
   * below the start, it is `restartAt`. After a failure the log is unchanged or offline.
   */
  truncateTo(offset: number): Promise<void> {
    return this.#cut(offset, async () => {
      if (offset <= this.startOffset) await this.#restart(offset)
      else if (offset < this.durableOffset) await this.#directory.truncate(offset)
    })
  }

  /** Durably forgets all records, epochs and producers, and both starts and ends at `offset`. */
  restartAt(offset: number): Promise<void> {
    return this.#cut(offset, () => this.#restart(offset))
  }

  /** Resolves once nothing is being written or cut, or is undefined if that is so. Never rejects. */
  atRest(): Promise<void> | undefined {
    return (this.#gate.pending ?? this.#writer.drained)?.then(() => this.atRest())
  }

  /** Whole, verified batches from the first that reaches `offset`, up to the end of a segment. */
  async read(offset: number, limits: ReadLimits): Promise<ReadResult> {
    while (this.#gate.pending) await this.#gate.pending
    this.#checkUsable()
    if (offset < this.startOffset) throw this.#outOfRange(offset)
    // Compaction may have changed any other segment.
    const last = this.#directory.segments.at(-1)
    const isInOpenSegment = last?.state === 'open' && offset >= last.baseOffset
    const cached = isInOpenSegment ? this.#tail.read(offset, limits) : undefined
    if (cached !== undefined) return cached
    const { readAhead } = this.#context
    const directory = this.#directory
    this.#gate.enter()
    try {
      const taken = readAhead.take(directory, offset, limits)
      const read = (taken && (await taken)) ?? (await readBatches(directory, offset, limits))
      const isUsable = !this.#isClosed && this.#failure === undefined
      if (isUsable) readAhead.noteRead(directory, offset, read, limits.endOffset)
      return read
    } catch (error) {
      throw this.#trouble.readFailed(error)
    } finally {
      this.#gate.leave()
    }
  }

  /** Says that a reader has reached the end, so that what comes next is worth keeping in memory. */
  follow(): void {
    this.#tail.follow()
  }

  /** The first durable record from the start offset on whose timestamp is at least `timestamp`. */
  async findByTime(timestamp: number): Promise<TimedOffset | undefined> {
    while (this.#gate.pending) await this.#gate.pending
    this.#checkUsable()
    this.#gate.enter()
    try {
      return await findByTime(this.#directory, timestamp)
    } catch (error) {
      throw this.#trouble.readFailed(error)
    } finally {
      this.#gate.leave()
    }
  }

  /**
   * Raises the start offset to `offset`, which is at most the durable one, and resolves when that
   * is durable. The segments that lie wholly below it are removed next.
   */
  async deleteBefore(offset: number): Promise<void> {
    while (this.#gate.pending) await this.#gate.pending
    this.#checkUsable()
    if (!Number.isInteger(offset) || offset > this.durableOffset) throw this.#outOfRange(offset)
    this.#gate.enter()
    try {
      await this.#directory.raiseStart(offset)
    } catch (error) {
      throw this.#failure ?? storageError(`Could not delete records of ${this.#name}.`, error)
    } finally {
      this.#gate.leave()
    }
    this.#noteGrowth(0)
    this.#upkeep.reviewSoon()
  }

  /** Does the retention and compaction that are due, without waiting for their alarm. Never rejects. */
  tidy(): Promise<void> {
    return this.#upkeep.tidy()
  }

  /** Moves the recovery point up to the durable offset. Never rejects. */
  async checkpoint(): Promise<void> {
    await this.#directory.checkpoint().catch((error: unknown) => {
      if (isShortage(error)) this.#trouble.warn(error, 'Could not write a checkpoint')
    })
  }

  /** Refuses further work, aborts compaction, writes what is queued, and checkpoints. */
  async close(): Promise<void> {
    this.#isClosed = true
    await Promise.all([this.#upkeep.stop(), this.atRest()])
    await this.#directory.settle()
    await this.#context.writers.run(() => this.checkpoint())
  }

  /**
   * Ends the log at once, so that it can be deleted. Resolves when nothing uses its files any more,
   * to whether it has any.
   */
  async abandon(): Promise<boolean> {
    const listener = this.#listener
    const message = `The partition ${this.#name} has been deleted.`
    const failure = new KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
    this.#listener = undefined
    this.#fail(failure)
    this.#context.checkpointer.forget(this)
    listener?.onDiscarded(failure)
    await this.#upkeep.stop()
    return this.#directory.abandon()
  }

  get #name(): string {
    return basename(this.#directory.path)
  }

  #checkUsable(): void {
    if (this.#failure !== undefined) throw this.#failure
    if (!this.#isClosed) return
    throw new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, `The log ${this.#name} is closed.`)
  }

  #checkWritable(): void {
    this.#checkUsable()
    if (this.#gate.pending === undefined) return
    throw new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, `${this.#name} is being truncated.`)
  }

  async #cut(offset: number, action: () => Promise<void>): Promise<void> {
    this.#checkUsable()
    if (!Number.isSafeInteger(offset) || offset < 0) throw this.#outOfRange(offset)
    await this.#gate.cut(async () => {
      await this.#writer.drained
      this.#context.readAhead.drop(this.#directory)
      try {
        await this.#upkeep.pauseFor(action)
      } catch (error) {
        throw this.#failure ?? storageError(`Could not truncate ${this.#name}.`, error)
      }
      this.#writer.appendedOffset = this.durableOffset
      this.#tail.clear()
      this.#noteGrowth(0)
    })
  }

  async #restart(offset: number): Promise<void> {
    await this.#writer.vacate()
    await this.#directory.restart(offset)
  }

  #noteGrowth(bytes: number): void {
    if (this.#failure === undefined) this.#context.checkpointer.noteGrowth(this, bytes)
  }

  #onWritten(group: Group): void {
    this.#isShortOfRoom = false
    for (const batch of group.batches) this.#tail.add(batch)
    this.#listener?.onDurable(group.byteLength)
    this.#noteGrowth(group.byteLength)
    if (group.beginsSegment) this.#upkeep.reviewSoon()
    else this.#upkeep.reviewEventually()
  }

  #onDiscarded(cause: unknown): void {
    if (this.#failure === undefined && !this.#isShortOfRoom) {
      this.#isShortOfRoom = true
      this.#trouble.warn(cause, 'Refusing writes until there is room')
      this.#upkeep.reviewSoon()
    }
    this.#isFailureReported = this.#failure !== undefined
    this.#listener?.onDiscarded(
      this.#failure ?? storageError(`The broker has no room to write to ${this.#name}.`, cause),
    )
  }

  #fail(failure: KafkaError): void {
    this.#failure = failure
    this.#directory.refuseChanges(failure)
    void this.#upkeep.stop()
  }

  #goOffline(cause: unknown): void {
    if (this.#failure !== undefined) return
    this.#fail(this.#trouble.wentOffline(cause))
    // A write that is under way has its outcome first.
    void Promise.resolve(this.#writer.drained).then(() => {
      if (!this.#isFailureReported) this.#onDiscarded(cause)
    })
  }

  #outOfRange(offset: number): KafkaError {
    return new KafkaError(
      ErrorCode.OFFSET_OUT_OF_RANGE,
      `Offset ${offset} is outside ${this.#name}, which runs from ${this.startOffset} to ${this.durableOffset}.`,
    )
  }
}
