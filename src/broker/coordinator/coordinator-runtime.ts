import type { ControllerChannel } from '../../controller/operations.js'
import type { BrokerInfo, TopicInfo } from '../../controller/metadata-image.js'
import type { NewTopic } from '../../controller/topic-planning.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import type { Clock } from '../../runtime/clock.js'
import { messageOf } from '../../runtime/errors.js'
import type { Logger } from '../../runtime/logger.js'
import type { Partition } from '../partition.js'
import type { Replicas } from '../replicas.js'
import { ShardHost } from './shard-host.js'
import type { AlarmFactory, Outcome, Shard } from './shard.js'

/** What a {@link CoordinatorRuntime} works with. */
export interface RuntimeOptions<State extends Shard> {
  /** The internal topic, as it is created when it is first needed. */
  readonly topic: NewTopic
  readonly nodeId: number
  readonly replicas: Replicas
  readonly controller: ControllerChannel
  readonly clock: Clock
  readonly logger: Logger
  readonly newShard: (newAlarm: AlarmFactory) => State
}

/** The partition that Kafka chooses for a key, from Java's `String#hashCode`. */
export function partitionFor(key: string, partitionCount: number): number {
  let hash = 0
  for (let at = 0; at < key.length; at++) hash = (Math.imul(hash, 31) + key.charCodeAt(at)) | 0
  // Kafka's `abs` takes the one value without a positive counterpart to 0.
  return (Math.abs(hash) & 0x7fffffff) % partitionCount
}

/** Leaders move and brokers are away in any cluster, and that mends itself. */
function levelOf(err: unknown): keyof Logger {
  if (!(err instanceof KafkaError)) return 'error'
  if (err.cause instanceof KafkaError) return levelOf(err.cause)
  switch (err.errorCode) {
    case ErrorCode.NOT_LEADER_OR_FOLLOWER:
    case ErrorCode.FENCED_LEADER_EPOCH:
    case ErrorCode.TOPIC_ALREADY_EXISTS:
      return 'debug'
    case ErrorCode.NOT_ENOUGH_REPLICAS:
    case ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case ErrorCode.REQUEST_TIMED_OUT:
      return 'warn'
    default:
      return 'error'
  }
}

/**
 * Runs a shard for each partition of an internal topic that this broker leads. Operations reject
 * only with the codes that send a client to find its coordinator again, or to wait for it.
 */
export class CoordinatorRuntime<State extends Shard> {
  readonly #options: RuntimeOptions<State>
  readonly #hosts = new Map<number, ShardHost<State>>()
  #topic: TopicInfo | undefined
  #reportedFailure: string | undefined
  #isClosed = false

  constructor(options: RuntimeOptions<State>) {
    this.#options = options
  }

  /** Loads the shards that this broker has come to lead, and drops those that it has lost. */
  reconcile(): void {
    const { replicas, topic, nodeId } = this.#options
    const hosted = replicas.topic(topic)
    if (hosted === undefined || hosted.info === this.#topic || this.#isClosed) return
    this.#topic = hosted.info
    for (const [index, { leader, leaderEpoch }] of hosted.info.partitions.entries()) {
      const host = this.#hosts.get(index)
      if (leader === nodeId && host?.leaderEpoch === leaderEpoch) continue
      host?.stop(this.#notCoordinator())
      this.#hosts.delete(index)
      if (leader === nodeId) this.#load(index, hosted.partitions[index]!)
    }
  }

  /** Tells every shard that some topics are gone. */
  onTopicsDeleted(): void {
    for (const host of this.#hosts.values()) host.onTopicsDeleted()
  }

  /** Creates the topic unless it exists. If that fails it says why, and `coordinatorOf` finds none. */
  async ensureTopic(): Promise<string | undefined> {
    const { controller, topic } = this.#options
    if (this.#topic !== undefined) return undefined
    const [outcome] = await controller.createTopics([topic], false).catch((err: unknown) => [err])
    // Another request may have created it first.
    if (this.#topic !== undefined) return undefined
    this.#report(outcome, 'Could not create an internal topic')
    return `The cluster cannot create ${topic.name}. ${messageOf(outcome)}`
  }

  /** The live broker that is in charge of `key`, if there is one. */
  coordinatorOf(key: string): BrokerInfo | undefined {
    const leader = this.#topic?.partitions[this.#indexOf(key)]?.leader
    return this.#options.replicas.image.brokers.find(({ id }) => id === leader)
  }

  /** Runs an operation on the shard of `key`. See {@link ShardHost.run}. */
  run<Response>(
    key: string,
    operation: (shard: State) => Outcome<Response>,
    closing?: AbortSignal,
  ): Promise<Response> {
    const host = this.#hostAt(this.#indexOf(key))
    return host?.run(operation, closing) ?? Promise.reject(this.#notCoordinator())
  }

  /** Runs an operation on every shard of this broker. */
  runOnAll<Response>(operation: (shard: State) => Outcome<Response>): Promise<Response>[] {
    return Array.from(this.#hosts.keys(), (index) => this.#hostAt(index)!.run(operation))
  }

  /** Stops every shard, and resolves once none is reading its log. */
  async close(): Promise<void> {
    this.#isClosed = true
    const hosts = [...this.#hosts.values()]
    const reason = this.#notCoordinator()
    this.#hosts.clear()
    for (const host of hosts) host.stop(reason)
    await Promise.all(hosts.map(({ loaded }) => loaded))
  }

  #indexOf(key: string): number {
    return partitionFor(key, this.#topic?.partitions.length ?? 1)
  }

  /** A shard that has failed is loaded again when it is next needed, so nothing spins by itself. */
  #hostAt(index: number): ShardHost<State> | undefined {
    const host = this.#hosts.get(index)
    return host?.isStopped ? this.#load(index, host.partition) : host
  }

  #load(index: number, partition: Partition): ShardHost<State> {
    const { clock, newShard } = this.#options
    const onFailure = (cause: unknown): void =>
      this.#report(cause, 'A coordinator has dropped its state, and will load it again', index)
    const host = new ShardHost({ partition, clock, newShard, onFailure })
    this.#hosts.set(index, host)
    return host
  }

  /** Clients retry, and once is enough for the operator. */
  #report(err: unknown, message: string, partition?: number): void {
    const { logger, topic } = this.#options
    if (messageOf(err) === this.#reportedFailure) return
    this.#reportedFailure = messageOf(err)
    logger[levelOf(err)]({ topic: topic.name, partition, err }, message)
  }

  #notCoordinator(): KafkaError {
    const message = `Node ${this.#options.nodeId} is not the coordinator. Find it again.`
    return new KafkaError(ErrorCode.NOT_COORDINATOR, message)
  }
}
