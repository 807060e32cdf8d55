import { join } from 'node:path'
import type { MetadataImage, PartitionInfo, TopicInfo } from '../controller/metadata-image.js'
import type { TopicRef } from '../controller/topic-planning.js'
import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { OdradekError } from '../runtime/errors.js'
import type { DataDirectory } from '../storage/data-directory.js'
import { Partition, type PartitionContext } from './partition.js'
import type { BrokerSettings } from './settings/broker-settings.js'
import { resolveTopicSettings, type TopicSettings } from './settings/topic-settings.js'

/** A topic, and the replicas of it that this broker holds, by partition index. */
export interface HostedTopic {
  readonly info: TopicInfo
  readonly settings: TopicSettings
  readonly partitions: readonly (Partition | undefined)[]
}

export type { TopicRef }

/** The broker's default cannot ask for more replicas than a topic has. The topic's own value can. */
function minInSyncOf({ config }: TopicInfo, info: PartitionInfo, settings: TopicSettings): number {
  const wanted = settings['min.insync.replicas']
  const { replicas, reassignment } = info
  if ('min.insync.replicas' in config) return wanted
  return Math.min(wanted, (reassignment?.from ?? replicas).length)
}

/** Keeps this broker's partitions in line with the newest metadata image. */
export class Replicas {
  readonly directory: DataDirectory
  /** Called once the image has lost topics. */
  onTopicsDeleted = (): void => {}
  /** Called once a partition that had no records here has some, and when it is deleted. */
  onHolding: (topicId: string, index: number, isHeld: boolean) => void = () => {}
  readonly #settings: BrokerSettings
  readonly #context: PartitionContext
  readonly #deletions = new Set<Promise<void>>()
  readonly #byName = new Map<string, HostedTopic>()
  readonly #byId = new Map<string, HostedTopic>()
  #image: MetadataImage
  #brokerEpoch: number | undefined
  #hasStarted = false

  constructor(
    settings: BrokerSettings,
    directory: DataDirectory,
    context: PartitionContext,
    image: MetadataImage,
  ) {
    this.#settings = settings
    this.directory = directory
    this.#context = context
    this.#image = image
  }

  /** The image that the partitions reflect. */
  get image(): MetadataImage {
    return this.#image
  }

