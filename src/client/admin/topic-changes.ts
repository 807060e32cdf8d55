import { CreatePartitions } from '../../protocol/apis/create-partitions.js'
import { CreateTopics } from '../../protocol/apis/create-topics.js'
import { DeleteTopics } from '../../protocol/apis/delete-topics.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { topicNameProblem } from '../../protocol/topic-name.js'
import { OdradekError } from '../../runtime/errors.js'
import {
  boolean,
  checkOptions,
  integer,
  required,
  text,
  type Rules,
} from '../../runtime/options.js'
import { topicName } from '../consumer/options.js'
import type { Abortable } from '../waiters.js'
import { topicHasSettings } from './config-changes.js'
import { dispatchOne, soleAnswer } from './dispatch.js'
import type { Exchange } from './exchange.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules, configValues } from './option-rules.js'
import { assignmentFields, assignmentsRule, withImpliedCounts } from './replica-assignments.js'
import { controller } from './routes.js'
import { noSuchTopic, Snapshot, snapshotWith } from './snapshot.js'
import type { TopicDescription } from './topics.js'
import { awaitVisible, becomesVisible, type Change } from './visibility.js'

/** Settings under Kafka's names, such as `{ 'max.message.bytes': 4_000_000 }`. */
export type ConfigValues = Readonly<Record<string, string | number | boolean>>

/** A topic to create. */
export interface NewTopic extends Abortable {
  readonly name: string
  /** Default: the broker's `num.partitions`. */
  readonly partitions?: number
  /** Default: the broker's `default.replication.factor`. */
  readonly replicationFactor?: number
  /** In the place of both counts: each partition's brokers, with its preferred leader first. */
  readonly assignments?: readonly (readonly number[])[]
  readonly config?: ConfigValues
  /** Succeeds if the topic exists already, however it is set up. Default: false. */
  readonly ifNotExists?: boolean
}

/** A topic to delete. */
export interface DeleteTopicOptions extends Abortable {
  readonly name: string
  /** Succeeds if there is no such topic. Default: false. */
  readonly ifExists?: boolean
}

/** A topic that needs more partitions. */
export interface CreatePartitionsOptions extends Abortable {
  readonly name: string
  /** How many it shall have in all. */
  readonly partitions: number
}

const newTopicRules: Rules<NewTopic> = {
  ...abortableRules,
  name: required(text),
  partitions: integer(1),
  replicationFactor: integer(1, 2 ** 15 - 1),
  assignments: assignmentsRule,
  config: configValues,
  ifNotExists: boolean,
}
const deleteRules: Rules<DeleteTopicOptions> = {
  ...abortableRules,
  name: required(topicName),
  ifExists: boolean,
}
const growRules: Rules<CreatePartitionsOptions> = {
  ...abortableRules,
  name: required(topicName),
  partitions: required(integer(1)),
}

const BROKER_DEFAULT = -1
const FIRST_VERSION_WITH_DEFAULTS = 4
const FIRST_VERSION_DELETING_BY_ID = 6
const LACKS_LEADERS = 'does not list a leader for each new partition'
const ABSENT = new Set<number>([ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.UNKNOWN_TOPIC_ID])

/** See `Admin.createTopic`. */
export async function createTopic(parts: AdminParts, options: NewTopic): Promise<void> {
  const topic = withImpliedCounts(checkOptions('createTopic', options, newTopicRules))
  const { name, signal } = topic
  const problem = topicNameProblem(name)
  if (problem !== undefined) throw new KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, problem)
  await Operation.run(parts, `Could not create topic "${name}"`, signal, async (operation) => {
    const existed = (await Snapshot.take(operation, [name])).topics.has(name)
    const id = await dispatchOne(operation, controller, name, (exchange) =>
      tryCreate(operation, exchange, topic, existed),
    )
    // A broker that lags may still list an earlier topic of that name.
    const isReady = (shown: TopicDescription | undefined): boolean =>
      hasLeaders(shown, 0, 1) && (id === ZERO_UUID || id === (shown?.id ?? id))
    await awaitVisible(operation, topicChange(name, 'was created', LACKS_LEADERS, isReady))
  })
}

/** Returns the new topic's id, or `ZERO_UUID` if that is not known. */
async function tryCreate(
  operation: Operation,
  exchange: Exchange,
  topic: NewTopic,
  existed: boolean,
): Promise<string> {
  const {
    name,
    partitions = BROKER_DEFAULT,
    replicationFactor = BROKER_DEFAULT,
    config = {},
  } = topic
  const usesDefaults = partitions === BROKER_DEFAULT || replicationFactor === BROKER_DEFAULT
  if (usesDefaults && !exchange.serves(CreateTopics, FIRST_VERSION_WITH_DEFAULTS)) {
    const reason = 'before Kafka 2.4, that needs partitions and replicationFactor'
    throw operation.refusal(ErrorCode.UNSUPPORTED_VERSION, reason)
  }
  const configs = Object.entries(config).map(([key, value]) => ({ name: key, value: `${value}` }))
  const placement = topic.assignments && assignmentFields(topic.assignments)
  const { topics } = await exchange.request(CreateTopics, {
    topics: [{ name, numPartitions: partitions, replicationFactor, configs, ...placement }],
    timeoutMs: operation.config.requestTimeoutMs,
  })
  const { errorCode, errorMessage, topicId } = soleAnswer(operation, topics)
  if (errorCode === ErrorCode.TOPIC_ALREADY_EXISTS) {
    // With ZooKeeper, a deleted topic keeps its name for a while after it is last listed.
    const snapshot = await Snapshot.takeAt(exchange, [name])
    if (isAbsent(snapshot, name)) {
      operation.check(
        ErrorCode.LEADER_NOT_AVAILABLE,
        'one of that name is being deleted or created',
      )
    }
    if (topic.ifNotExists) return ZERO_UUID
    // An attempt whose answer was lost may have created it, but so may a producer's first send.
    const mayBeOurs = exchange.isInDoubt && !existed && hasLayout(snapshot.topic(name), topic)
    if (mayBeOurs && (await topicHasSettings(operation, exchange, name, config))) return ZERO_UUID
  }
  operation.check(errorCode, errorMessage)
  return topicId
}

