// Searches by timestamp, which leave out the records below a log's start offset.

import { RecordCursor } from '../records/record-cursor.js'
import { NO_TIMESTAMP } from './segment-times.js'
import type { Segment } from './segment.js'

/** A record that was found by its time. */
export interface TimedOffset {
  readonly offset: number
  readonly timestamp: number
  readonly leaderEpoch: number
}

/** A segment's first live record whose timestamp is at least `timestamp`. */
export async function findInSegment(
  segment: Segment,
  timestamp: number,
): Promise<TimedOffset | undefined> {
  const { liveOffset } = segment.times
  let found: TimedOffset | undefined
  await segment.search(liveOffset, timestamp, (batch) => {
    if (batch.maxTimestamp < timestamp) return true
    for (const cursor = new RecordCursor(batch); cursor.next();) {
      if (cursor.timestamp < timestamp || cursor.offset < liveOffset) continue
      found = { offset: cursor.offset, timestamp: cursor.timestamp, leaderEpoch: batch.leaderEpoch }
      return false
    }
    return true
  })
  return found
}

/** Makes searches of a log's first segment leave out what lies below `startOffset`. */
export async function hideBefore(segment: Segment | undefined, startOffset: number): Promise<void> {
  if (segment === undefined) return
  const { times, baseOffset } = segment
  if (startOffset <= Math.max(baseOffset, times.liveOffset)) return
  await times.startAt(startOffset, () =>
    // Deleting records is how one gets past damage, so it makes do with an upper bound.
    maxTimestampFrom(segment, startOffset).catch(() => times.maxLiveTimestamp),
  )
}

/** Reads little, unless the segment's highest timestamp is only found below `offset`. */
async function maxTimestampFrom(segment: Segment, offset: number): Promise<number> {
  const ceiling = segment.times.maxLiveTimestamp
  let max = NO_TIMESTAMP
  await segment.search(offset, ceiling, (batch) => {
    if (batch.baseOffset < offset) {
      for (const cursor = new RecordCursor(batch); cursor.next();) {
        if (cursor.offset >= offset) max = Math.max(max, cursor.timestamp)
      }
    } else if (batch.recordCount > 0) {
      max = Math.max(max, batch.maxTimestamp)
    }
    return max < ceiling
  })
  return max
}
