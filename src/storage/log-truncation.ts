// Removes the end of a log. Each step leaves a prefix of it, so a start has nothing to finish.

import { join } from 'node:path'
import type { RecordBatch } from '../records/batch.js'
import { DamageError } from './errors.js'
import { renameMakingRoom } from './file-access.js'
import type { FileSystem } from './file-system.js'
import { LeaderEpochs } from './leader-epochs.js'
import type { LogContent } from './log-checkpoint.js'
import { filesOutside } from './segment-names.js'
import type { Segment } from './segment.js'

/**
 * What is left of a log without the batches that reach past `offset`, which lies within it. It ends
 * where a batch did, even in a compacted stretch, so no batch of the leader's can overlap its end.
 */
export async function contentBefore(log: LogContent, offset: number): Promise<LogContent> {
  const { startOffset } = log
  const index = log.segments.findLastIndex(({ baseOffset }) => baseOffset <= offset)
  const shortened = await log.segments[index]!.prefix(offset)
  const boundary = shortened.nextOffset
  const nextOffset = Math.max(boundary, startOffset)
  const segments = log.segments.slice(0, index)
  if (shortened.size > 0 && boundary > startOffset) segments.push(shortened)
  return {
    startOffset,
    nextOffset,
    dirtyOffset: Math.min(log.dirtyOffset, nextOffset),
    segments,
    epochs: new LeaderEpochs(log.epochs.before(nextOffset)),
    producers: await log.producers.before(boundary, (visit) =>
      scan(log.segments.slice(index), boundary, visit),
    ),
  }
}

/** Durably makes the files of `segments` those of `kept`, which `contentBefore` left of them. */
export async function cutFiles(
  fileSystem: FileSystem,
  directory: string,
  segments: readonly Segment[],
  kept: readonly Segment[],
): Promise<void> {
  for (const { files } of segments.slice(kept.length).reverse()) {
    await files.remove()
    // One at a time, or a power cut could leave a hole.
    await fileSystem.syncDirectory(directory)
  }
  const [whole, shortened] = [segments[kept.length - 1], kept.at(-1)]
  if (whole === undefined || shortened === undefined || whole === shortened) return
  if (whole.path !== shortened.path) {
    // A compacted segment's name says where it ends, so it must go before any batch does.
    await whole.files.close()
    await fileSystem.remove(whole.files.indexPath)
    const indexes = kept.map(({ files }) => files.indexPath)
    await renameMakingRoom(fileSystem, whole.path, shortened.path, () => Promise.resolve(indexes))
    await fileSystem.syncDirectory(directory)
  }
  await shortened.cutTail()
}

/**
 * Durably removes the files of all segments but `live`. Those that a compacted segment or the start
 * offset hides would otherwise be part of the log again, once that is gone.
 */
export async function sweep(
  fileSystem: FileSystem,
  directory: string,
  live: readonly Segment[],
): Promise<void> {
  const names = live.map(({ name }) => name)
  for (const name of filesOutside(await fileSystem.list(directory), names)) {
    await fileSystem.remove(join(directory, name))
  }
  await fileSystem.syncDirectory(directory)
}

async function scan(
  segments: readonly Segment[],
  offset: number,
  visit: (batch: RecordBatch) => boolean,
): Promise<void> {
  let wantsMore = true
  try {
    for (const segment of segments) {
      if (wantsMore) await segment.search(offset, -Infinity, (batch) => (wantsMore = visit(batch)))
    }
  } catch (error) {
    // Damage is no reason to keep the batches that have it.
    if (!(error instanceof DamageError)) throw error
  }
}
