import { ConnectionError, type Connection } from '../../network/connection.js'
import { CreateTopics } from '../../protocol/apis/create-topics.js'
import { ErrorCode, errorName, KafkaError } from '../../protocol/errors.js'
import { topicNameProblem } from '../../protocol/topic-name.js'
import { OdradekError, toOdradekError } from '../../runtime/errors.js'
import {
  anObject,
  boolean,
  checkOptions,
  integer,
  required,
  text,
  type Rules,
} from '../../runtime/options.js'
import { Client } from '../client.js'
import type { ConnectionEvents } from '../cluster/cluster.js'
import { systemEnvironment, type Environment } from '../cluster/environment.js'
import { clientDefaults, clientRules, type ClientOptions } from '../cluster/options.js'
import type { Abortable } from '../waiters.js'
import type { ClusterDescription, DescribeLogDirsOptions, LogDirDescription } from './brokers.js'
import type {
  AlterConfigOptions,
  ConfigEntry,
  DescribeConfigOptions,
  DescribeTopicConfigsOptions,
} from './configs.js'
import type {
  DeleteGroupOffsetsOptions,
  OffsetReset,
  ResetGroupOffsetsOptions,
} from './group-offsets.js'
import type {
  DescribeGroupsOptions,
  GroupDescription,
  GroupListing,
  GroupOptions,
} from './groups.js'
import type { DeleteRecordsOptions, ListedOffset, ListOffsetsOptions, LogStart } from './offsets.js'
import type {
  CreatePartitionsOptions,
  DeleteTopicOptions,
  DescribeTopicOptions,
  DescribeTopicsOptions,
  ListTopicsOptions,
  NewTopic,
  TopicDescription,
} from './topics.js'

/** The options of an {@link Admin}. */
export type AdminOptions = ClientOptions

const newTopicRules: Rules<NewTopic> = {
  name: required(text),
  partitions: integer(1),
  replicationFactor: integer(1, 2 ** 15 - 1),
  config: anObject,
  ifNotExists: boolean,
  signal: anObject,
}

const BROKER_DEFAULT = -1
const FIRST_VERSION_WITH_DEFAULTS = 4

/** Manages a cluster's topics. */
export class Admin extends Client<ConnectionEvents> {
  readonly #requestTimeoutMs: number
  readonly #awaitedTopics: string[]

  constructor(
    options: AdminOptions,
    /** @internal */ environment: Environment = systemEnvironment,
  ) {
    const config = { ...clientDefaults('admin'), ...checkOptions('Admin', options, clientRules) }
    const awaitedTopics: string[] = []
    super(config, environment, {
      allowAutoCreateTopics: false,
      topics: () => new Set(awaitedTopics),
      onMetadata: () => {},
      onChange: () => this.waiters.notify(),
    })
    this.#requestTimeoutMs = config.requestTimeoutMs
    this.#awaitedTopics = awaitedTopics
  }

  /** Creates a topic, and resolves once each of its partitions has a leader. */
  async createTopic(topic: NewTopic): Promise<void> {
    const { name, signal, ifNotExists } = checkOptions('createTopic', topic, newTopicRules)
    const problem = topicNameProblem(name)
    if (problem !== undefined) throw new KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, problem)

