import { arrayOf, boolean, checkOptions, required, type Rules } from '../../runtime/options.js'
import { topicName } from '../consumer/options.js'
import type { Abortable } from '../waiters.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules } from './option-rules.js'
import { Snapshot, snapshotWith } from './snapshot.js'

/** Which topics to list. */
export interface ListTopicsOptions extends Abortable {
  /** Also lists the brokers' own topics, such as `__consumer_offsets`. Default: false. */
  readonly includeInternal?: boolean
}

/** Which topic to describe. */
export interface DescribeTopicOptions extends Abortable {
  readonly name: string
}

/** Which topics to describe. */
export interface DescribeTopicsOptions extends ListTopicsOptions {
  /** Each must exist. Default: all topics. */
  readonly names?: readonly string[]
}

/** A topic and where its partitions are. */
export interface TopicDescription {
  readonly name: string
  /** Differs when a topic is created anew. Null before Kafka 2.8. */
  readonly id: string | null
  readonly isInternal: boolean
  /** In the order of their numbers. */
  readonly partitions: readonly PartitionDescription[]
}

/** The brokers that hold a partition, by their ids. */
export interface PartitionDescription {
  readonly partition: number
  /** Null while it has none. */
  readonly leader: number | null
  readonly replicas: readonly number[]
  readonly inSyncReplicas: readonly number[]
  readonly offlineReplicas: readonly number[]
}

const listRules: Rules<ListTopicsOptions> = { ...abortableRules, includeInternal: boolean }
const oneRules: Rules<DescribeTopicOptions> = { ...abortableRules, name: required(topicName) }
const manyRules: Rules<DescribeTopicsOptions> = { ...listRules, names: arrayOf(topicName) }

/** See `Admin.listTopics`. */
export async function listTopics(parts: AdminParts, options: ListTopicsOptions): Promise<string[]> {
  const checked = checkOptions('listTopics', options, listRules)
  return (await describe(parts, 'Could not list the topics', checked)).map(({ name }) => name)
}

/** See `Admin.describeTopic`. */
export async function describeTopic(
  parts: AdminParts,
  options: DescribeTopicOptions,
): Promise<TopicDescription> {
  const { name, signal } = checkOptions('describeTopic', options, oneRules)
  const [topic] = await describe(parts, `Could not describe topic "${name}"`, {
    names: [name],
    signal,
  })
  return topic!
}

/** See `Admin.describeTopics`. */
export async function describeTopics(
  parts: AdminParts,
  options: DescribeTopicsOptions,
): Promise<TopicDescription[]> {
  const checked = checkOptions('describeTopics', options, manyRules)
  return describe(parts, 'Could not describe the topics', checked)
}

function describe(
  parts: AdminParts,
  failure: string,
  { names, includeInternal, signal }: DescribeTopicsOptions,
): Promise<TopicDescription[]> {
  return Operation.run(parts, failure, signal, async (operation) => {
    const { topics } = await (names
      ? snapshotWith(operation, names)
      : Snapshot.take(operation, null))
    return [...topics.keys()]
      .sort()
      .map((name) => topics.get(name)!)
      .filter(({ isInternal }) => !isInternal || includeInternal || names !== undefined)
  })
}
