import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import type { OdradekError } from '../../runtime/errors.js'
import type { ClusterView, TopicMetadata } from '../cluster/cluster-view.js'
import { AssignedPartition, UNRESOLVED, type StartPoint } from './assigned-partition.js'
import type { ConsumerConfig } from './options.js'
import type { PrefetchQueue } from './prefetch-queue.js'
import { nameOf, type TopicPartition } from './record.js'

/** Who holds records of a partition beyond the prefetch queue. */
export interface AssignmentListener {
  /** The partition was sought, reset or removed, so what is held of it no longer counts. */
  onMove(partition: AssignedPartition): void
}

/** The partitions that a consumer reads, and where their leaders are. */
export class Assignment {
  /** By name, in the order in which they are next fetched. */
  readonly partitions = new Map<string, AssignedPartition>()
  /** Why wanted topics or partitions are not in the cluster, by topic. */
  readonly missing = new Map<string, OdradekError>()
  readonly #config: ConsumerConfig
  readonly #prefetch: PrefetchQueue
  readonly #listener: AssignmentListener
  /** By name, so that a pause outlasts a rebalance that takes a partition and gives it back. */
  readonly #paused = new Set<string>()
  #isAllPaused = false

  constructor(config: ConsumerConfig, prefetch: PrefetchQueue, listener: AssignmentListener) {
    this.#config = config
    this.#prefetch = prefetch
    this.#listener = listener
  }

  get all(): AssignedPartition[] {
    return [...this.partitions.values()]
  }

  get(target: TopicPartition): AssignedPartition | undefined {
    return this.partitions.get(nameOf(target))
  }

  /** Whether `partition` is still assigned, without a break. */
  has(partition: AssignedPartition): boolean {
    return this.partitions.get(partition.name) === partition
  }

  /** Adds a partition at the position that `autoOffsetReset` gives. */
  add(target: TopicPartition): AssignedPartition {
    const { autoOffsetReset, stopAtEnd } = this.#config
    const partition = new AssignedPartition(target, stopAtEnd)
    partition.moveTo(autoOffsetReset === 'none' ? undefined : autoOffsetReset)
    partition.isPaused = this.#isAllPaused || this.#paused.has(partition.name)
    this.partitions.set(partition.name, partition)
    return partition
  }

  remove(partition: AssignedPartition): void {
    if (!this.has(partition)) return
    this.move(partition, undefined)
    this.partitions.delete(partition.name)
  }

  /** Pauses or resumes some partitions or, without a list, all that are or will be assigned. */
  setPaused(isPaused: boolean, targets: readonly TopicPartition[] | undefined): void {
    if (targets === undefined) {
      this.#isAllPaused = isPaused
      this.#paused.clear()
    } else if (this.#isAllPaused && !isPaused) {
      this.#isAllPaused = false
      for (const name of this.partitions.keys()) this.#paused.add(name)
    }
    for (const name of targets?.map(nameOf) ?? []) {
      if (isPaused) this.#paused.add(name)
      else this.#paused.delete(name)
    }
    for (const [name, partition] of this.partitions) {
      partition.isPaused = this.#isAllPaused || this.#paused.has(name)
    }
  }

  /** Discards everything that was fetched of one partition, and reads it from `start`. */
  move(partition: AssignedPartition, start: StartPoint | undefined): void {
    this.refetch(partition)
    partition.moveTo(start)
    this.#listener.onMove(partition)
  }

  /** Discards what was prefetched, to fetch it again. Records that were handed on stay valid. */
  refetch(partition: AssignedPartition, from = partition.position): void {
    this.#prefetch.discard(partition)
    if (from !== UNRESOLVED) partition.moveTo(from)
    partition.isHalted = false
  }

  /** Follows `autoOffsetReset` for a partition whose position is not in the log. */
  resetOutOfRange(partition: AssignedPartition): void {
    const { autoOffsetReset } = this.#config
    const from = partition.position
    if (autoOffsetReset === 'none') {
      const message = `Offset ${from} is not in ${partition.name}, and autoOffsetReset is 'none'.`
      this.#prefetch.halt(partition, new KafkaError(ErrorCode.OFFSET_OUT_OF_RANGE, message))
      return
    }
    // Nothing is prefetched, and records that were handed over stay valid, so this is no `move`.
    partition.moveTo(autoOffsetReset)
    partition.displacement = { reason: 'outOfRange', from }
  }

  /** Lets partitions that were served give way to the others, so that none starves. */
  moveToBack(partition: AssignedPartition): void {
    if (this.partitions.delete(partition.name)) this.partitions.set(partition.name, partition)
  }

  /** Takes on the leaders in `view`, and notes which partitions and `wanted` topics it lacks. */
  reconcile(view: ClusterView, wanted: Iterable<string>): void {
    this.missing.clear()
    for (const name of new Set([...wanted, ...this.all.map(({ topic }) => topic)])) {
      const error = view.errorOf(name)
      if (error !== undefined) this.missing.set(name, error)
    }
    for (const partition of this.all) this.#locate(partition, view.topics.get(partition.topic))
  }

  #locate(assigned: AssignedPartition, topic: TopicMetadata | undefined): void {
    const metadata = topic?.partitions[assigned.partition]
    // The backoff was for an earlier leader.
    if ((metadata?.leaderEpoch ?? -1) > assigned.leaderEpoch) assigned.retryAt = 0
    assigned.leader = metadata?.leader
    assigned.leaderEpoch = metadata?.leaderEpoch ?? -1
    if (topic === undefined) return
    const hasIds = assigned.topicId !== ZERO_UUID && topic.id !== ZERO_UUID
    if (hasIds && assigned.topicId !== topic.id) this.#restart(assigned)
    if (topic.id !== ZERO_UUID) assigned.topicId = topic.id
    if (metadata !== undefined) return
    const message = `Topic "${assigned.topic}" has no partition ${assigned.partition}.`
    this.missing.set(assigned.topic, new KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message))
  }

  #restart(partition: AssignedPartition): void {
    const from = partition.position
    this.move(partition, 'earliest')
    partition.displacement = { reason: 'topicRecreated', from }
    partition.committed = undefined
    if (this.#config.stopAtEnd) partition.endOffset = UNRESOLVED
  }
}
