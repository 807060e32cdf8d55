import { addToSequence } from '../../records/batch.js'
import { Queue } from '../../runtime/queue.js'
import type { ProducerBatch } from './producer-batch.js'
import type { ProducerIdentity } from './producer-ids.js'
import type { ProducerTopic } from './producer-topic.js'

/** A broker recognises a retry of a producer's last five batches, and of none before them. */
export const BROKER_BATCH_MEMORY = 5
/** After this long without an acknowledgement, the broker may have forgotten the producer. */
const TRUST_BROKER_STATE_MS = 30_000

/** How a partition keeps its order while several batches are in flight. */
export type Ordering =
  /** The broker refuses a batch whose predecessor it lacks. */
  | 'sequenced'
  /** Nothing is ever sent twice, so the connection's order is enough. */
  | 'neverRetried'
  /** A later batch could overtake one that is retried or split, so none may be in flight beside it. */
  | 'oneAtATime'

/**
 * The unsettled batches of one partition, oldest first, and the rules for which may be sent.
 * Those in flight are the front of the queue, except while it is interrupted.
 */
export class PartitionQueue {
  readonly topic: ProducerTopic
  readonly partition: number
  readonly batches = new Queue<ProducerBatch>()
  /** The batch that takes new records. */
  open: ProducerBatch | undefined
  /** The size of the previous batch, which is the best guess for the next. */
  sizeHint = 0
  /** Nothing is sent before this time. */
  retryAt = 0
  /** The sequence has a gap that will never be filled, so it must start again in a new epoch. */
  hasSequenceGap = false
  identity: ProducerIdentity | undefined
  /** The id that the topic had when it was last seen to have this partition. */
  topicId: string | undefined
  #nextSequence = 0
  #nextOrdinal = 0
  #inFlight = 0
  #inFlightTo = ''
  #isInterrupted = false
  #lastStoredAt = -Infinity

  constructor(topic: ProducerTopic, partition: number) {
    this.topic = topic
    this.partition = partition
    this.topicId = topic.metadata?.id
  }

  get name(): string {
    return `${this.topic.name}[${this.partition}]`
  }

  get isIdle(): boolean {
    return this.#inFlight === 0
  }

  /** The batch that may go to `broker` now without risking order or a duplicate. */
  nextToSend(broker: string, ordering: Ordering, now: number): ProducerBatch | undefined {
    const next = this.batches.at(this.#inFlight)
    if (this.#inFlight === 0 || next === undefined) return next
    if (this.#isInterrupted || broker !== this.#inFlightTo) return undefined
    if (ordering !== 'sequenced') return ordering === 'neverRetried' ? next : undefined
    // A broker with no state for the producer accepts any sequence, so if it refused the first
    // batch it would still take the second. Only an acknowledgement shows that it has state.
    if (this.hasSequenceGap || now - this.#lastStoredAt > TRUST_BROKER_STATE_MS) return undefined
    const distance = (next.ordinal ?? this.#nextOrdinal) - (this.batches.at(0)?.ordinal ?? 0)
    return distance < BROKER_BATCH_MEMORY ? next : undefined
  }

  /** Gives a finished batch the next sequence numbers. It keeps them through every retry. */
  number(batch: ProducerBatch, current: ProducerIdentity): void {
    const header = batch.finished!
    this.identity ??= current
    header.producerId = this.identity.id
    header.producerEpoch = this.identity.epoch
    header.baseSequence = this.#nextSequence
    batch.ordinal = this.#nextOrdinal++
    this.#nextSequence = addToSequence(this.#nextSequence, batch.recordCount)
  }

  /** Drops every batch's number. The caller has retired the identity and removed unsafe batches. */
  restartSequence(): void {
    for (const batch of this.batches) batch.ordinal = undefined
    this.identity = undefined
    this.hasSequenceGap = false
    this.#nextSequence = 0
    this.#lastStoredAt = -Infinity
  }

  noteSent(batch: ProducerBatch, broker: string): void {
    batch.isInFlight = true
    this.#inFlight++
    this.#inFlightTo = broker
  }

  /** An attempt has ended with an acknowledgement. */
  noteStored(batch: ProducerBatch, now: number): void {
    this.#noteReturned(batch)
    if (batch.isSettled) return
    this.#lastStoredAt = now
    for (let index = 0; this.batches.at(index) !== batch; index++) {
      this.batches.at(index)!.isOvertaken = true
    }
  }

  /** An attempt has ended any other way. Nothing more is sent until the rest have ended too. */
  noteNotStored(batch: ProducerBatch): void {
    this.#isInterrupted = true
    this.#lastStoredAt = -Infinity
    this.#noteReturned(batch)
  }

  /** Takes out a batch that was stored. */
  removeStored(batch: ProducerBatch): void {
    this.batches.replace(batch)
  }

  /** Takes out a batch that will not be sent again, and puts `replacements` in its place. */
  abandon(batch: ProducerBatch, replacements: ProducerBatch[] = []): void {
    this.batches.replace(batch, ...replacements)
    if (batch === this.open) this.open = undefined
    if (batch.ordinal !== undefined) this.hasSequenceGap = true
    if (this.#inFlight > 0) this.#isInterrupted = true
  }

  #noteReturned(batch: ProducerBatch): void {
    batch.isInFlight = false
    if (--this.#inFlight === 0) this.#isInterrupted = false
  }
}