    let lastError: OdradekError | undefined
    let isInDoubt = false
    const limits = this.apiLimits(`Could not create topic "${name}"`, signal, () => lastError)
    for (let failures = 1; ; failures++) {
      const connection = await this.waiters.until(() => this.#controllerConnection(), limits)
      const error = await this.waiters.within(limits, this.#tryCreate(connection, topic))
      if (error === undefined) break
      // An attempt whose answer was lost may have been the one that created it.
      if (error.code === 'TOPIC_ALREADY_EXISTS' && (ifNotExists || isInDoubt)) break
      isInDoubt ||= error instanceof ConnectionError || error.code === 'REQUEST_TIMED_OUT'
      if (!error.retriable) throw error
      this.assertOpen()
      lastError = error
      this.cluster.refresh()
      await this.waiters.sleep(this.cluster.retryBackoff.delayMs(failures), limits)
    }
    await this.#awaitLeaders(name, signal)
  }

  /** Deletes a topic with its records, and resolves once it is no longer listed. */
  deleteTopic(options: DeleteTopicOptions): Promise<void> {
    return notBuilt('deleteTopic', options)
  }

  /** Adds partitions to a topic, and resolves once they have leaders. Keys will map to other partitions. */
  createPartitions(options: CreatePartitionsOptions): Promise<void> {
    return notBuilt('createPartitions', options)
  }

  /** The names of the topics, in order. */
  listTopics(options: ListTopicsOptions = {}): Promise<string[]> {
    return notBuilt('listTopics', options)
  }

  /** A topic's partitions. Rejects with `UNKNOWN_TOPIC_OR_PARTITION` if there is no such topic. */
  describeTopic(options: DescribeTopicOptions): Promise<TopicDescription> {
    return notBuilt('describeTopic', options)
  }

  /** Many topics in one request, in the order of their names. */
  describeTopics(options: DescribeTopicsOptions = {}): Promise<TopicDescription[]> {
    return notBuilt('describeTopics', options)
  }

  /** The settings of a topic, of a broker or of all brokers, in the order of their names. */
  describeConfig(options: DescribeConfigOptions): Promise<ConfigEntry[]> {
    return notBuilt('describeConfig', options)
  }

  /** The settings of many topics in one request, by topic. */
  describeTopicConfigs(options: DescribeTopicConfigsOptions): Promise<Map<string, ConfigEntry[]>> {
    return notBuilt('describeTopicConfigs', options)
  }

  /** Sets and removes settings, and resolves once {@link describeConfig} shows the change. */
  alterConfig(options: AlterConfigOptions): Promise<void> {
    return notBuilt('alterConfig', options)
  }

  /** The first offset, the end or the offset at a time of each partition, in order. */
  listOffsets(options: ListOffsetsOptions): Promise<ListedOffset[]> {
    return notBuilt('listOffsets', options)
  }

  /** Deletes the oldest records of partitions for good. */
  deleteRecords(options: DeleteRecordsOptions): Promise<LogStart[]> {
    return notBuilt('deleteRecords', options)
  }

  /** The groups of all brokers, in order. Rejects if a broker does not answer. */
  listGroups(options: Abortable = {}): Promise<GroupListing[]> {
    return notBuilt('listGroups', options)
  }

  /** A group's members, offsets and lag. Rejects with `GROUP_ID_NOT_FOUND` if there is no such group. */
  describeGroup(options: GroupOptions): Promise<GroupDescription> {
    return notBuilt('describeGroup', options)
  }

  /** Many groups in a few requests for each broker, in order. */
  describeGroups(options: DescribeGroupsOptions = {}): Promise<GroupDescription[]> {
    return notBuilt('describeGroups', options)
  }

  /** Moves a group's committed offsets, or gives a new group its first. Rejects with `NON_EMPTY_GROUP` while it has members. */
  resetGroupOffsets(options: ResetGroupOffsetsOptions): Promise<OffsetReset[]> {
    return notBuilt('resetGroupOffsets', options)
  }

  /** Deletes a group and its offsets. Rejects with `NON_EMPTY_GROUP` while it has members. */
  deleteGroup(options: GroupOptions): Promise<void> {
    return notBuilt('deleteGroup', options)
  }

  /** Deletes a group's offsets for topics that none of its members reads. Needs Kafka 2.4. */
  deleteGroupOffsets(options: DeleteGroupOffsetsOptions): Promise<void> {
    return notBuilt('deleteGroupOffsets', options)
  }

  /** The cluster's id and its live brokers. */
  describeCluster(options: Abortable = {}): Promise<ClusterDescription> {
    return notBuilt('describeCluster', options)
  }

  /** The brokers' data directories, and the size of each partition in them. */
  describeLogDirs(options: DescribeLogDirsOptions = {}): Promise<LogDirDescription[]> {
    return notBuilt('describeLogDirs', options)
  }

  async close(): Promise<void> {
    this.isClosed = true
    this.waiters.notify()
    await this.cluster.close()
  }

  #controllerConnection(): Connection | undefined {
    this.assertOpen()
    const controller = this.cluster.view?.controller
    if (controller !== undefined) return this.cluster.network.ready(controller)
    this.cluster.refresh()
    return undefined
  }

  async #tryCreate(connection: Connection, topic: NewTopic): Promise<OdradekError | undefined> {
    const { name, partitions = BROKER_DEFAULT, replicationFactor = BROKER_DEFAULT } = topic
    const usesDefaults = partitions === BROKER_DEFAULT || replicationFactor === BROKER_DEFAULT
    const configs = Object.entries(topic.config ?? {}).map(([key, value]) => ({
      name: key,
      value: String(value),
    }))
    try {
      if (usesDefaults && connection.versionOf(CreateTopics) < FIRST_VERSION_WITH_DEFAULTS) {
        const message = `Before Kafka 2.4, creating "${name}" needs partitions and replicationFactor.`
        return new KafkaError(ErrorCode.UNSUPPORTED_VERSION, message)
      }
      const { topics } = await connection.request(CreateTopics, {
        topics: [{ name, numPartitions: partitions, replicationFactor, configs }],
        timeoutMs: this.#requestTimeoutMs,
      })
      const { errorCode = ErrorCode.UNKNOWN_SERVER_ERROR, errorMessage } = topics[0] ?? {}
      if (errorCode === ErrorCode.NONE) return undefined
      const reason = errorMessage || errorName(errorCode)
      return new KafkaError(errorCode, `Could not create topic "${name}": ${reason}`)
    } catch (error) {
      return toOdradekError(error, 'INVALID_REQUEST')
    }
  }

  async #awaitLeaders(name: string, signal: AbortSignal | undefined): Promise<void> {
    const staleView = this.cluster.view
    this.#awaitedTopics.push(name)
    this.cluster.refreshNow()
    const hasLeaders = (): boolean => {
      this.assertOpen()
      const { view } = this.cluster
      if (view === undefined || view === staleView) return false
      // The right to create a topic does not include the right to describe it.
      if (view.errorOf(name)?.retriable === false) return true
      const topic = view.topics.get(name)
      if (topic !== undefined && topic.available.length === topic.partitions.length) return true
      this.cluster.refresh()
      return false
    }
    try {
      const failure = `Topic "${name}" was created, but did not get its leaders`
      await this.waiters.until(hasLeaders, this.apiLimits(failure, signal))
    } finally {
      this.#awaitedTopics.splice(this.#awaitedTopics.indexOf(name), 1)
    }
  }
}

function notBuilt(method: string, cause: unknown): Promise<never> {
  return Promise.reject(new OdradekError('NOT_BUILT', `${method} is not built yet.`, { cause }))
}
