// The file that spares a restart from reading a whole log.

import { join } from 'node:path'
import type { FileSystem } from './file-system.js'
import type { EpochStart, LeaderEpochs } from './leader-epochs.js'
import type { ProducerSnapshot, ProducerStates } from './producer-states.js'
import type { Segment, SegmentSummary } from './segment.js'
import { readState, writeState } from './state-file.js'

/** Its name in a log's directory. */
export const CHECKPOINT_FILE = 'checkpoint.json'
const REMEDY = 'Delete it, and the next start rebuilds it from the segments.'

/** What a checkpoint is taken of. */
export interface LogContent {
  readonly startOffset: number
  readonly nextOffset: number
  readonly dirtyOffset: number
  readonly segments: readonly Segment[]
  readonly producers: ProducerStates
  readonly epochs: LeaderEpochs
}

/** A log as it once was. Segments may have been added, compacted and deleted since. */
export interface Checkpoint {
  /** A copy, so that a restart has one file less to read. */
  readonly topicId: string | undefined
  readonly startOffset: number
  /** All below it was synced, and is reflected in `producers` and `epochs`. */
  readonly recoveryPoint: number
  /** No key occurs twice below it. */
  readonly cleanedOffset: number
  readonly segments: readonly SegmentSummary[]
  readonly producers: ProducerSnapshot
  readonly epochs: readonly EpochStart[]
  /** Whether what lay past the recovery point was about to be removed. */
  readonly precedesCut: boolean
}

/** The checkpoint of the log in `directory`, if it has one. */
export function readCheckpoint(
  fileSystem: FileSystem,
  directory: string,
): Promise<Checkpoint | undefined> {
  return readState(fileSystem, join(directory, CHECKPOINT_FILE), REMEDY)
}

/** Stores a checkpoint durably. */
export function writeCheckpoint(
  fileSystem: FileSystem,
  directory: string,
  checkpoint: Checkpoint,
): Promise<void> {
  return writeState(fileSystem, join(directory, CHECKPOINT_FILE), checkpoint)
}
