// Decides what requests to create, grow and delete topics would change. It does no I/O.

import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { topicNameProblem } from '../protocol/topic-name.js'
import { randomId } from '../runtime/random-id.js'
import { decideEach, type ControllerState, type Decision } from './decision.js'
import { isInternalTopic } from './internal-topics.js'
import type { MetadataSnapshot, Overrides, TopicInfo } from './metadata-image.js'
import { partitionCountOf, placePartitions, type Layout } from './placement.js'

/** A few bytes can ask for any number of partitions, and each takes memory and time. */
const MAX_PARTITIONS_PER_REQUEST = 10_000
/** The most partitions that a cluster may have. */
export const MAX_PARTITIONS = 100_000

/** A topic that someone asks for. */
export interface NewTopic {
  readonly name: string
  /** Set when the broker asks for a topic of its own. */
  readonly isInternal?: boolean
  readonly config: Overrides
  readonly layout: Layout
}

/** A request for a topic to have `count` partitions. */
export interface TopicGrowth {
  readonly name: string
  readonly count: number
  /** The brokers of each new partition, or null to leave that to the controller. */
  readonly assignments: readonly (readonly number[])[] | null
}

/** A topic's name and id. */
export type TopicIdentity = Pick<TopicInfo, 'name' | 'id'>

/** How a request names a topic: by name or, in newer versions, by id. */
export type TopicRef = { readonly name: string } | { readonly id: string }

/** For each request, the topic to create or the reason not to. */
export function planTopics(
  state: ControllerState,
  requests: readonly NewTopic[],
): Decision<(TopicInfo | KafkaError)[]> {
  let room = roomForPartitions(state)
  const takenNames = new Map<string, string>()
  const lengths = new Set(requests.map(({ name }) => name.length))
  for (const name of state.topics.keys()) {
    if (lengths.has(name.length)) takenNames.set(collisionKey(name), name)
  }
  return decideEach(requests, ({ name, config, layout, isInternal }) => {
    checkName(name, takenNames.get(collisionKey(name)))
    if (!isInternal) checkNotReserved(name)
    checkPartitionCount(name, partitionCountOf(layout), room)
    const partitions = placePartitions(state, layout)
    takenNames.set(collisionKey(name), name)
    room -= partitions.length
    const topic = { name, id: randomId(state.random), config, partitions }
    return { changes: [{ type: 'topic', topic }], result: topic }
  })
}

/** For each request, which names a topic of its own, nothing or the reason to refuse. */
export function planGrowth(
  state: ControllerState,
  requests: readonly TopicGrowth[],
): Decision<(null | KafkaError)[]> {
  let room = roomForPartitions(state)
  return decideEach(requests, ({ name, count, assignments }) => {
    const topic = topicNamed(state, name)
    refuseInternal(name, 'Groups are spread over its partitions by their number')
    const added = count - topic.partitions.length
    if (added < 1) {
      const message = `Topic '${name}' has ${topic.partitions.length} partitions, and can only get more, not ${count}.`
      throw new KafkaError(ErrorCode.INVALID_PARTITIONS, message)
    }
    checkPartitionCount(name, added, room)
    const [first] = topic.partitions
    const replicationFactor = (first!.reassignment?.to ?? first!.replicas).length
    const fits = (replicas: readonly number[]): boolean => replicas.length === replicationFactor
    if (assignments !== null && (assignments.length !== added || !assignments.every(fits))) {
      const message = `Topic '${name}' needs ${added} new assignments, of ${replicationFactor} brokers each.`
      throw new KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
    }
    const layout = assignments === null ? { partitions: added, replicationFactor } : { assignments }
    const partitions = [...topic.partitions, ...placePartitions(state, layout)]
    room -= added
    return { changes: [{ type: 'topic', topic: { ...topic, partitions } }], result: null }
  })
}

/** For each request, the topic to delete or the reason not to. */
export function planDeletions(
  state: ControllerState,
  requests: readonly TopicRef[],
): Decision<(TopicIdentity | KafkaError)[]> {
  let byId: Map<string, TopicInfo> | undefined
  function topicWithId(id: string): TopicInfo {
    byId ??= new Map(Array.from(state.topics.values(), (topic) => [topic.id, topic]))
    const topic = byId.get(id)
    if (topic !== undefined) return topic
    throw new KafkaError(ErrorCode.UNKNOWN_TOPIC_ID, `No topic has the id ${id}.`)
  }
  const deleted = new Set<string>()
  return decideEach(requests, (ref) => {
    const { name, id } = 'id' in ref ? topicWithId(ref.id) : topicNamed(state, ref.name)
    refuseInternal(name, "It holds every group's offsets")
    // One request may name a topic both by name and by id.
    const changes = deleted.has(id) ? [] : [{ type: 'topicDeleted', name } as const]
    deleted.add(id)
    return { changes, result: { name, id } }
  })
}

/** Throws if there is no such topic. */
export function topicNamed(state: MetadataSnapshot, name: string): TopicInfo {
  const topic = state.topics.get(name)
  if (topic !== undefined) return topic
  throw new KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `Topic '${name}' does not exist.`)
}

/** Kafka's metrics do not tell these two characters apart, so it refuses such a pair of names. */
function collisionKey(name: string): string {
  return name.replaceAll('.', '_')
}

function roomForPartitions(state: MetadataSnapshot): number {
  let room = MAX_PARTITIONS
  for (const { partitions } of state.topics.values()) room -= partitions.length
  return Math.min(room, MAX_PARTITIONS_PER_REQUEST)
}

function refuseInternal(name: string, reason: string): void {
  if (!isInternalTopic(name)) return
  const message = `Topic '${name}' is the broker's own. ${reason}.`
  throw new KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, message)
}

function checkName(name: string, takenName: string | undefined): void {
  const problem = topicNameProblem(name)
  if (problem !== undefined) throw new KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, problem)
  if (takenName === undefined) return
  throw takenName === name
    ? new KafkaError(ErrorCode.TOPIC_ALREADY_EXISTS, `Topic '${name}' already exists.`)
    : new KafkaError(
        ErrorCode.INVALID_TOPIC_EXCEPTION,
        `Topic '${name}' collides with '${takenName}'. Names must differ in more than '.' and '_'.`,
      )
}

/** A name that only collides with an internal topic's would keep that from being created. */
function checkNotReserved(name: string): void {
  if (!isInternalTopic(collisionKey(name))) return
  const message = `The name '${name}' is reserved for a topic of the broker's own. Choose another.`
  throw new KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, message)
}

function checkPartitionCount(name: string, count: number, room: number): void {
  if (count < 1) {
    const message = `Topic '${name}' needs at least 1 partition, but asks for ${count}.`
    throw new KafkaError(ErrorCode.INVALID_PARTITIONS, message)
  }
  if (count > room) {
    throw new KafkaError(
      ErrorCode.POLICY_VIOLATION,
      `Topic '${name}' asks for ${count} partitions, but there is room for ${room}: a request ` +
        `may add ${MAX_PARTITIONS_PER_REQUEST}, and a cluster may have ${MAX_PARTITIONS}.`,
    )
  }
}
