import type { Response } from '../../protocol/api.js'
import { Metadata } from '../../protocol/apis/metadata.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { topicError } from '../cluster/cluster-view.js'
import { endpointAt } from '../cluster/network-client.js'
import { anyBroker, dispatchOne, type Broker } from './dispatch.js'
import type { Exchange } from './exchange.js'
import { FinalError, type Operation } from './operation.js'
import type { TopicDescription } from './topics.js'

type MetadataResponse = Response<typeof Metadata>

/** What one broker says about the cluster. An Admin asks anew each time, and caches nothing. */
export class Snapshot {
  readonly clusterId: string | null
  readonly controller: Broker | undefined
  /** The live brokers, in the order of their ids. */
  readonly brokers = new Map<number, Broker & { readonly rack: string | null }>()
  readonly topics = new Map<string, TopicDescription>()
  readonly #errorCodes = new Map<string, number>()

  /** Asks any broker about `topics`, or with null about all. */
  static take(operation: Operation, topics: Iterable<string> | null = []): Promise<Snapshot> {
    const names = topics && [...new Set(topics)]
    return dispatchOne(operation, anyBroker, 'metadata', (exchange) =>
      Snapshot.takeAt(exchange, names),
    )
  }

  /** Asks one broker, once. */
  static async takeAt(exchange: Exchange, names: readonly string[] | null): Promise<Snapshot> {
    const response = await exchange.request(Metadata, {
      topics: names && names.map((name) => ({ name })),
      allowAutoTopicCreation: false,
    })
    if (response.brokers.length === 0) {
      const message = `The broker at ${exchange.broker} knows no brokers yet.`
      throw new KafkaError(ErrorCode.LEADER_NOT_AVAILABLE, message)
    }
    return new Snapshot(response)
  }

  private constructor({ clusterId, controllerId, brokers, topics }: MetadataResponse) {
    this.clusterId = clusterId
    for (const broker of [...brokers].sort((a, b) => a.nodeId - b.nodeId)) {
      const { nodeId: id, rack } = broker
      this.brokers.set(id, { ...endpointAt(broker), id, rack })
    }
    this.controller = this.brokers.get(controllerId)
    for (const topic of topics) {
      const name = topic.name ?? ''
      if (topic.errorCode === ErrorCode.NONE) this.topics.set(name, this.#describe(name, topic))
      else this.#errorCodes.set(name, topic.errorCode)
    }
  }

  /** Why a topic that was asked about is not in `topics`. */
  errorOf(name: string): KafkaError {
    const errorCode = this.#errorCodes.get(name) ?? ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    return errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
      ? noSuchTopic(name)
      : topicError(name, errorCode)
  }

  /** Throws if the topic is not there. */
  topic(name: string): TopicDescription {
    const topic = this.topics.get(name)
    if (topic === undefined) throw this.errorOf(name)
    return topic
  }

  #describe(name: string, topic: MetadataResponse['topics'][number]): TopicDescription {
    const partitions = topic.partitions.map((each) => ({
      partition: each.partitionIndex,
      leader: this.brokers.has(each.leaderId) ? each.leaderId : null,
      replicas: each.replicaNodes,
      inSyncReplicas: each.isrNodes,
      offlineReplicas: each.offlineReplicas,
    }))
    return {
      name,
      id: topic.topicId === ZERO_UUID ? null : topic.topicId,
      isInternal: topic.isInternal,
      partitions: partitions.sort((a, b) => a.partition - b.partition),
    }
  }
}

/** A snapshot that has all of `names`. A topic that is still being set up is waited for. */
export function snapshotWith(operation: Operation, names: readonly string[]): Promise<Snapshot> {
  return operation.persist(async () => {
    const snapshot = await Snapshot.take(operation, names)
    for (const name of names) snapshot.topic(name)
    return snapshot
  })
}

/** The error for a topic that does not exist. A producer would wait for it; an Admin does not. */
export function noSuchTopic(name: string): FinalError {
  const { errorCode, message } = topicError(name, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
  return new FinalError(errorCode, message)
}
