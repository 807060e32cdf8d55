import { basename } from 'node:path'
import { ErrorCode, KafkaError } from '../protocol/errors.js'
import type { RecordBatch } from '../records/batch.js'
import { corruptBatch } from '../records/errors.js'
import { RecordCursor } from '../records/record-cursor.js'
import { Queue } from '../runtime/queue.js'
import { DamageError, isShortage, storageError } from './errors.js'
import { LeaderEpochs, type EpochEnd } from './leader-epochs.js'
import type { LogContext } from './log-context.js'
import { LogDirectory } from './log-directory.js'
import type { LogOwner } from './log-owner.js'
import { KEEP_EVERYTHING, type LogPolicy } from './log-policy.js'
import { ProducerStates, type ProducerState } from './producer-states.js'
import { emptyRead, type ReadLimits, type ReadResult } from './segment.js'

/** Learns what became of appended batches. It is never called from within `append`. */
export interface LogListener {
  /** Retention and compaction leave alone all from this offset on. */
  readonly highWatermark: number
  /** The durable offset has moved past this many more bytes. */
  onDurable(byteLength: number): void
  /** Every batch past the durable offset was dropped. Unless the log is offline, for certain. */
  onDiscarded(error: KafkaError): void
}

/** A record that was found by its time. */
export interface TimedOffset {
  readonly offset: number
  readonly timestamp: number
  readonly leaderEpoch: number
}

interface Unwritten {
  readonly batch: RecordBatch
  readonly producer: ProducerState | undefined
}

/** The batches of one write. */
interface Group {
  readonly baseOffset: number
  readonly nextOffset: number
  readonly chunks: readonly Buffer[]
  readonly byteLength: number
}

/**
 * An append-only sequence of batches. Appending only decides and queues; one write at a time then
 * takes everything that is queued, so that one sync serves many requests.
 */
export class Log {
  policy: LogPolicy = KEEP_EVERYTHING
  listener: LogListener | undefined
  readonly #context: LogContext
  readonly #directory: LogDirectory
  readonly #producers: ProducerStates
  readonly #epochs = new LeaderEpochs()
  readonly #unwritten = new Queue<Unwritten>()
  #appendedOffset: number
  #writing: Promise<void> | undefined
  /** Kept for one turn, in which the readers that were waiting for it take it from memory. */
  #justWritten: Group | undefined
  #failure: KafkaError | undefined
  #isShortOfRoom = false
  #isClosed = false
  #reportedDamage: string | undefined

  private constructor(context: LogContext, directory: LogDirectory, producers: ProducerStates) {
    this.#context = context
    this.#directory = directory
    this.#producers = producers
    this.#appendedOffset = directory.nextOffset
  }

  /** An empty log, whose directory is made by its first write. */
  static create(context: LogContext, path: string): Log {
    const producers = new ProducerStates(context.clock, context.producerExpirationMs)
    return new Log(context, new LogDirectory(context, path), producers)
  }

  /** Opens an existing directory, whatever ended its last use. Rejects if it is damaged. */
  static async recover(context: LogContext, path: string): Promise<Log> {
    const directory = new LogDirectory(context, path)
    const { producers, tailBytes } = await directory.recover()
    const log = new Log(context, directory, producers)
    if (tailBytes > 0) context.checkpointer.noteGrowth(log, tailBytes)
    return log
  }

  /** The first offset that the log holds. */
  get startOffset(): number {
    return this.#directory.segments[0]?.baseOffset ?? 0
  }

  /** The offset that the next batch gets. */
  get appendedOffset(): number {
    return this.#appendedOffset
  }

  /** Everything below this offset survives a power cut, and only that can be read. */
  get durableOffset(): number {
    return this.#directory.nextOffset
  }

  /** The highest timestamp of a durable record, or -1. */
  get maxTimestamp(): number {
    return this.#directory.segments.reduce((max, each) => Math.max(max, each.maxTimestamp), -1)
  }

  /** The bytes of its segments. */
  get sizeBytes(): number {
    return this.#directory.segments.reduce((sum, each) => sum + each.size, 0)
  }

