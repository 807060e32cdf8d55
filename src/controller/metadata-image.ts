import type { Address } from '../network/address.js'

const MAX_DELETED_TOPIC_IDS = 20_000

/** The leader of a partition that has none. */
export const NO_LEADER = -1

/** A registered broker. */
export interface BrokerInfo {
  readonly id: number
  /** Each registration has a higher one than the last, which is how a restart is known. */
  readonly epoch: number
  /** Where clients and other brokers reach it. */
  readonly address: Address
  readonly rack: string | null
  readonly directoryId: string
}

/**
 * A broker's latest registration, as far as the controller has acted on it. Within one epoch, the
 * status only moves on: from `live`, through `stopping` if it stops cleanly, to `down`.
 */
export interface BrokerRecord extends Omit<BrokerInfo, 'address'> {
  readonly status: 'live' | 'stopping' | 'down'
}

/** Who holds a partition and who leads it. */
export interface PartitionInfo {
  /** The preferred leader comes first. During a reassignment, both the old and the new ones. */
  readonly replicas: readonly number[]
  /** Never empty. */
  readonly isr: readonly number[]
  readonly leader: number
  /** Raised when the leader changes. */
  readonly leaderEpoch: number
  /** Raised by any change to the partition. */
  readonly partitionEpoch: number
  /** While there is no leader: for each member of the ISR, the directory that has the records. */
  readonly isrDirectories?: Readonly<Record<number, string>>
  /** The replicas that have left the ISR, the last to leave first. */
  readonly formerIsr?: readonly number[]
  readonly reassignment?: { readonly from: readonly number[]; readonly to: readonly number[] }
}

/** Settings that differ from the defaults, as text. */
export type Overrides = Readonly<Record<string, string>>

/** A topic. A change replaces the object, so an unchanged topic is known by its identity. */
export interface TopicInfo {
  readonly name: string
  readonly id: string
  readonly config: Overrides
  readonly partitions: readonly PartitionInfo[]
}

/** One change to the metadata. It is plain JSON, and is stored as such. */
export type MetadataChange =
  | { readonly type: 'topic'; readonly topic: TopicInfo }
  | {
      readonly type: 'partition'
      readonly topic: string
      readonly index: number
      readonly info: PartitionInfo
    }
  | { readonly type: 'broker'; readonly broker: BrokerRecord }
  | { readonly type: 'topicDeleted'; readonly name: string }
  | { readonly type: 'deletedTopicIds'; readonly ids: readonly string[] }
  | { readonly type: 'brokerConfig'; readonly name: string; readonly config: Overrides }
  | { readonly type: 'producerIds'; readonly nextProducerId: number }

/** What a metadata store holds, at one version. */
export interface MetadataSnapshot {
  /** The number of commits so far. */
  readonly version: number
  readonly topics: ReadonlyMap<string, TopicInfo>
  /** Of the topics deleted last. Only this proves to a returning broker that its files may go. */
  readonly deletedTopicIds: readonly string[]
  /** Every broker that has ever joined. */
  readonly brokerRecords: ReadonlyMap<number, BrokerRecord>
  /** The settings that were changed while running: by node id, and under '' for all nodes. */
  readonly brokerConfigs: ReadonlyMap<string, Overrides>
  /** Every id below this one may have been handed out. Undefined before the first block. */
  readonly nextProducerId: number | undefined
}

/** All that a broker knows of its cluster. It never changes; a newer one replaces it. */
export interface MetadataImage extends MetadataSnapshot {
  readonly clusterId: string
  /** -1 between elections. */
  readonly controllerId: number
  /** The registered brokers that the controller has admitted. */
  readonly brokers: readonly BrokerInfo[]
}

/** The metadata before the first commit. */
export const EMPTY_SNAPSHOT: MetadataSnapshot = {
  version: 0,
  topics: new Map(),
  deletedTopicIds: [],
  brokerRecords: new Map(),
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
  let { brokerRecords, brokerConfigs, nextProducerId } = snapshot
  const deletedIds: string[] = []
  /** The lists that were made here, and so may be changed in place. */
  const copies = new Set<readonly PartitionInfo[]>()
  for (const change of changes) {
    switch (change.type) {
      case 'topic':
        topics ??= new Map(snapshot.topics)
        topics.set(change.topic.name, change.topic)
        break
      case 'partition': {
        topics ??= new Map(snapshot.topics)
        const topic = topics.get(change.topic)!
        const isCopy = copies.has(topic.partitions)
        const partitions = isCopy ? (topic.partitions as PartitionInfo[]) : [...topic.partitions]
        partitions[change.index] = change.info
        copies.add(partitions)
        if (!isCopy) topics.set(topic.name, { ...topic, partitions })
        break
      }
      case 'broker':
        brokerRecords = new Map(brokerRecords).set(change.broker.id, change.broker)
        break
      case 'topicDeleted':
        topics ??= new Map(snapshot.topics)
        deletedIds.push(topics.get(change.name)!.id)
        topics.delete(change.name)
        break
      case 'deletedTopicIds':
        deletedIds.push(...change.ids)
        break
      case 'brokerConfig':
        brokerConfigs = new Map(brokerConfigs).set(change.name, change.config)
        break
      case 'producerIds':
        nextProducerId = change.nextProducerId
    }
  }
  return {
    version,
    topics: topics ?? snapshot.topics,
    deletedTopicIds:
      deletedIds.length === 0
        ? snapshot.deletedTopicIds
        : snapshot.deletedTopicIds.concat(deletedIds).slice(-MAX_DELETED_TOPIC_IDS),
    brokerRecords,
    brokerConfigs,
    nextProducerId,
  }
}

/** The changes that lead from nothing to `snapshot`. */
export function changesOf(snapshot: MetadataSnapshot): MetadataChange[] {
  const { topics, deletedTopicIds, brokerRecords, brokerConfigs, nextProducerId } = snapshot
  return [
    { type: 'deletedTopicIds', ids: deletedTopicIds },
    ...Array.from(brokerRecords.values(), (broker) => ({ type: 'broker', broker }) as const),
    ...Array.from(topics.values(), (topic) => ({ type: 'topic', topic }) as const),
    ...Array.from(
      brokerConfigs,
      ([name, config]) => ({ type: 'brokerConfig', name, config }) as const,
    ),
    ...(nextProducerId === undefined ? [] : [{ type: 'producerIds', nextProducerId } as const]),
  ]
}