function hasLayout({ partitions }: TopicDescription, asked: NewTopic): boolean {
  const count = partitions.length
  const replicas = partitions[0]?.replicas.length
  return count === (asked.partitions ?? count) && replicas === (asked.replicationFactor ?? replicas)
}

/** See `Admin.createPartitions`. */
export async function createPartitions(
  parts: AdminParts,
  options: CreatePartitionsOptions,
): Promise<void> {
  const { name, partitions: count, signal } = checkOptions('createPartitions', options, growRules)
  await Operation.run(
    parts,
    `Could not add partitions to topic "${name}"`,
    signal,
    async (operation) => {
      const countBefore = (await snapshotWith(operation, [name])).topic(name).partitions.length
      if (count <= countBefore) {
        const reason = `it has ${countBefore} already, and the new total must be higher`
        throw operation.refusal(ErrorCode.INVALID_PARTITIONS, reason)
      }
      await dispatchOne(operation, controller, name, async (exchange) => {
        const { results } = await exchange.request(CreatePartitions, {
          topics: [{ name, count, assignments: null }],
          timeoutMs: operation.config.requestTimeoutMs,
        })
        const { errorCode, errorMessage } = soleAnswer(operation, results)
        if (ABSENT.has(errorCode)) throw noSuchTopic(name)
        if (errorCode === ErrorCode.INVALID_PARTITIONS && exchange.isInDoubt) return
        operation.check(errorCode, errorMessage)
      })
      const isReady = (shown: TopicDescription | undefined): boolean =>
        hasLeaders(shown, countBefore, count)
      await awaitVisible(
        operation,
        topicChange(name, `was given ${count} partitions`, LACKS_LEADERS, isReady),
      )
    },
  )
}

/** See `Admin.deleteTopic`. */
export async function deleteTopic(parts: AdminParts, options: DeleteTopicOptions): Promise<void> {
  const { name, ifExists, signal } = checkOptions('deleteTopic', options, deleteRules)
  try {
    await Operation.run(parts, `Could not delete topic "${name}"`, signal, async (operation) => {
      const topic = (await snapshotWith(operation, [name])).topic(name)
      const outcome = await dispatchOne(operation, controller, name, (exchange) =>
        tryDelete(operation, exchange, topic),
      )
      const isGone = (shown: TopicDescription | undefined): boolean => shown?.id !== topic.id
      const change = topicChange(
        name,
        outcome === 'unknown' ? 'may have been deleted' : 'was deleted',
        'still lists it',
        isGone,
      )
      if (outcome === 'deleted' && topic.id !== null) return awaitVisible(operation, change)
      // Without ids, a topic that a producer has created again looks like one that never went.
      if ((await becomesVisible(operation, change)) || outcome === 'deleted') return
      throw new OdradekError(
        'OUTCOME_UNKNOWN',
        `The answer to deleting topic "${name}" was lost, and a topic of that name exists. Before ` +
          `Kafka 2.8, there is no telling whether it is the same one. Check, and delete it again.`,
      )
    })
  } catch (error) {
    if (!(ifExists && error instanceof KafkaError && ABSENT.has(error.errorCode))) throw error
  }
}

async function tryDelete(
  operation: Operation,
  exchange: Exchange,
  { name, id }: TopicDescription,
): Promise<'deleted' | 'unknown'> {
  const isById = id !== null && exchange.serves(DeleteTopics, FIRST_VERSION_DELETING_BY_ID)
  // By now, the name may belong to another topic.
  if (exchange.isInDoubt && !isById) return 'unknown'
  const { responses } = await exchange.request(DeleteTopics, {
    topics: [id === null ? { name } : { topicId: id }],
    topicNames: [name],
    timeoutMs: operation.config.requestTimeoutMs,
  })
  const { errorCode, errorMessage } = soleAnswer(operation, responses)
  if (ABSENT.has(errorCode)) {
    if (!exchange.isInDoubt) throw noSuchTopic(name)
  } else if (errorCode === ErrorCode.TOPIC_DELETION_DISABLED) {
    throw operation.refusal(errorCode, 'the cluster has delete.topic.enable=false')
  } else {
    operation.check(errorCode, errorMessage)
  }
  return 'deleted'
}

/** Whether the topic has at least `count` partitions, with leaders from `first` on. */
function hasLeaders(topic: TopicDescription | undefined, first: number, count: number): boolean {
  const partitions = topic?.partitions ?? []
  return (
    partitions.length >= count && partitions.slice(first).every(({ leader }) => leader !== null)
  )
}

function topicChange(
  name: string,
  what: string,
  absence: string,
  isDone: (shown: TopicDescription | undefined) => boolean,
): Change {
  return {
    summary: `Topic "${name}" ${what}`,
    absence,
    async isShownBy(exchange) {
      const snapshot = await Snapshot.takeAt(exchange, [name])
      return isDone(isAbsent(snapshot, name) ? undefined : snapshot.topic(name))
    },
  }
}

/** A topic that may not be described is not listed either, but is not known to be absent. */
function isAbsent(snapshot: Snapshot, name: string): boolean {
  return !snapshot.topics.has(name) && ABSENT.has(snapshot.errorOf(name).errorCode)
}