  /** Why the log is offline, if it is. It stays so until the broker restarts. */
  get failure(): KafkaError | undefined {
    return this.#failure
  }

  /** Whether it has neither records nor a topic. */
  get isBlank(): boolean {
    return this.#appendedOffset === 0 && this.#directory.owner === undefined
  }

  /** Dedicates the log to a topic. Returns false if its files belong to another. */
  claimFor(owner: LogOwner): boolean {
    return (this.#directory.owner ??= owner).topicId === owner.topicId
  }

  get owner(): LogOwner | undefined {
    return this.#directory.owner
  }

  get lastEpoch(): number {
    return this.#epochs.last
  }

  endOfEpoch(leaderEpoch: number): EpochEnd | undefined {
    return this.#epochs.endOf(leaderEpoch, this.#appendedOffset)
  }

  epochAt(offset: number): number | undefined {
    return this.#epochs.at(offset)
  }

  deleteBefore(offset: number): Promise<void> {
    return Promise.reject(storageError(`Cannot delete before ${offset}.`, 'Not built yet.'))
  }

  /**
   * Gives a valid batch its offset, returns that, and schedules its write. The bytes are the log's
   * from here on. A batch that its producer has sent before only gets its earlier offset back.
   */
  append(batch: RecordBatch): number {
    this.#checkUsable()
    const earlierOffset = this.#producers.check(batch)
    if (earlierOffset !== undefined) return earlierOffset
    const baseOffset = this.#appendedOffset
    batch.baseOffset = baseOffset
    this.#appendedOffset = batch.nextOffset
    this.#epochs.note(batch.leaderEpoch, baseOffset)
    this.#unwritten.push({ batch, producer: this.#producers.append(batch) })
    this.#writing ??= this.#writeAll()
    return baseOffset
  }

  /** Whole, verified batches from the one that holds `offset`, up to the end of their segment. */
  async read(offset: number, limits: ReadLimits): Promise<ReadResult> {
    this.#checkUsable()
    if (offset >= Math.min(limits.endOffset, this.durableOffset)) return emptyRead(offset)
    const fresh = this.#justWritten
    if (
      fresh?.baseOffset === offset &&
      fresh.nextOffset <= limits.endOffset &&
      fresh.byteLength <= limits.maxBytes
    ) {
      const { chunks, nextOffset } = fresh
      return { bytes: chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks), nextOffset }
    }
    try {
      return await this.#directory.segmentAt(offset).read(offset, limits)
    } catch (error) {
      throw this.#readFailure(error)
    }
  }

  /** The first durable record whose timestamp is at least `timestamp`. */
  async findByTime(timestamp: number): Promise<TimedOffset | undefined> {
    this.#checkUsable()
    const found = this.#directory.segments.find((segment) => segment.maxTimestamp >= timestamp)
    if (found === undefined) return undefined
    try {
      const batch = await this.#directory.segmentAt(found.baseOffset).findByTime(timestamp)
      const { leaderEpoch } = batch
      for (const cursor = new RecordCursor(batch); cursor.next();) {
        if (cursor.timestamp < timestamp) continue
        return { offset: cursor.offset, timestamp: cursor.timestamp, leaderEpoch }
      }
      return undefined
    } catch (error) {
      throw this.#readFailure(error)
    }
  }

