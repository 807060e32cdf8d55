import { checkOptions } from '../../runtime/options.js'
import { Client } from '../client.js'
import type { ConnectionEvents } from '../cluster/cluster.js'
import { systemEnvironment, type Environment } from '../cluster/environment.js'
import { clientDefaults, clientRules, type ClientOptions } from '../cluster/options.js'
import type { Abortable } from '../waiters.js'
import {
  describeCluster,
  describeLogDirs,
  type ClusterDescription,
  type DescribeLogDirsOptions,
  type LogDirDescription,
} from './brokers.js'
import { alterConfig, type AlterConfigOptions } from './config-changes.js'
import {
  describeConfig,
  describeTopicConfigs,
  type ConfigEntry,
  type DescribeConfigOptions,
  type DescribeTopicConfigsOptions,
} from './configs.js'
import { electLeaders, type Election, type ElectLeadersOptions } from './elections.js'
import {
  deleteGroupOffsets,
  resetGroupOffsets,
  type DeleteGroupOffsetsOptions,
  type OffsetReset,
  type ResetGroupOffsetsOptions,
} from './group-offsets.js'
import {
  deleteGroup,
  describeGroup,
  describeGroups,
  listGroups,
  type DescribeGroupsOptions,
  type GroupDescription,
  type GroupListing,
  type GroupOptions,
} from './groups.js'
import {
  deleteRecords,
  listOffsets,
  type DeleteRecordsOptions,
  type ListedOffset,
  type ListOffsetsOptions,
  type LogStart,
} from './offsets.js'
import type { AdminParts } from './operation.js'
import {
  listReassignments,
  reassignPartitions,
  type ListReassignmentsOptions,
  type Reassignment,
  type ReassignPartitionsOptions,
} from './reassignments.js'
import {
  createPartitions,
  createTopic,
  deleteTopic,
  type CreatePartitionsOptions,
  type DeleteTopicOptions,
  type NewTopic,
} from './topic-changes.js'
import {
  describeTopic,
  describeTopics,
  listTopics,
  type DescribeTopicOptions,
  type DescribeTopicsOptions,
  type ListTopicsOptions,
  type TopicDescription,
} from './topics.js'

/** The options of an {@link Admin}. */
export type AdminOptions = ClientOptions

/**
 * Manages a cluster's topics, settings and groups. Each call finds the brokers that it needs, and
 * retries within `defaultApiTimeoutMs`. None creates a topic by asking about it.
 */
export class Admin extends Client<ConnectionEvents> {
  readonly #parts: AdminParts

