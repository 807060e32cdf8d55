import type { Response } from '../../protocol/api.js'
import type { Metadata } from '../../protocol/apis/metadata.js'
import { ErrorCode, errorName, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { endpointAt, type Endpoint } from './network-client.js'

type MetadataResponse = Response<typeof Metadata>
type TopicResponse = MetadataResponse['topics'][number]

/** Who leads a partition. Having no leader for a while is an ordinary state. */
export interface PartitionMetadata {
  readonly leaderId: number
  readonly leaderEpoch: number
  readonly leader: Endpoint | undefined
}

/** A topic that exists. */
export interface TopicMetadata {
  /** `ZERO_UUID` from brokers before 2.8. */
  readonly id: string
  readonly isInternal: boolean
  readonly partitions: readonly PartitionMetadata[]
  /** The partitions that have a leader. */
  readonly available: readonly number[]
}

const NO_LEADER: PartitionMetadata = { leaderId: -1, leaderEpoch: -1, leader: undefined }

/** What one Metadata response says about the cluster. It never changes. */
export class ClusterView {
  readonly brokers = new Map<number, Endpoint>()
  readonly topics = new Map<string, TopicMetadata>()
  readonly controller: Endpoint | undefined
  /** Whether a topic or a leader differs from the view before. */
  readonly hasNews: boolean

  readonly #topicErrors = new Map<string, KafkaError>()
  readonly #listsAllTopics: boolean

  constructor(
    response: MetadataResponse,
    previous: ClusterView | undefined,
    listsAllTopics: boolean,
  ) {
    this.#listsAllTopics = listsAllTopics
    for (const broker of response.brokers) this.brokers.set(broker.nodeId, endpointAt(broker))
    this.controller = this.brokers.get(response.controllerId)
    let hasNews = false
    for (const topic of response.topics) {
      const name = topic.name ?? ''
      if (topic.errorCode !== ErrorCode.NONE || topic.partitions.length === 0) {
        this.#topicErrors.set(name, topicError(name, topic.errorCode))
        continue
      }
      const before = previous?.topics.get(name)
      const after = this.#describe(topic, before)
      this.topics.set(name, after)
      hasNews ||= after.partitions.some(
        ({ leader }, index) => leader?.name !== before?.partitions[index]?.leader?.name,
      )
    }
    this.hasNews = hasNews
  }

  /** Why a topic is not in `topics`, if it was asked about. */
  errorOf(name: string): KafkaError | undefined {
    const isAbsent = this.#listsAllTopics && !this.topics.has(name)
    return (
      this.#topicErrors.get(name) ??
      (isAbsent ? topicError(name, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION) : undefined)
    )
  }

  #describe(topic: TopicResponse, before: TopicMetadata | undefined): TopicMetadata {
    // Epochs start again when a topic is created anew, which only its id can tell.
    const comparable = topic.topicId !== ZERO_UUID && topic.topicId === before?.id
    const known = comparable ? before.partitions : []
    const reported = new Map(topic.partitions.map((each) => [each.partitionIndex, each]))
    const length = Math.max(reported.size, known.length)
    const partitions = Array.from({ length }, (_, index): PartitionMetadata => {
      const fresh = reported.get(index)
      const old = known[index] ?? NO_LEADER
      // A broker that lags behind must not take us back to an earlier leader.
      const isCurrent = fresh && (fresh.leaderEpoch < 0 || fresh.leaderEpoch >= old.leaderEpoch)
      const { leaderId, leaderEpoch } = isCurrent ? fresh : old
      return { leaderId, leaderEpoch, leader: this.brokers.get(leaderId) }
    })
    const available = [...partitions.keys()].filter((index) => partitions[index]?.leader)
    return { id: topic.topicId, isInternal: topic.isInternal, partitions, available }
  }
}

const TOPIC_PROBLEMS = new Map<number, string>([
  [ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, 'does not exist'],
  [
    ErrorCode.INVALID_REPLICATION_FACTOR,
    'cannot be created: the cluster has too few brokers for its default replication factor',
  ],
])

/** Why a Metadata response has no partitions for a topic. */
export function topicError(name: string, reported: number): KafkaError {
  const errorCode = reported === ErrorCode.NONE ? ErrorCode.LEADER_NOT_AVAILABLE : reported
  const reason = TOPIC_PROBLEMS.get(errorCode) ?? `is not available: ${errorName(errorCode)}`
  return new KafkaError(errorCode, `Topic ${JSON.stringify(name)} ${reason}.`)
}
