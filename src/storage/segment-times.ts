import type { RecordBatch } from '../records/batch.js'

/** The timestamp of a record that has none. */
export const NO_TIMESTAMP = -1
/** As far ahead of the broker's clock as Kafka, by default, lets a timestamp be. */
const MAX_TRUSTED_LEAD_MS = 3_600_000

/** What searches, rolling, retention and compaction need to know about time in one segment. */
export class SegmentTimes {
  /** The highest timestamp of any record. */
  maxTimestamp: number
  /** The highest timestamp of a record at or after `liveOffset`. */
  maxLiveTimestamp: number
  /** The log's start offset if that lies within the segment, or else 0. */
  liveOffset: number
  /** When its first batch was written, by the broker's clock. Infinity until then. */
  firstWriteMs: number
  /**
   * What its age counts from: the highest timestamp, except that the broker's clock stands in for
   * one that is missing, and caps one so far ahead that it would keep the segment for ever.
   */
  newestMs: number
  /** When the first of its tombstones may go. Infinity if none has been cleaned. */
  deleteHorizonMs: number
  #maxRecentTimestamp = NO_TIMESTAMP

  /** @param stored What `stored` returned earlier, in which JSON has made null of Infinity. */
  constructor(stored: readonly (number | null)[]) {
    this.maxTimestamp = stored[0] ?? NO_TIMESTAMP
    this.maxLiveTimestamp = stored[1] ?? NO_TIMESTAMP
    this.liveOffset = stored[2] ?? 0
    this.firstWriteMs = stored[3] ?? Infinity
    this.newestMs = stored[4] ?? NO_TIMESTAMP
    this.deleteHorizonMs = stored[5] ?? Infinity
  }

  get stored(): number[] {
    const { maxTimestamp, maxLiveTimestamp, liveOffset, firstWriteMs, newestMs } = this
    return [
      maxTimestamp,
      maxLiveTimestamp,
      liveOffset,
      firstWriteMs,
      newestMs,
      this.deleteHorizonMs,
    ]
  }

  /** Takes note of the segment's next batch. */
  note(batch: RecordBatch, nowMs: number): void {
    const timestamp = batch.maxTimestamp
    const trustedMs = timestamp < 0 ? nowMs : Math.min(timestamp, nowMs + MAX_TRUSTED_LEAD_MS)
    this.newestMs = Math.max(this.newestMs, trustedMs)
    this.firstWriteMs = Math.min(this.firstWriteMs, nowMs)
    this.deleteHorizonMs = Math.min(this.deleteHorizonMs, batch.deleteHorizonMs ?? Infinity)
    if (batch.recordCount === 0) return
    this.maxTimestamp = Math.max(this.maxTimestamp, timestamp)
    this.maxLiveTimestamp = Math.max(this.maxLiveTimestamp, timestamp)
    this.#maxRecentTimestamp = Math.max(this.#maxRecentTimestamp, timestamp)
  }

  /** Being rewritten makes no record younger. */
  inheritAge(sources: readonly SegmentTimes[]): void {
    const newestMs = sources.reduce((max, each) => Math.max(max, each.newestMs), NO_TIMESTAMP)
    this.newestMs = this.newestMs < 0 ? newestMs : Math.min(this.newestMs, newestMs)
    this.firstWriteMs = sources.reduce((min, each) => Math.min(min, each.firstWriteMs), Infinity)
  }

  /** Takes from the segment that this is a prefix of what the batches alone do not tell. */
  inheritFromWhole(whole: SegmentTimes): void {
    const isByClock = this.maxTimestamp < 0 || whole.newestMs > whole.maxTimestamp
    this.newestMs = isByClock ? whole.newestMs : Math.min(whole.newestMs, this.maxTimestamp)
    this.firstWriteMs = whole.firstWriteMs
  }

  /** Moves `liveOffset`. Batches may be noted while `findMax` looks through those before them. */
  async startAt(offset: number, findMax: () => Promise<number>): Promise<void> {
    this.#maxRecentTimestamp = NO_TIMESTAMP
    const found = await findMax()
    this.maxLiveTimestamp = Math.max(found, this.#maxRecentTimestamp)
    this.liveOffset = offset
  }
}
