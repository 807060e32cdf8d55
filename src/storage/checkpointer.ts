import { Alarm } from '../runtime/alarm.js'
import { MIB } from '../runtime/byte-size.js'
import type { Clock } from '../runtime/clock.js'

/** About how much a restart after a crash has to read, over all logs together. */
const MAX_TAIL_BYTES = 256 * MIB

/** A log, as far as checkpoints are concerned. */
export interface Checkpointable {
  /** Never rejects. */
  checkpoint(): Promise<void>
}

interface Tail {
  bytes: number
  readonly dueAt: number
}

/** Checkpoints logs one at a time, when their tails grow old or, together, too long. */
export class Checkpointer {
  readonly #clock: Clock
  readonly #intervalMs: number
  readonly #alarm: Alarm
  /** The tail that began first comes first. */
  readonly #tails = new Map<Checkpointable, Tail>()
  #totalBytes = 0
  #running: Promise<void> | undefined
  #isStopped = false

  constructor(clock: Clock, intervalMs: number) {
    this.#clock = clock
    this.#intervalMs = intervalMs
    this.#alarm = new Alarm(clock, () => this.#startIfDue())
  }

  /** Notes that `log` has grown past its recovery point. */
  noteGrowth(log: Checkpointable, bytes: number): void {
    const tail = this.#tails.get(log)
    if (tail !== undefined) tail.bytes += bytes
    else this.#tails.set(log, { bytes, dueAt: this.#clock.monotonic() + this.#intervalMs })
    this.#totalBytes += bytes
    if (tail === undefined || this.#totalBytes > MAX_TAIL_BYTES) this.#startIfDue()
  }

  /** Lets go of a log that has been deleted. */
  forget(log: Checkpointable): void {
    this.#totalBytes -= this.#tails.get(log)?.bytes ?? 0
    this.#tails.delete(log)
  }

  /** Starts no more checkpoints, and resolves when the current one is done. */
  async stop(): Promise<void> {
    this.#isStopped = true
    this.#alarm.cancel()
    await this.#running
  }

  #startIfDue(): void {
    const [oldest] = this.#tails
    if (oldest === undefined || this.#running !== undefined || this.#isStopped) return
    const isTooLong = this.#totalBytes > MAX_TAIL_BYTES
    const [log, { bytes, dueAt }] = isTooLong ? this.#longest(oldest) : oldest
    if (!isTooLong && dueAt > this.#clock.monotonic()) {
      this.#alarm.ringBy(dueAt)
      return
    }
    this.#tails.delete(log)
    this.#totalBytes -= bytes
    this.#running = log.checkpoint().then(() => {
      this.#running = undefined
      this.#startIfDue()
    })
  }

  /** Each checkpoint costs the same syncs, and a busy log would outgrow a queue of quiet ones. */
  #longest(first: [Checkpointable, Tail]): [Checkpointable, Tail] {
    let longest = first
    for (const entry of this.#tails) if (entry[1].bytes > longest[1].bytes) longest = entry
    return longest
  }
}
