import type { Connection } from '../../network/connection.js'
import { IsolationLevel } from '../../protocol/apis/fetch.js'
import { ListOffsets, OffsetQuery } from '../../protocol/apis/list-offsets.js'
import { UNRESOLVED, type AssignedPartition } from './assigned-partition.js'
import type { PartitionRequest, ReaderParts } from './partition-request.js'

/** What anyone but a broker gives as its replica id. */
export const CONSUMER_REPLICA_ID = -1

/**
 * Asks for the next offset that each partition lacks. For a time, the end is looked up first:
 * if no record is that late, reading starts there, and nothing written in between is skipped.
 */
export async function lookUpOffsets(
  parts: ReaderParts,
  connection: Connection,
  request: PartitionRequest,
): Promise<void> {
  // Fixed now, because `wantsEnd` can be set while the request is out.
  const askedForEnd = new Set(
    request.groups
      .remaining()
      .map(({ source }) => source)
      .filter(needsEnd),
  )
  const { topics } = await connection.request(ListOffsets, {
    replicaId: CONSUMER_REPLICA_ID,
    isolationLevel: IsolationLevel[parts.config.isolationLevel],
    timeoutMs: parts.config.requestTimeoutMs,
    topics: request.groups.map((name, _topicId, asked) => ({
      name,
      partitions: asked.map(({ source }) => ({
        partitionIndex: source.partition,
        currentLeaderEpoch: source.leaderEpoch,
        timestamp: queryOf(source),
      })),
    })),
  })
  for (const { name, partitions } of topics) {
    const unanswered = request.groups.of(name)
    for (const { partitionIndex, errorCode, offset } of partitions) {
      const source = request.accept(unanswered, partitionIndex)
      if (source === undefined || !request.check(source, errorCode)) continue
      if (askedForEnd.has(source)) applyEnd(source, offset)
      else applyStart(parts, source, offset)
    }
  }
}

function needsEnd({ wantsEnd, endOffset, lookup, endBeforeLookup }: AssignedPartition): boolean {
  const precedesTime = typeof lookup === 'object' && endBeforeLookup === UNRESOLVED
  return wantsEnd || endOffset === UNRESOLVED || precedesTime
}

function queryOf(source: AssignedPartition): number {
  const { lookup } = source
  if (lookup === undefined || needsEnd(source)) return OffsetQuery.latest
  return typeof lookup === 'object' ? lookup.timestamp : OffsetQuery[lookup]
}

function applyEnd(source: AssignedPartition, offset: number): void {
  source.knownEnd = source.endBeforeLookup = offset
  source.wantsEnd = false
  if (source.endOffset === UNRESOLVED) source.endOffset = offset
}

function applyStart(parts: ReaderParts, source: AssignedPartition, offset: number): void {
  source.position = source.fetchOffset = offset < 0 ? source.endBeforeLookup : offset
  source.lookup = undefined
  if (source.displacement !== undefined) parts.onDisplaced(source)
}
