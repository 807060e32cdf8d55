// What elections and reassignments share: each is about many partitions, and goes to the controller.

import { ErrorCode, errorName } from '../../protocol/errors.js'
import type { OdradekError } from '../../runtime/errors.js'
import { nameOf, type TopicPartition } from '../consumer/record.js'
import type { Operation } from './operation.js'
import { Snapshot } from './snapshot.js'
import type { PartitionDescription } from './topics.js'
import type { Change } from './visibility.js'

/** A partition, and where it was when it was looked up. */
export interface PartitionState extends TopicPartition, PartitionDescription {}

/** The controller's verdict on one partition. */
export interface Verdict {
  readonly errorCode: number
  readonly errorMessage: string | null
}

/** Undefined if the snapshot has no such partition. */
export function stateIn(
  snapshot: Snapshot,
  { topic, partition }: TopicPartition,
): PartitionState | undefined {
  const description = snapshot.topics.get(topic)?.partitions[partition]
  return description && { topic, ...description }
}

/** The error for a partition that the controller has refused. */
export function refusalOf(
  operation: Operation,
  partition: TopicPartition,
  { errorCode, errorMessage }: Verdict,
): OdradekError {
  const reason = `${nameOf(partition)}: ${errorMessage || errorName(errorCode)}`
  // It was there when the call began, so it has been deleted.
  return errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    ? operation.refusal(errorCode, reason)
    : operation.errorOf(errorCode, reason)!
}

/** A change that a broker shows once `isDone` holds for each partition that still exists. */
export function partitionChange<Item extends TopicPartition>(
  summary: string,
  items: readonly Item[],
  isDone: (shown: PartitionState, item: Item) => boolean,
): Change {
  const names = [...new Set(items.map(({ topic }) => topic))]
  return {
    summary,
    absence: 'still lists a partition as it was',
    async isShownBy(exchange) {
      const snapshot = await Snapshot.takeAt(exchange, names)
      return items.every((item) => {
        const shown = stateIn(snapshot, item)
        return shown === undefined || isDone(shown, item)
      })
    },
  }
}
