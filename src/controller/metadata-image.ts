import type { Address } from '../network/address.js'

/** A live broker. */
export interface BrokerInfo {
  readonly id: number
  /** Where clients reach it. */
  readonly address: Address
  readonly directoryId: string
}

/** Who holds a partition and who leads it. */
export interface PartitionInfo {
  readonly replicas: readonly number[]
  readonly isr: readonly number[]
  readonly leader: number
  /** Raised when the leader changes. */
  readonly leaderEpoch: number
  /** Raised by any change to the partition. */
  readonly partitionEpoch: number
}

/** Settings that differ from the defaults, as text. */
export type Overrides = Readonly<Record<string, string>>

/** A topic. A change replaces the object, so an unchanged topic is known by its identity. */
export interface TopicInfo {
  readonly name: string
  readonly id: string
  /** The first version of the metadata that has it. If a later one has not, it was deleted. */
  readonly createdInVersion: number
  readonly config: Overrides
  readonly partitions: readonly PartitionInfo[]
}

/** One change to the metadata. It is plain JSON, and is stored as such. */
export type MetadataChange =
  | { readonly type: 'topic'; readonly topic: TopicInfo }
  | { readonly type: 'topicDeleted'; readonly name: string }
  | { readonly type: 'brokerConfig'; readonly name: string; readonly config: Overrides }
  | { readonly type: 'producerIds'; readonly nextProducerId: number }

/** What a metadata store holds, at one version. */
export interface MetadataSnapshot {
  /** The number of commits so far. */
  readonly version: number
  readonly topics: ReadonlyMap<string, TopicInfo>
  /** The settings that were changed while running: by node id, and under '' for all nodes. */
  readonly brokerConfigs: ReadonlyMap<string, Overrides>
  /** Every id below this one may have been handed out. Undefined before the first block. */
  readonly nextProducerId: number | undefined
}

/** All that a broker knows of its cluster. It never changes; a newer one replaces it. */
export interface MetadataImage extends MetadataSnapshot {
  readonly clusterId: string
  readonly controllerId: number
  readonly controllerEpoch: number
  readonly brokers: readonly BrokerInfo[]
}

/** The metadata before the first commit. */
export const EMPTY_SNAPSHOT: MetadataSnapshot = {
  version: 0,
  topics: new Map(),
  brokerConfigs: new Map(),
  nextProducerId: undefined,
}

/** The snapshot that `changes` lead to. What they leave alone keeps its identity. */
export function applyChanges(
  snapshot: MetadataSnapshot,
  changes: Iterable<MetadataChange>,
  version: number,
): MetadataSnapshot {
  let topics: Map<string, TopicInfo> | undefined
  let { brokerConfigs, nextProducerId } = snapshot
  for (const change of changes) {
    switch (change.type) {
      case 'topic':
        topics ??= new Map(snapshot.topics)
        topics.set(change.topic.name, change.topic)
        break
      case 'topicDeleted':
        topics ??= new Map(snapshot.topics)
        topics.delete(change.name)
        break
      case 'brokerConfig':
        brokerConfigs = new Map(brokerConfigs).set(change.name, change.config)
        break
      case 'producerIds':
        nextProducerId = change.nextProducerId
    }
  }
  return { version, topics: topics ?? snapshot.topics, brokerConfigs, nextProducerId }
}

/** The changes that lead from nothing to `snapshot`. */
export function changesOf(snapshot: MetadataSnapshot): MetadataChange[] {
  const { topics, brokerConfigs, nextProducerId } = snapshot
  return [
    ...Array.from(topics.values(), (topic) => ({ type: 'topic', topic }) as const),
    ...Array.from(
      brokerConfigs,
      ([name, config]) => ({ type: 'brokerConfig', name, config }) as const,
    ),
    ...(nextProducerId === undefined ? [] : [{ type: 'producerIds', nextProducerId } as const]),
  ]
}
