// A reader that is catching up asks for its next stretch only when it has the one before. Reading
// and verifying that meanwhile takes the disk out of its round trip.

import { hold, pooledCopy, release } from '../network/buffer-pool.js'
import { wholeBatches } from '../records/batch.js'
import { KIB, MIB } from '../runtime/byte-size.js'
import type { Clock } from '../runtime/clock.js'
import type { LogDirectory } from './log-directory.js'
import type { ReadLimits, ReadResult, Segment } from './segment.js'

const STRETCH_BYTES = MIB
/** Over all logs together. */
const MAX_STRETCHES = 16
/** A stretch that has waited this long gives way. Giving way sooner would read everything twice. */
const STALE_MS = 1000
/** Smaller reads do not pay for a stretch. */
const MIN_READ_BYTES = 128 * KIB

interface Stretch {
  readonly segment: Segment
  readonly offset: number
  readonly madeAt: number
  /** Undefined if the read failed. The reader's own attempt then reports why. */
  readonly bytes: Promise<Buffer | undefined>
}

/** The verified batches that readers are about to ask for, at most one stretch for each log. */
export class ReadAhead {
  readonly #clock: Clock
  /** The oldest comes first. */
  readonly #stretches = new Map<LogDirectory, Stretch>()
  readonly #lastEnds = new WeakMap<LogDirectory, number>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Whole batches from `offset`, if they have been read ahead. What does not fit is kept. */
  take(
    log: LogDirectory,
    offset: number,
    limits: ReadLimits,
  ): Promise<ReadResult | undefined> | undefined {
    const stretch = this.#stretches.get(log)
    if (stretch?.offset !== offset) return undefined
    if (stretch.segment !== log.segmentAt(offset)) {
      this.drop(log)
      return undefined
    }
    this.#stretches.delete(log)
    return stretch.bytes.then((bytes) => bytes && this.#split(log, stretch, bytes, limits))
  }

  /** Learns of a read, and starts the next if this one began where the one before ended. */
  noteRead(log: LogDirectory, offset: number, read: ReadResult, endOffset: number): void {
    const { nextOffset } = read
    const isInSequence = this.#lastEnds.get(log) === offset
    this.#lastEnds.set(log, nextOffset)
    if (!isInSequence || read.bytes.length < MIN_READ_BYTES || nextOffset >= endOffset) return
    const segment = log.segmentAt(nextOffset)
    // Reads of a compacted segment must also step over gaps and emptied batches.
    if (segment?.name.generation !== 0 || this.#stretches.get(log)?.offset === nextOffset) return
    if (!this.#makeRoom(log)) return
    const limits = { endOffset, maxBytes: STRETCH_BYTES, atLeastOneBatch: false }
    this.#stretches.set(log, {
      segment,
      offset: nextOffset,
      madeAt: this.#clock.monotonic(),
      bytes: segment.read(nextOffset, limits).then(
        ({ bytes }) => bytes,
        () => undefined,
      ),
    })
  }

  /** Forgets what was read ahead of one log. It must, before that is cut. */
  drop(log: LogDirectory): void {
    void this.#stretches.get(log)?.bytes.then((bytes) => bytes && release(bytes))
    this.#stretches.delete(log)
  }

  #split(
    log: LogDirectory,
    stretch: Stretch,
    bytes: Buffer,
    limits: ReadLimits,
  ): ReadResult | undefined {
    let byteLength = 0
    let nextOffset = stretch.offset
    for (const batch of wholeBatches(bytes)) {
      if (byteLength + batch.size > limits.maxBytes || batch.nextOffset > limits.endOffset) break
      byteLength += batch.size
      nextOffset = batch.nextOffset
    }
    const rest = bytes.subarray(byteLength)
    if (rest.length >= MIN_READ_BYTES && this.#makeRoom(log)) {
      hold(rest)
      this.#stretches.set(log, { ...stretch, offset: nextOffset, bytes: Promise.resolve(rest) })
    }
    const part = bytes.subarray(0, byteLength)
    if (2 * byteLength >= STRETCH_BYTES) return { bytes: part, nextOffset }
    // A view would keep the whole stretch alive for as long as the response.
    const copy = pooledCopy([part])
    release(bytes)
    return byteLength === 0 ? undefined : { bytes: copy, nextOffset }
  }

  #makeRoom(log: LogDirectory): boolean {
    this.drop(log)
    if (this.#stretches.size < MAX_STRETCHES) return true
    const [oldestLog, { madeAt }] = this.#stretches.entries().next().value!
    if (this.#clock.monotonic() - madeAt < STALE_MS) return false
    this.drop(oldestLog)
    return true
  }
}
