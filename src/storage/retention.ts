import type { LogPolicy } from './log-policy.js'
import type { Segment } from './segment.js'

/** What retention asks of a log. */
export interface RetentionPlan {
  /** The log should start here, or later. */
  readonly startOffset: number
  /** When more will expire, even if nothing is written. */
  readonly dueAtMs: number
}

/** Picks the oldest segments that have expired, or without which the log still has its full size. */
export function planRetention(
  segments: readonly Segment[],
  { deletes, retentionMs, retentionBytes }: LogPolicy,
  highWatermark: number,
  nowMs: number,
): RetentionPlan {
  let startOffset = 0
  if (!deletes) return { startOffset, dueAtMs: Infinity }
  let surplusBytes = retentionBytes < 0 ? -Infinity : sizeOf(segments) - retentionBytes
  for (const { baseOffset, nextOffset, size, times } of segments) {
    if (nextOffset === baseOffset || nextOffset > highWatermark) break
    const dueAtMs = retentionMs < 0 ? Infinity : times.newestMs + retentionMs
    if (dueAtMs > nowMs && size > surplusBytes) return { startOffset, dueAtMs }
    surplusBytes -= size
    startOffset = nextOffset
  }
  return { startOffset, dueAtMs: Infinity }
}

/** The bytes of some segments together. */
export function sizeOf(segments: readonly Segment[]): number {
  return segments.reduce((sum, { size }) => sum + size, 0)
}
