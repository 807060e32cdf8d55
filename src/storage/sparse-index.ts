import { KIB } from '../runtime/byte-size.js'

/** Every batch starts less than this far after the entry that precedes it. */
export const INDEX_INTERVAL_BYTES = 32 * KIB

/** Where a batch starts, in the log and in its segment's file. */
export interface BatchStart {
  readonly offset: number
  readonly position: number
}

// An entry is three little-endian doubles. Each column only ever grows.
const OFFSET = 0
const POSITION = 8
const MAX_EARLIER_TIMESTAMP = 16
const ENTRY_BYTES = 24

/** Finds the neighbourhood of an offset or a time in one segment. */
export class SparseIndex {
  readonly #baseOffset: number
  #entries: Buffer
  #count: number

  /** @param stored What `bytes` returned earlier. */
  constructor(baseOffset: number, stored: Buffer = Buffer.alloc(0)) {
    this.#baseOffset = baseOffset
    this.#entries = stored
    this.#count = stored.length / ENTRY_BYTES
  }

  /** The entries in their stored form. Later entries only add to the end. */
  get bytes(): Buffer {
    return this.#entries.subarray(0, this.#count * ENTRY_BYTES)
  }

  /** Takes note of the next batch, and of the highest timestamp that comes before it. */
  note(offset: number, position: number, maxEarlierTimestamp: number): void {
    const lastPosition = this.#count === 0 ? 0 : this.#field(this.#count - 1, POSITION)
    if (position - lastPosition < INDEX_INTERVAL_BYTES) return
    const start = this.#count++ * ENTRY_BYTES
    if (start === this.#entries.length) {
      // Not from Node's shared pool, a slice of which would keep all of it alive.
      const grown = Buffer.alloc(2 * (start + ENTRY_BYTES))
      this.#entries.copy(grown)
      this.#entries = grown
    }
    this.#entries.writeDoubleLE(offset, start + OFFSET)
    this.#entries.writeDoubleLE(position, start + POSITION)
    this.#entries.writeDoubleLE(maxEarlierTimestamp, start + MAX_EARLIER_TIMESTAMP)
  }

  /** Where to start looking for the batch that holds `offset`. */
  startForOffset(offset: number): BatchStart {
    return this.#lastBelow(OFFSET, offset + 1)
  }

  /** Where to start looking for the first record at or after `timestamp`. */
  startForTime(timestamp: number): BatchStart {
    return this.#lastBelow(MAX_EARLIER_TIMESTAMP, timestamp)
  }

  /** The index as it was before it took note of the batch at `position`. */
  before(position: number): SparseIndex {
    const entries = Buffer.alloc(this.#countBelow(POSITION, position) * ENTRY_BYTES)
    this.#entries.copy(entries)
    return new SparseIndex(this.#baseOffset, entries)
  }

  /** The highest timestamp before a position that `startForOffset` returned, unless that is 0. */
  maxTimestampBefore(position: number): number {
    return this.#field(this.#countBelow(POSITION, position), MAX_EARLIER_TIMESTAMP)
  }

  #countBelow(column: number, limit: number): number {
    return countLeading(this.#count, (entry) => this.#field(entry, column) < limit)
  }

  #lastBelow(column: number, limit: number): BatchStart {
    const entry = this.#countBelow(column, limit) - 1
    if (entry < 0) return { offset: this.#baseOffset, position: 0 }
    return { offset: this.#field(entry, OFFSET), position: this.#field(entry, POSITION) }
  }

  #field(entry: number, column: number): number {
    return this.#entries.readDoubleLE(entry * ENTRY_BYTES + column)
  }
}

/** How many of `length` items pass `test`, given that those that pass come first. */
export function countLeading(length: number, test: (index: number) => boolean): number {
  let low = 0
  let high = length
  while (low < high) {
    const middle = (low + high) >>> 1
    if (test(middle)) low = middle + 1
    else high = middle
  }
  return low
}