  /** Moves the recovery point up to the durable offset. Never rejects; calls must not overlap. */
  async checkpoint(): Promise<void> {
    if (this.#failure !== undefined) return
    try {
      await this.#directory.checkpoint(this.#producers)
    } catch (error) {
      if (isShortage(error)) this.#warn(error, 'Could not write a checkpoint')
      else this.#goOffline(error)
    }
  }

  /** Refuses further work, writes what is queued, and checkpoints. */
  async close(): Promise<void> {
    this.#isClosed = true
    await this.#writing
    await this.#context.writers.run(() => this.checkpoint())
  }

  get #name(): string {
    return basename(this.#directory.path)
  }

  #checkUsable(): void {
    if (this.#failure !== undefined) throw this.#failure
    if (!this.#isClosed) return
    throw new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, `The log ${this.#name} is closed.`)
  }

  async #writeAll(): Promise<void> {
    const { clock, writers } = this.#context
    // Requests that have arrived in the same turn share the first write.
    await new Promise<void>((resolve) => clock.defer(resolve))
    while (this.#unwritten.length > 0) await writers.run(() => this.#writeOnce())
    this.#writing = undefined
  }

  async #writeOnce(): Promise<void> {
    let group: Group
    try {
      if (this.#failure !== undefined) throw this.#failure
      group = await this.#writeGroup()
    } catch (error) {
      await this.#discardUnwritten(error)
      return
    }
    this.#isShortOfRoom = false
    this.#justWritten = group
    this.#context.clock.defer(() => (this.#justWritten = undefined))
    this.listener?.onDurable(group.byteLength)
    this.#context.checkpointer.noteGrowth(this, group.byteLength)
  }

  /** Writes the queued batches that fit one segment. Those queued meanwhile wait for the next. */
  async #writeGroup(): Promise<Group> {
    const firstBytes = this.#unwritten.at(0)!.batch.bytes.length
    const segment =
      this.#directory.segmentWithRoom(firstBytes, this.policy.segmentBytes) ??
      (await this.#directory.roll())
    const roomBytes = Math.max(firstBytes, this.policy.segmentBytes - segment.size)
    const chunks: Buffer[] = []
    let byteLength = 0
    while (chunks.length < this.#unwritten.length) {
      const { bytes } = this.#unwritten.at(chunks.length)!.batch
      if (byteLength + bytes.length > roomBytes) break
      chunks.push(bytes)
      byteLength += bytes.length
    }
    const baseOffset = segment.nextOffset
    await segment.write(chunks)
    for (let left = chunks.length; left > 0; left--) {
      const { batch, producer } = this.#unwritten.shift()!
      segment.extend(batch)
      this.#producers.markDurable(producer)
    }
    return { baseOffset, nextOffset: segment.nextOffset, chunks, byteLength }
  }

  async #discardUnwritten(cause: unknown): Promise<void> {
    if (!isShortage(cause)) this.#goOffline(cause)
    // Even offline: a restart would find these bytes in the page cache and take them for stored.
    await this.#directory.segments
      .at(-1)
      ?.cutTail()
      .catch((error: unknown) => {
        // A file that cannot be opened for want of descriptors was not written to either.
        if (!isShortage(error) || (cause as NodeJS.ErrnoException).syscall !== 'open') {
          this.#goOffline(error)
        }
      })
    this.#unwritten.takeAll()
    this.#producers.discardAppended()
    this.#appendedOffset = this.durableOffset
    if (this.#failure === undefined && !this.#isShortOfRoom) {
      this.#isShortOfRoom = true
      this.#warn(cause, 'Refusing writes until there is room')
    }
    this.listener?.onDiscarded(
      this.#failure ?? storageError(`The broker has no room to write to ${this.#name}.`, cause),
    )
  }

  #goOffline(cause: unknown): void {
    if (this.#failure !== undefined) return
    const what = `The log ${this.#name} is offline. Check the broker's disk, then restart it.`
    this.#failure = storageError(what, cause)
    this.#context.logger.error({ path: this.#directory.path, err: cause }, 'A log went offline')
  }

  #readFailure(error: unknown): KafkaError {
    if (!(error instanceof DamageError)) {
      this.#warn(error, 'Could not read a log')
      return storageError(`Could not read the log ${this.#name}.`, error)
    }
    // Clients retry, and once is enough for the operator.
    if (error.message !== this.#reportedDamage) {
      this.#reportedDamage = error.message
      this.#context.logger.error({ path: this.#directory.path, err: error }, 'A log is damaged')
    }
    return corruptBatch(error.message, error)
  }

  #warn(err: unknown, message: string): void {
    this.#context.logger.warn({ path: this.#directory.path, err }, message)
  }
}
