import type { LogDirectory } from '../log-directory.js'
import type { LogPolicy } from '../log-policy.js'
import { sizeOf } from '../retention.js'
import type { Segment } from '../segment.js'

/** What compaction asks of a log. */
export interface CompactionPlan {
  /** The log's first segments, to be cleaned now. Empty if nothing is due. */
  readonly segments: readonly Segment[]
  /** When something may become due, even if nothing is written. */
  readonly dueAtMs: number
}

/** Decides whether a log is dirty enough, has waited long enough, or has tombstones to drop. */
export function planCompaction(
  { segments, dirtyOffset }: Pick<LogDirectory, 'segments' | 'dirtyOffset'>,
  policy: LogPolicy,
  highWatermark: number,
  nowMs: number,
): CompactionPlan {
  if (!policy.compacts) return { segments: [], dueAtMs: Infinity }
  const clean: Segment[] = []
  const dirty: Segment[] = []
  let ripeAtMs = Infinity
  for (const segment of segments) {
    if (segment.state !== 'sealed' || segment.nextOffset > highWatermark) break
    const oldEnoughAtMs = segment.times.newestMs + policy.minCompactionLagMs
    if (segment.nextOffset <= dirtyOffset) {
      clean.push(segment)
    } else if (policy.minCompactionLagMs === 0 || oldEnoughAtMs <= nowMs) {
      dirty.push(segment)
    } else {
      ripeAtMs = oldEnoughAtMs
      break
    }
  }

  const dirtyBytes = sizeOf(dirty)
  const isDirtyEnough =
    dirtyBytes > 0 && dirtyBytes >= policy.minCleanableRatio * (dirtyBytes + sizeOf(clean))
  const overdueAtMs = (dirty[0]?.times.firstWriteMs ?? Infinity) + policy.maxCompactionLagMs
  const dirtyDueAtMs = Math.min(overdueAtMs, earliestHorizonMs(dirty))
  const cleanDueAtMs = earliestHorizonMs(clean)
  const dueAtMs = Math.min(ripeAtMs, dirtyDueAtMs, cleanDueAtMs)
  if (isDirtyEnough || dirtyDueAtMs <= nowMs) return { segments: [...clean, ...dirty], dueAtMs }
  // Without the dirty part, only the segments that hold those tombstones need to be read.
  return { segments: cleanDueAtMs <= nowMs ? clean : [], dueAtMs }
}

function earliestHorizonMs(segments: readonly Segment[]): number {
  return segments.reduce((min, { times }) => Math.min(min, times.deleteHorizonMs), Infinity)
}