  constructor(
    options: AdminOptions,
    /** @internal */ environment: Environment = systemEnvironment,
  ) {
    const config = { ...clientDefaults('admin'), ...checkOptions('Admin', options, clientRules) }
    super(config, environment, {
      allowAutoCreateTopics: false,
      topics: () => [],
      onMetadata: () => {},
      onChange: () => this.waiters.notify(),
    })
    this.#parts = {
      config,
      clock: environment.clock,
      cluster: this.cluster,
      waiters: this.waiters,
      busy: new Set(),
      assertOpen: () => this.assertOpen(),
      apiLimits: (failure, signal, cause) => this.apiLimits(failure, signal, cause),
    }
  }

  /** Creates a topic, and resolves once each of its partitions has a leader. */
  createTopic(topic: NewTopic): Promise<void> {
    return createTopic(this.#parts, topic)
  }

  /** Deletes a topic with its records, and resolves once it is no longer listed. */
  deleteTopic(options: DeleteTopicOptions): Promise<void> {
    return deleteTopic(this.#parts, options)
  }

  /** Adds partitions to a topic, and resolves once they have leaders. Keys will map to other partitions. */
  createPartitions(options: CreatePartitionsOptions): Promise<void> {
    return createPartitions(this.#parts, options)
  }

  /** The names of the topics, in order. */
  listTopics(options: ListTopicsOptions = {}): Promise<string[]> {
    return listTopics(this.#parts, options)
  }

  /** A topic's partitions. Rejects with `UNKNOWN_TOPIC_OR_PARTITION` if there is no such topic. */
  describeTopic(options: DescribeTopicOptions): Promise<TopicDescription> {
    return describeTopic(this.#parts, options)
  }

  /** Many topics in one request, in the order of their names. */
  describeTopics(options: DescribeTopicsOptions = {}): Promise<TopicDescription[]> {
    return describeTopics(this.#parts, options)
  }

  /** The settings of a topic, of a broker or of all brokers, in the order of their names. */
  describeConfig(options: DescribeConfigOptions): Promise<ConfigEntry[]> {
    return describeConfig(this.#parts, options)
  }

  /** The settings of many topics in one request, by topic. */
  describeTopicConfigs(options: DescribeTopicConfigsOptions): Promise<Map<string, ConfigEntry[]>> {
    return describeTopicConfigs(this.#parts, options)
  }

  /** Sets and removes settings, and resolves once {@link describeConfig} shows the change. */
  alterConfig(options: AlterConfigOptions): Promise<void> {
    return alterConfig(this.#parts, options)
  }

  /** The first offset, the end or the offset at a time of each partition, in order. */
  listOffsets(options: ListOffsetsOptions): Promise<ListedOffset[]> {
    return listOffsets(this.#parts, options)
  }

  /** Deletes the oldest records of partitions for good. */
  deleteRecords(options: DeleteRecordsOptions): Promise<LogStart[]> {
    return deleteRecords(this.#parts, options)
  }

  /** The groups of all brokers, in order. Rejects if a broker does not answer. */
  listGroups(options: Abortable = {}): Promise<GroupListing[]> {
    return listGroups(this.#parts, options)
  }

  /** A group's members, offsets and lag. Rejects with `GROUP_ID_NOT_FOUND` if there is no such group. */
  describeGroup(options: GroupOptions): Promise<GroupDescription> {
    return describeGroup(this.#parts, options)
  }

  /** Many groups in a few requests for each broker, in order. */
  describeGroups(options: DescribeGroupsOptions = {}): Promise<GroupDescription[]> {
    return describeGroups(this.#parts, options)
  }

  /**
   * Moves a group's committed offsets, or gives a new group its first.
   * Rejects with `NON_EMPTY_GROUP` while it has members.
   */
  resetGroupOffsets(options: ResetGroupOffsetsOptions): Promise<OffsetReset[]> {
    return resetGroupOffsets(this.#parts, options)
  }

  /** Deletes a group and its offsets. Rejects with `NON_EMPTY_GROUP` while it has members. */
  deleteGroup(options: GroupOptions): Promise<void> {
    return deleteGroup(this.#parts, options)
  }

  /** Deletes a group's offsets for topics that none of its members reads. Needs Kafka 2.4. */
  deleteGroupOffsets(options: DeleteGroupOffsetsOptions): Promise<void> {
    return deleteGroupOffsets(this.#parts, options)
  }

  /** The cluster's id and its live brokers. */
  describeCluster(options: Abortable = {}): Promise<ClusterDescription> {
    return describeCluster(this.#parts, options)
  }

  /** The brokers' data directories, and the size of each partition in them. */
  describeLogDirs(options: DescribeLogDirsOptions = {}): Promise<LogDirDescription[]> {
    return describeLogDirs(this.#parts, options)
  }

  /** Elects leaders, and resolves once the brokers show them. Needs Kafka 2.2, or 2.4 if unclean. */
  electLeaders(options: ElectLeadersOptions = {}): Promise<Election[]> {
    return electLeaders(this.#parts, options)
  }

  /** Begins or calls off moves of partitions, and does not wait for their copying. Needs Kafka 2.4. */
  reassignPartitions(options: ReassignPartitionsOptions): Promise<void> {
    return reassignPartitions(this.#parts, options)
  }

  /** The moves that are under way, in order. Needs Kafka 2.4. */
  listReassignments(options: ListReassignmentsOptions = {}): Promise<Reassignment[]> {
    return listReassignments(this.#parts, options)
  }

  async close(): Promise<void> {
    this.isClosed = true
    this.waiters.notify()
    await this.cluster.close()
  }
}
