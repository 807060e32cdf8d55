import { join } from 'node:path'
import { EMPTY_SNAPSHOT, type MetadataImage, type TopicInfo } from '../controller/metadata-image.js'
import type { TopicRef } from '../controller/topic-planning.js'
import { ErrorCode } from '../protocol/errors.js'
import { ZERO_UUID } from '../protocol/schema.js'
import type { Clock } from '../runtime/clock.js'
import { OdradekError } from '../runtime/errors.js'
import type { DataDirectory } from '../storage/data-directory.js'
import { Partition, type PartitionContext } from './partition.js'
import type { BrokerSettings } from './settings/broker-settings.js'
import { resolveTopicSettings } from './settings/topic-settings.js'

/** A topic, and the replicas of it that this broker holds, by partition index. */
export interface HostedTopic {
  readonly info: TopicInfo
  readonly partitions: readonly (Partition | undefined)[]
}

export type { TopicRef }

/** Keeps this broker's partitions in line with the newest metadata image. */
export class Replicas {
  readonly directory: DataDirectory
  /** Called once the image has lost topics. */
  onTopicsDeleted = (): void => {}
  readonly #settings: BrokerSettings
  readonly #context: PartitionContext
  readonly #deletions = new Set<Promise<void>>()
  readonly #byName = new Map<string, HostedTopic>()
  readonly #byId = new Map<string, HostedTopic>()
  #image: MetadataImage = {
    ...EMPTY_SNAPSHOT,
    clusterId: ZERO_UUID,
    controllerId: -1,
    controllerEpoch: -1,
    brokers: [],
  }

  constructor(settings: BrokerSettings, directory: DataDirectory, clock: Clock) {
    this.#settings = settings
    this.directory = directory
    this.#context = { nodeId: settings['node.id'], clock }
  }

  /** The image that the partitions reflect. */
  get image(): MetadataImage {
    return this.#image
  }

  /** Reconciles with `image`, unless it is older than the current one. */
  apply(image: MetadataImage): void {
    const current = this.#image
    if (image.controllerEpoch < current.controllerEpoch || image.version < current.version) return
    if (current.controllerEpoch < 0) this.#deleteLeftovers(image)
    this.#image = image
    const hasNewDefaults = image.brokerConfigs !== current.brokerConfigs
    if (image.topics === current.topics && !hasNewDefaults) return
    const deleted = [...this.#byName.values()].filter(
      ({ info }) => image.topics.get(info.name)?.id !== info.id,
    )
    for (const topic of deleted) this.#remove(topic)
    if (deleted.length > 0) this.onTopicsDeleted()
    for (const info of image.topics.values()) {
      if (hasNewDefaults || info !== current.topics.get(info.name)) this.#reconcile(info)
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

  /** Finishes the deletions that a crash has interrupted. Throws for a log that it cannot explain. */
  #deleteLeftovers(image: MetadataImage): void {
    const leftovers = this.directory.storedPartitions().filter(({ topic, partition, owner }) => {
      const info = image.topics.get(topic)
      const isOfTopic = info !== undefined && info.id === (owner?.topicId ?? info.id)
      if (isOfTopic && partition < info.partitions.length) return false
      // Metadata that has seen a topic made, and does not have it, has also seen it deleted.
      if (
        !isOfTopic &&
        owner?.clusterId === image.clusterId &&
        owner.createdInVersion <= image.version
      )
        return true
      const path = join(this.directory.path, `${topic}-${partition}`)
      throw new OdradekError(
        'DATA_DIRECTORY_MISMATCH',
        `${path} belongs to no topic that this broker knows. Restore the broker's metadata from a ` +
          "newer copy, or move the partition's directory away.",
      )
    })
    for (const { topic, partition } of leftovers) this.#deleteFiles(topic, partition)
  }

  #deleteFiles(topic: string, index: number): void {
    const deletion = this.directory.deletePartition(topic, index)
    this.#deletions.add(deletion)
    void deletion.then(() => this.#deletions.delete(deletion))
  }

  #remove({ info, partitions }: HostedTopic): void {
    this.#byName.delete(info.name)
    this.#byId.delete(info.id)
    for (const [index, partition] of partitions.entries()) {
      if (partition === undefined) continue
      partition.remove()
      this.#deleteFiles(info.name, index)
    }
  }

  #reconcile(info: TopicInfo): void {
    const { nodeId } = this.#context
    const { clusterId, brokerConfigs } = this.#image
    const settings = resolveTopicSettings(this.#settings, info.config, brokerConfigs)
    const owner = { clusterId, topicId: info.id, createdInVersion: info.createdInVersion }
    const existing = this.#byId.get(info.id)?.partitions ?? []
    const partitions = info.partitions.map((state, index) => {
      if (!state.replicas.includes(nodeId)) return undefined
      const partition = existing[index]
      partition?.update(state, settings)
      if (partition !== undefined) return partition
      const log = this.directory.partitionLog(info.name, index, owner)
      return new Partition(`${info.name}[${index}]`, this.#context, log, state, settings)
    })
    const topic = { info, partitions }
    this.#byName.set(info.name, topic)
    this.#byId.set(info.id, topic)
  }
}