  /** Reconciles with a newer image. Without a `brokerEpoch`, no partition leads or follows. */
  apply(image: MetadataImage, brokerEpoch: number | undefined): void {
    // An image that has admitted this broker is newer than any that its files have known.
    if (!this.#hasStarted && brokerEpoch === undefined) return
    if (!this.#hasStarted) this.#deleteLeftovers(image)
    const previous = this.#image
    const hasNewDefaults = image.brokerConfigs !== previous.brokerConfigs
    const affectsAll =
      hasNewDefaults ||
      brokerEpoch !== this.#brokerEpoch ||
      image.brokerRecords !== previous.brokerRecords
    this.#hasStarted = true
    this.#image = image
    this.#brokerEpoch = brokerEpoch
    if (image.topics === previous.topics && !affectsAll) return
    const deleted = [...this.#byName.values()].filter(
      ({ info }) => image.topics.get(info.name)?.id !== info.id,
    )
    for (const topic of deleted) this.#removeTopic(topic)
    if (deleted.length > 0) this.onTopicsDeleted()
    for (const info of image.topics.values()) {
      const hosted = this.#byId.get(info.id)
      if (affectsAll || info !== hosted?.info)
        this.#reconcile(info, hosted, hasNewDefaults, affectsAll)
    }
  }

  /** Resolves once the files of all that has been deleted so far are gone. */
  async filesDeleted(): Promise<void> {
    await Promise.all(this.#deletions)
  }

  topic(ref: TopicRef): HostedTopic | undefined {
    return 'id' in ref ? this.#byId.get(ref.id) : this.#byName.get(ref.name)
  }

  /** A partition, or the error code that says why it is not here. A miss must cost little. */
  find(ref: TopicRef, index: number): Partition | number {
    const topic = this.topic(ref)
    if (topic === undefined && 'id' in ref) return ErrorCode.UNKNOWN_TOPIC_ID
    if (topic?.info.partitions[index] === undefined) return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    return topic.partitions[index] ?? ErrorCode.NOT_LEADER_OR_FOLLOWER
  }

  /** Deletes what went while this broker was down. Throws for a log that it cannot explain. */
  #deleteLeftovers({ topics, deletedTopicIds }: MetadataImage): void {
    const deletedIds = new Set(deletedTopicIds)
    const leftovers = this.directory.storedPartitions().filter(({ topic, partition, topicId }) => {
      if (topicId !== undefined && deletedIds.has(topicId)) return true
      const info = topics.get(topic)
      const replicas =
        info?.id === (topicId ?? info?.id) ? info?.partitions[partition]?.replicas : undefined
      if (replicas !== undefined) return !replicas.includes(this.#context.nodeId)
      const path = join(this.directory.path, `${topic}-${partition}`)
      throw new OdradekError(
        'DATA_DIRECTORY_MISMATCH',
        `${path} belongs to no topic that this broker knows. Restore the broker's metadata from a ` +
          "newer copy, or move the partition's directory away.",
      )
    })
    for (const { topic, partition, topicId } of leftovers)
      this.#deleteFiles(topic, partition, topicId)
  }

  #deleteFiles(topic: string, index: number, topicId: string | undefined): void {
    if (topicId !== undefined) this.onHolding(topicId, index, false)
    const deletion = this.directory.deletePartition(topic, index)
    this.#deletions.add(deletion)
    void deletion.then(() => this.#deletions.delete(deletion))
  }

  #removeTopic({ info, partitions }: HostedTopic): void {
    const error = new KafkaError(
      ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
      `Topic '${info.name}' has been deleted.`,
    )
    this.#byName.delete(info.name)
    this.#byId.delete(info.id)
    for (const partition of partitions) if (partition !== undefined) this.#remove(partition, error)
  }

  #remove(partition: Partition, error: KafkaError): void {
    partition.remove(error)
    const { topic, index, topicId } = partition.identity
    this.#deleteFiles(topic, index, topicId)
  }

  #reconcile(
    topic: TopicInfo,
    hosted: HostedTopic | undefined,
    hasNewDefaults: boolean,
    affectsAll: boolean,
  ): void {
    const { brokerConfigs, brokerRecords } = this.#image
    const settings =
      hosted?.info.config === topic.config && !hasNewDefaults
        ? hosted.settings
        : resolveTopicSettings(this.#settings, topic.config, brokerConfigs)
    const mayBeUnchanged = !affectsAll && settings === hosted?.settings
    const partitions = topic.partitions.map((info, index) => {
      const existing = hosted?.partitions[index]
      if (mayBeUnchanged && info === hosted.info.partitions[index]) return existing
      if (!info.replicas.includes(this.#context.nodeId)) {
        if (existing === undefined) return undefined
        this.#remove(
          existing,
          new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, `${existing.name} has moved.`),
        )
        return undefined
      }
      const minInSync = minInSyncOf(topic, info, settings)
      const state = { info, settings, minInSync, brokerRecords, brokerEpoch: this.#brokerEpoch }
      existing?.update(state)
      if (existing !== undefined) return existing
      const log = this.directory.partitionLog(topic.name, index, topic.id)
      const identity = { topic: topic.name, topicId: topic.id, index }
      const partition = new Partition(identity, log, this.#context, state)
      if (log.durableOffset === 0)
        partition.onceDurable = () => this.onHolding(topic.id, index, true)
      return partition
    })
    const next = { info: topic, settings, partitions }
    this.#byName.set(topic.name, next)
    this.#byId.set(topic.id, next)
  }
}
