// Partitions, as the commands that work across topics see them.

import type { Admin, PartitionDescription, TopicPartition } from '../../index.js'
import type { Cell } from '../report.js'

const MAX_NAMED = 5

/** A partition, and the brokers that hold it. */
export interface Partition extends TopicPartition, PartitionDescription {}

/** The columns with which a table of partitions begins. */
export const partitionColumns: Record<string, (item: TopicPartition) => Cell> = {
  TOPIC: ({ topic }) => topic,
  PARTITION: ({ partition }) => partition,
}

/** As in `orders[3]`. */
export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}[${partition}]`
}

/** The first few names, for a sentence. */
export function namesOf(partitions: readonly TopicPartition[]): string {
  const rest = partitions.length - MAX_NAMED
  const named = partitions.slice(0, MAX_NAMED).map(nameOf).join(', ')
  return rest > 0 ? `${named} and ${rest} more` : named
}

/** The items by the names of their partitions. */
export function byName<Item extends TopicPartition>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [nameOf(item), item]))
}

/** The topics of some partitions, each once. */
export function topicsOf(partitions: readonly TopicPartition[]): string[] {
  return [...new Set(partitions.map(({ topic }) => topic))]
}

/** Every partition of the named topics, or of all topics including the brokers' own. */
export async function partitionsOf(admin: Admin, names?: readonly string[]): Promise<Partition[]> {
  const topics = await admin.describeTopics({ names, includeInternal: true })
  return topics.flatMap(({ name, partitions }) =>
    partitions.map((partition) => ({ topic: name, ...partition })),
  )
}

/** The present state of each of `wanted`, in that order. Throws for one that does not exist. */
export async function lookUp(
  admin: Admin,
  wanted: readonly TopicPartition[],
): Promise<Partition[]> {
  const found = byName(await partitionsOf(admin, topicsOf(wanted)))
  return wanted.map((each) => {
    const partition = found.get(nameOf(each))
    if (partition !== undefined) return partition
    throw new Error(`Topic ${each.topic} has no partition ${each.partition}.`)
  })
}

/** How many of a partition's replicas must be in sync for `acks=all`, given how many it has. */
export async function minInSyncOf(
  admin: Admin,
  topics: readonly string[],
): Promise<(topic: string, replicaCount: number) => number> {
  const configs = await admin.describeTopicConfigs({ topics })
  return (topic, replicaCount) => {
    const entry = configs.get(topic)?.find(({ name }) => name === 'min.insync.replicas')
    const minimum = Number(entry?.value ?? 1)
    // A broker's default asks for no more replicas than there are.
    return entry?.source === 'topic' ? minimum : Math.min(minimum, replicaCount)
  }
}
