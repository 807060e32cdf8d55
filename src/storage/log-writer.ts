import { hold, release } from '../network/buffer-pool.js'
import type { RecordBatch } from '../records/batch.js'
import { Queue } from '../runtime/queue.js'
import { isShortage } from './errors.js'
import type { LogContext } from './log-context.js'
import type { LogDirectory } from './log-directory.js'
import { maxSegmentAgeMs, type LogPolicy } from './log-policy.js'
import type { ProducerState } from './producer-states.js'
import { hideBefore } from './time-search.js'
import type { Vacate } from './trash.js'

/** The batches of one write. */
export interface Group {
  /** Whoever keeps one beyond `onWritten` must `hold` its bytes. */
  readonly batches: readonly RecordBatch[]
  readonly byteLength: number
  readonly beginsSegment: boolean
}

/** A log, as far as its writer is concerned. */
export interface WriterHost {
  policy(): LogPolicy
  /** Once there is one, no file is touched. */
  failure(): Error | undefined
  onWritten(group: Group): void
  /** Every batch that was not yet written has been dropped. */
  onDiscarded(cause: unknown): void
}

interface Unwritten {
  readonly batch: RecordBatch
  readonly producer: ProducerState | undefined
}

/**
 * Appends to a log. Appending only decides and queues; one write at a time then takes everything
 * that is queued, so that one sync serves many requests.
 */
export class LogWriter {
  /** The offset that the next batch gets. */
  appendedOffset: number
  /** Resolves when nothing is queued. Undefined if nothing is. */
  drained: Promise<void> | undefined
  readonly #context: LogContext
  readonly #directory: LogDirectory
  readonly #host: WriterHost
  readonly #unwritten = new Queue<Unwritten>()
  #vacate: Vacate | undefined

  constructor(
    context: LogContext,
    directory: LogDirectory,
    vacate: Vacate | undefined,
    host: WriterHost,
  ) {
    this.#context = context
    this.#directory = directory
    this.#vacate = vacate
    this.#host = host
    this.appendedOffset = directory.nextOffset
  }

  /** Queues a batch and returns its offset, or returns the offset that it got before. */
  append(batch: RecordBatch): number {
    const earlierOffset = this.#directory.producers.check(batch)
    if (earlierOffset !== undefined) return earlierOffset
    const baseOffset = this.appendedOffset
    batch.baseOffset = baseOffset
    this.enqueue(batch)
    return baseOffset
  }

  /** Queues a batch that has its offset. */
  enqueue(batch: RecordBatch): void {
    const { producers, epochs } = this.#directory
    epochs.note(batch.leaderEpoch, this.appendedOffset)
    this.appendedOffset = batch.nextOffset
    hold(batch.bytes)
    this.#unwritten.push({ batch, producer: producers.append(batch) })
    this.drained ??= this.#writeAll()
  }

  /** Resolves once no deleted log has the directory's name any more. */
  async vacate(): Promise<void> {
    await this.#vacate?.()
    this.#vacate = undefined
  }

  async #writeAll(): Promise<void> {
    const { clock, writers } = this.#context
    // Requests that have arrived in the same turn share the first write.
    await new Promise<void>((resolve) => clock.defer(resolve))
    while (this.#unwritten.length > 0) {
      // Not in a writer's slot, which other logs need meanwhile.
      if (this.#vacate !== undefined) await this.#awaitVacancy()
      else await writers.run(() => (this.#directory.latestWrite = this.#writeOnce()))
    }
    this.drained = undefined
  }

  async #awaitVacancy(): Promise<void> {
    try {
      await this.vacate()
    } catch (error) {
      if (!isShortage(error)) this.#directory.onBroken(error)
      this.#discard(error)
    }
  }

  async #writeOnce(): Promise<void> {
    const failure = this.#host.failure()
    if (failure !== undefined) return this.#discard(failure)
    let group: Group
    try {
      group = await this.#writeGroup()
    } catch (error) {
      await this.#undoWrite(error)
      return this.#discard(error)
    }
    this.#host.onWritten(group)
    for (const { bytes } of group.batches) release(bytes)
  }

  /** Writes the queued batches that fit one segment. Those queued meanwhile wait for the next. */
  async #writeGroup(): Promise<Group> {
    const directory = this.#directory
    const policy = this.#host.policy()
    const first = this.#unwritten.at(0)!.batch
    const segment =
      directory.segmentWithRoom(first, policy.segmentBytes, maxSegmentAgeMs(policy)) ??
      (await directory.roll(first.baseOffset))
    const roomBytes = Math.max(first.bytes.length, policy.segmentBytes - segment.size)
    const chunks: Buffer[] = []
    let byteLength = 0
    let hasGaps = false
    for (let offset = segment.nextOffset; chunks.length < this.#unwritten.length;) {
      const { batch } = this.#unwritten.at(chunks.length)!
      const { bytes } = batch
      const jumps = batch.baseOffset !== offset
      if (byteLength + bytes.length > roomBytes || (jumps && !segment.name.hasGaps)) break
      hasGaps ||= jumps
      offset = batch.nextOffset
      chunks.push(bytes)
      byteLength += bytes.length
    }
    const beginsSegment = segment.size === 0
    await (hasGaps ? segment.writeWithGaps(chunks) : segment.write(chunks))
    const nowMs = this.#context.clock.now()
    const batches = chunks.map(() => {
      const { batch, producer } = this.#unwritten.shift()!
      segment.extend(batch, nowMs)
      directory.producers.markDurable(producer)
      return batch
    })
    if (batches[0]!.baseOffset < directory.startOffset)
      await hideBefore(segment, directory.startOffset)
    return { batches, byteLength, beginsSegment }
  }

  async #undoWrite(cause: unknown): Promise<void> {
    const directory = this.#directory
    if (!isShortage(cause)) directory.onBroken(cause)
    const last = directory.segments.at(-1)
    if (last === undefined || last.state === 'sealed') return
    // Even offline: a restart would find these bytes in the page cache and take them for stored.
    await last.cutTail().catch((error: unknown) => {
      // A file that cannot be opened for want of descriptors was not written to either.
      if (!isShortage(error) || (cause as NodeJS.ErrnoException).syscall !== 'open') {
        directory.onBroken(error)
      }
    })
  }

  #discard(cause: unknown): void {
    const { producers, epochs, nextOffset } = this.#directory
    this.#unwritten.takeAll()
    producers.discardAppended()
    epochs.truncate(nextOffset)
    this.appendedOffset = nextOffset
    this.#host.onDiscarded(cause)
  }
}
