import { MIB } from '../../runtime/byte-size.js'
import type { Clock } from '../../runtime/clock.js'

const SLICE_MS = 1
/** Reading the clock for each record would show in a profile. */
const RECORDS_PER_CHECK = 32
/** In a batch of this size, so many records can take far longer than a slice. */
const LARGE_BATCH_BYTES = 2 * MIB

/** Thrown through a compaction that is no longer wanted, or whose segments have been deleted. */
export class Aborted extends Error {}

/** Cuts long work into slices, between which the event loop serves clients. */
export class Pacer {
  readonly #clock: Clock
  readonly #isWanted: () => boolean
  #sliceEnd: number
  #records = 0

  constructor(clock: Clock, isWanted: () => boolean) {
    this.#clock = clock
    this.#isWanted = isWanted
    this.#sliceEnd = clock.monotonic() + SLICE_MS
  }

  /** Whether it is time to `pause`. */
  isDue(): boolean {
    return this.#clock.monotonic() >= this.#sliceEnd
  }

  /** The same, cheap enough to ask after every record of a batch that holds `batchBytes`. */
  isDueAfterRecord(batchBytes: number): boolean {
    if (++this.#records < RECORDS_PER_CHECK && batchBytes < LARGE_BATCH_BYTES) return false
    this.#records = 0
    return this.isDue()
  }

  async pause(): Promise<void> {
    await new Promise<void>((resolve) => this.#clock.defer(resolve))
    this.checkWanted()
    this.#sliceEnd = this.#clock.monotonic() + SLICE_MS
  }

  /** Throws {@link Aborted} if the work should stop. */
  checkWanted(): void {
    if (!this.#isWanted()) throw new Aborted()
  }
}
