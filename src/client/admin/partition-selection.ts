import { ErrorCode } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { ConfigError } from '../../runtime/errors.js'
import { anObject, arrayOf, type Rules } from '../../runtime/options.js'
import type { Addressed } from '../cluster/topic-groups.js'
import { topicName } from '../consumer/options.js'
import { byPartition, nameOf, type TopicPartition } from '../consumer/record.js'
import { partitionsOf } from '../consumer/targets.js'
import type { Broker } from './dispatch.js'
import type { Operation } from './operation.js'
import { snapshotWith, type Snapshot } from './snapshot.js'

/** Some partitions: all those of `topics`, and those in `partitions`. Each must exist. */
export interface PartitionSelection {
  readonly topics?: readonly string[]
  readonly partitions?: readonly TopicPartition[]
}

/** A partition, with its topic's id and its leader as they were when it was looked up. */
export interface LocatedPartition extends Addressed {
  readonly leader: Broker | undefined
}

/** The rules for the options of a {@link PartitionSelection}. */
export const selectionRules: Rules<PartitionSelection> = {
  topics: arrayOf(topicName),
  partitions: arrayOf(anObject),
}

/** Whether the caller has chosen at all. An empty array chooses nothing, never everything. */
export function isSelection({ topics, partitions }: PartitionSelection): boolean {
  return topics !== undefined || partitions !== undefined
}

/** Checks what {@link selectionRules} cannot. */
export function checkSelection(method: string, selection: PartitionSelection): void {
  if (!isSelection(selection)) {
    throw new ConfigError(`${method} needs the option 'topics' or 'partitions'.`)
  }
  partitionsOf(method, selection.partitions ?? [])
}

/** The selected partitions, each once and in order. */
export async function select(
  operation: Operation,
  { topics = [], partitions = [] }: PartitionSelection,
): Promise<LocatedPartition[]> {
  const snapshot = await snapshotWith(operation, [...topics, ...partitions.map((p) => p.topic)])
  const ofTopics = topics.flatMap((topic) =>
    snapshot.topic(topic).partitions.map(({ partition }) => ({ topic, partition })),
  )
  return distinct([...ofTopics, ...partitions]).map((wanted) => {
    const located = locate(snapshot, wanted)
    if (located !== undefined) return located
    const reason = `topic "${wanted.topic}" has no partition ${wanted.partition}`
    throw operation.refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, reason)
  })
}

/** Undefined if the snapshot has no such partition. */
export function locate(
  snapshot: Snapshot,
  { topic, partition }: TopicPartition,
): LocatedPartition | undefined {
  const description = snapshot.topics.get(topic)
  const leaderId = description?.partitions[partition]?.leader
  if (leaderId === undefined) return undefined
  const leader = leaderId === null ? undefined : snapshot.brokers.get(leaderId)
  return { topic, partition, topicId: description?.id ?? ZERO_UUID, leader }
}

/** Each partition once, in order. */
export function distinct(partitions: readonly TopicPartition[]): TopicPartition[] {
  return [...new Map(partitions.map((each) => [nameOf(each), each])).values()].sort(byPartition)
}
