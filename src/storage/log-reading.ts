// Reads that may span segments. Each step looks its segment up afresh, because retention and
// compaction may have replaced it since the step before.

import { holdsRecords } from '../records/batch.js'
import type { LogDirectory } from './log-directory.js'
import { emptyRead, type ReadLimits, type ReadResult } from './segment.js'
import { findInSegment, type TimedOffset } from './time-search.js'

/**
 * Whole, verified batches from `offset`, up to the end of the segment of the first record. Some
 * clients ask for the same offset for ever when all that they get is batches that compaction has
 * emptied, so it reads on past those.
 */
export async function readBatches(
  directory: LogDirectory,
  offset: number,
  limits: ReadLimits,
): Promise<ReadResult> {
  let result = emptyRead(offset)
  while (result.nextOffset < Math.min(limits.endOffset, directory.nextOffset)) {
    const { bytes, nextOffset } = result
    const maxBytes = limits.maxBytes - bytes.length
    const segment = directory.segmentAt(nextOffset)
    if (segment === undefined || maxBytes < 0) break
    const more = await segment.read(nextOffset, { ...limits, maxBytes })
    result = bytes.length === 0 ? more : { ...more, bytes: Buffer.concat([bytes, more.bytes]) }
    if (more.nextOffset === nextOffset || holdsRecords(more.bytes)) break
  }
  return result
}

/** The first record at or after the start offset whose timestamp is at least `timestamp`. */
export async function findByTime(
  directory: LogDirectory,
  timestamp: number,
): Promise<TimedOffset | undefined> {
  for (let offset = 0; ;) {
    const candidate = directory.segments.find(
      ({ nextOffset, times }) => nextOffset > offset && times.maxLiveTimestamp >= timestamp,
    )
    if (candidate === undefined) return undefined
    const { baseOffset, nextOffset } = candidate
    const found = await findInSegment(directory.segmentAt(baseOffset)!, timestamp)
    if (found === undefined) offset = nextOffset
    // Unless it was deleted during the search.
    else if (found.offset >= directory.startOffset) return found
  }
}
