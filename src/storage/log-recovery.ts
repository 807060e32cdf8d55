// Works out what a log's directory holds, whatever ended its last use.

import { join } from 'node:path'
import type { RecordBatch } from '../records/batch.js'
import { DamageError } from './errors.js'
import { LeaderEpochs } from './leader-epochs.js'
import { readCheckpoint, type Checkpoint } from './log-checkpoint.js'
import type { LogContext } from './log-context.js'
import { readTopicId } from './log-owner.js'
import { ProducerStates } from './producer-states.js'
import { sortOut, type Listing } from './segment-names.js'
import { Segment, SEGMENT_REMEDY } from './segment.js'
import { hideBefore } from './time-search.js'

/** A log as a start finds it. */
export interface RecoveredLog {
  readonly topicId: string | undefined
  readonly markedOffset: number | undefined
  readonly startOffset: number
  readonly recoveryPoint: number
  readonly cleanedOffset: number
  readonly segments: Segment[]
  readonly producers: ProducerStates
  readonly epochs: LeaderEpochs
  /** How much had to be read, or undefined if the checkpoint was up to date. */
  readonly tailBytes: number | undefined
}

/** Reads only what the checkpoint does not describe, and cuts only there. Rejects on damage. */
export async function recoverLog(context: LogContext, path: string): Promise<RecoveredLog> {
  const { fileSystem, clock, producerExpirationMs } = context
  const [names, checkpoint] = await Promise.all([
    fileSystem.list(path),
    readCheckpoint(fileSystem, path),
  ])
  const topicId = checkpoint?.topicId ?? (await readTopicId(fileSystem, path))
  const { recoveryPoint = 0, cleanedOffset = 0, startOffset: knownStart = 0 } = checkpoint ?? {}
  const listing = sortOut(names, knownStart)
  const { markedOffset, startOffset, leftovers } = listing
  const producers = new ProducerStates(clock, producerExpirationMs, checkpoint?.producers)
  const epochs = new LeaderEpochs(checkpoint?.epochs)
  let tailBytes = 0
  let replayedOffset = recoveryPoint
  const { segments, areAllKnown } = await loadSegments(
    context,
    path,
    listing,
    checkpoint,
    (batch, segment) => {
      tailBytes += batch.bytes.length
      if (batch.nextOffset <= recoveryPoint) return
      producers.markDurable(producers.append(batch))
      epochs.note(batch.leaderEpoch, Math.max(replayedOffset, segment.baseOffset))
      replayedOffset = batch.nextOffset
    },
  )
  const endOffset = Math.max(startOffset, segments.at(-1)?.nextOffset ?? 0)
  if (endOffset < recoveryPoint) {
    throw new DamageError(path, `the segment at offset ${endOffset} is missing`, SEGMENT_REMEDY)
  }

  // A killed process leaves names that were never synced, and what follows relies on them.
  const mayHaveBeenCut = checkpoint?.precedesCut ?? true
  if (checkpoint?.precedesCut) await segments.at(-1)?.sync()
  const hasNewNames =
    mayHaveBeenCut || !areAllKnown || startOffset > knownStart || leftovers.length > 0
  if (hasNewNames) await fileSystem.syncDirectory(path)
  for (const name of leftovers) await fileSystem.remove(join(path, name))
  // Only its batches could tell that the last segment lies wholly below the start.
  const [first] = segments
  if (first !== undefined && first.baseOffset < startOffset && first.nextOffset <= startOffset) {
    await segments.shift()!.files.remove()
  }
  await hideBefore(segments[0], startOffset)
  return {
    topicId,
    markedOffset,
    startOffset,
    recoveryPoint,
    cleanedOffset,
    segments,
    producers,
    epochs,
    tailBytes: hasNewNames || tailBytes > 0 ? tailBytes : undefined,
  }
}

async function loadSegments(
  context: LogContext,
  path: string,
  { segments: names, startOffset }: Listing,
  checkpoint: Checkpoint | undefined,
  onBatch: (batch: RecordBatch, segment: Segment) => void,
): Promise<{ segments: Segment[]; areAllKnown: boolean }> {
  const summaries = new Map(checkpoint?.segments.map((summary) => [summary[0], summary]))
  const segments: Segment[] = []
  let areAllKnown = true
  for (const [index, name] of names.entries()) {
    const found = summaries.get(name.baseOffset)
    const summary = found?.[1] === name.generation ? found : undefined
    const segment = new Segment(context, path, name, summary)
    const expected = segments.at(-1)?.nextOffset ?? Math.min(startOffset, name.baseOffset)
    if (name.baseOffset !== expected) {
      const problem = `the segment before it is missing or ends at offset ${expected}`
      throw new DamageError(segment.path, problem, SEGMENT_REMEDY)
    }
    if (index < names.length - 1) segment.state = 'sealed'
    const mayHaveGrown = name.generation === 0 && summary === checkpoint?.segments.at(-1)
    if (summary === undefined || mayHaveGrown) {
      await readTail(context, segment, (batch) => onBatch(batch, segment))
    }
    areAllKnown &&= summary !== undefined
    segments.push(segment)
  }
  return { segments, areAllKnown }
}

async function readTail(
  { logger }: LogContext,
  segment: Segment,
  onBatch: (batch: RecordBatch) => void,
): Promise<void> {
  const syncedSize = segment.size
  const fileSize = await segment.recover(onBatch)
  if (fileSize > segment.size) {
    // A segment is synced before it gets a successor or a compacted one its name.
    if (segment.state === 'sealed') throw segment.damagedAt(segment.size)
    const fields = { path: segment.path, offset: segment.nextOffset }
    logger.warn({ ...fields, cutBytes: fileSize - segment.size }, 'Cutting off a torn write')
    await segment.cutTail()
  } else if (fileSize > syncedSize) {
    // A killed process leaves bytes that can be read and yet were never synced.
    await segment.sync()
  }
}
