import type { Replicas } from '../replicas.js'
import { readPartition, type PartitionRead } from './partition-read.js'
import type { SessionPartition } from './session-partition.js'

/** One reading of some partitions, in order, within a response's size limit. */
export interface Pass {
  readonly reads: ReadonlyMap<SessionPartition, PartitionRead>
  readonly byteLength: number
  /** Whether waiting would not help: something failed, or there is more than was returned. */
  readonly isFinal: boolean
}

/** Reads `members`. Only the first batch of all may exceed a limit. */
export async function readPass(
  members: readonly SessionPartition[],
  replicas: Replicas,
  maxResponseBytes: number,
): Promise<Pass> {
  const reads = new Map<SessionPartition, PartitionRead>()
  let roomBytes = maxResponseBytes
  let byteLength = 0
  let isFinal = false
  for (const member of members) {
    const { wanted } = member
    const maxBytes = Math.max(0, Math.min(wanted.partitionMaxBytes, roomBytes))
    const room = { maxBytes, atLeastOneBatch: byteLength === 0 }
    const read = await readPartition(member.lookUp(replicas), wanted, room, member.follower)
    const { records } = read.answer
    reads.set(member, read)
    byteLength += records.length
    isFinal ||= read.isFinal
    // A read that finds only too large a batch has still cost that much.
    if (read.hasRecords) roomBytes -= records.length || maxBytes
  }
  return { reads, byteLength, isFinal }
}
