import { ErrorCode } from '../../protocol/errors.js'
import type { Partition } from '../partition.js'
import type { Replicas, TopicRef } from '../replicas.js'
import type { FollowerIdentity } from '../replication/leadership.js'
import type { Answer, Wanted } from './partition-read.js'

/** Learns that a partition has changed. See `PartitionWatcher` for `byteLength`. */
export type NewsListener = (member: SessionPartition, byteLength: number) => void

/** A partition in a fetch session: what the client wants of it, and what it was last told. */
export class SessionPartition {
  readonly topic: TopicRef
  /** Set if the client is another broker. */
  readonly follower: FollowerIdentity | undefined
  wanted: Wanted
  /** Whether it has changed since it was last looked up. */
  hasNews = false
  readonly #listener: NewsListener
  #watched: Partition | undefined
  #isDropped = false
  #toldHighWatermark: number | undefined
  #toldStartOffset: number | undefined

  constructor(
    topic: TopicRef,
    follower: FollowerIdentity | undefined,
    wanted: Wanted,
    listener: NewsListener,
  ) {
    this.topic = topic
    this.follower = follower
    this.wanted = wanted
    this.#listener = listener
  }

  /**
   * Finds the partition and watches it from now on. It is looked up for every reading, because its
   * topic may have been created, deleted or replaced.
   */
  lookUp(replicas: Replicas): Partition | number {
    const found = replicas.find(this.topic, this.wanted.partition)
    this.hasNews = false
    if (found === this.#watched) return found
    this.unwatch()
    if (typeof found === 'number' || this.#isDropped) return found
    this.#watched = found
    found.watch(this.#onChange, this.follower !== undefined)
    return found
  }

  /** Notes that the client gets `answer`. Returns false if it would learn nothing from it. */
  tell({ errorCode, highWatermark, logStartOffset, divergingEpoch, records }: Answer): boolean {
    const hasMoved =
      highWatermark !== this.#toldHighWatermark || logStartOffset !== this.#toldStartOffset
    this.#toldHighWatermark = highWatermark
    this.#toldStartOffset = logStartOffset
    return (
      hasMoved || errorCode !== ErrorCode.NONE || divergingEpoch !== undefined || records.length > 0
    )
  }

  /** Stops watching until the next look-up. */
  unwatch(): void {
    this.#watched?.unwatch(this.#onChange)
    this.#watched = undefined
  }

  /** Stops watching for good, even if a reading is under way. */
  drop(): void {
    this.#isDropped = true
    this.unwatch()
  }

  readonly #onChange = (byteLength: number): void => {
    this.hasNews = true
    this.#listener(this, byteLength)
  }
}
