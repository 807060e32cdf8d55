import { countLeading } from './sparse-index.js'

/** A leader epoch, and the offset of the first batch that was written in it. */
export type EpochStart = readonly [leaderEpoch: number, startOffset: number]

/** Where a leader epoch ends in a log. */
export interface EpochEnd {
  readonly leaderEpoch: number
  readonly endOffset: number
}

/** The epoch of a batch that no leader has stamped. */
const NO_EPOCH = -1

/** Which leader wrote each stretch of a log, so that diverging copies can be told (KIP-101). */
export class LeaderEpochs {
  /** Both epochs and offsets rise. */
  #starts: readonly EpochStart[]

  constructor(starts: readonly EpochStart[] = []) {
    this.#starts = starts
  }

  /** The newest epoch, or -1. */
  get last(): number {
    return this.#starts.at(-1)?.[0] ?? NO_EPOCH
  }

  /**
   * Takes note of the batch that follows the log's `endOffset`. A gap before it counts to its epoch,
   * which at worst makes another replica drop, and fetch again, more than it had to.
   */
  note(leaderEpoch: number, endOffset: number): void {
    if (leaderEpoch > this.last) this.#starts = [...this.#starts, [leaderEpoch, endOffset]]
  }

  /** The newest epoch that is at most `leaderEpoch`, and where it ends (KIP-279). */
  endOf(leaderEpoch: number, logEndOffset: number): EpochEnd | undefined {
    const count = this.#count(([epoch]) => epoch <= leaderEpoch)
    const found = this.#starts[count - 1]
    return found && { leaderEpoch: found[0], endOffset: this.#starts[count]?.[1] ?? logEndOffset }
  }

  /** The epoch in which `offset` was written. */
  at(offset: number): number | undefined {
    return this.#starts[this.#count(([, start]) => start <= offset) - 1]?.[0]
  }

  /** The epochs that start below `offset`. */
  before(offset: number): EpochStart[] {
    return this.#starts.filter(([, start]) => start < offset)
  }

  /** Forgets the epochs that start at or after `offset`. */
  truncate(offset: number): void {
    this.#starts = this.before(offset)
  }

  #count(test: (start: EpochStart) => boolean): number {
    return countLeading(this.#starts.length, (index) => test(this.#starts[index]!))
  }
}
