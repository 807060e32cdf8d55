import { ZERO_UUID } from '../../protocol/schema.js'
import { codecs } from '../../records/compression/index.js'
import { Alarm } from '../../runtime/alarm.js'
import { KIB, MIB } from '../../runtime/byte-size.js'
import type { Clock } from '../../runtime/clock.js'
import { OdradekError } from '../../runtime/errors.js'
import type { Cluster } from '../cluster/cluster.js'
import type { ClusterView } from '../cluster/cluster-view.js'
import type { Environment } from '../cluster/environment.js'
import { BatchOutcomes } from './batch-outcomes.js'
import { BufferPool } from './buffer-pool.js'
import { DeliveryReporter } from './delivery-reporter.js'
import { FailureLedger, type ErrorEvents } from './failure-ledger.js'
import { Intake } from './intake.js'
import { ProducerSensors, type ProducerMetrics } from './metrics.js'
import type { ProducerConfig } from './options.js'
import type { PartitionerContext } from './partitioners.js'
import { ProducerIds } from './producer-ids.js'
import type { ProducerTopic } from './producer-topic.js'
import { ProducerTopics } from './producer-topics.js'
import type { SendCallback } from './record.js'
import { RecordAccumulator } from './record-accumulator.js'
import { Sender } from './sender.js'

/** Back-pressure starts here, well before sends have to wait or fail. */
const CONGESTED_SHARE_OF_BUFFER = 3 / 4
const CONGESTED_SHARE_OF_WAITING = 1 / 8
/**
 * A loop that never yields would fill the buffer while the sockets stand idle. So it is told to
 * slow down after this much, or after enough for a decent batch in each of many partitions.
 */
const TURN_BYTES = MIB
const TURN_BYTES_PER_PARTITION = 8 * KIB

/** Who hears of outcomes, besides each record's own listener. */
export interface Audience {
  readonly watcher: SendCallback | undefined
  readonly errors: ErrorEvents
  /** The sender has run. */
  onProgress(): void
}

/** Joins the parts between a serialized record and the network, and runs them on the event loop. */
export class Pipeline {
  readonly topics: ProducerTopics
  readonly intake: Intake
  readonly reporter: DeliveryReporter
  readonly ledger: FailureLedger
  readonly sensors: ProducerSensors
  readonly #congestedBufferBytes: number
  readonly #congestedWaitingBytes: number
  readonly #clock: Clock
  readonly #pool: BufferPool
  readonly #accumulator: RecordAccumulator
  readonly #producerIds: ProducerIds
  readonly #sender: Sender
  readonly #partitioning: PartitionerContext
  readonly #alarm: Alarm
  readonly #onProgress: () => void
  #isScheduled = false
  #isStopped = false

  constructor(
    config: ProducerConfig,
    { clock, random }: Environment,
    cluster: Cluster,
    audience: Audience,
  ) {
    const { batchSize, lingerMs, bufferMemory, maxWaitingBytes, maxRequestSize } = config
    const wake = (): void => this.wake()
    const codec = config.compression === 'none' ? undefined : codecs[config.compression]
    const pool = new BufferPool(bufferMemory)
    const sensors = new ProducerSensors(clock.monotonic())
    this.ledger = new FailureLedger(audience.errors, clock, bufferMemory + maxWaitingBytes)
    const reporter = new DeliveryReporter(audience.watcher, this.ledger, sensors)
    const accumulator = new RecordAccumulator(
      { pool, codec, maxRequestSize, wake },
      clock,
      reporter,
    )
    const producerIds = new ProducerIds(cluster, clock, (error) => this.#onProducerId(error))
    const parts = { config, clock, cluster, sensors, reporter, accumulator, producerIds, wake }
    const monotonic = (): number => clock.monotonic()

    this.#partitioning = { random, batchSize, lingerMs, lastDrainAt: 0, monotonic }
    this.topics = new ProducerTopics(config.partitioner, this.#partitioning)
    this.intake = new Intake(parts)
    this.reporter = reporter
    this.sensors = sensors
    this.#sender = new Sender({ ...parts, outcomes: new BatchOutcomes(parts) })
    this.#congestedBufferBytes = Math.floor(bufferMemory * CONGESTED_SHARE_OF_BUFFER)
    this.#congestedWaitingBytes = Math.floor(maxWaitingBytes * CONGESTED_SHARE_OF_WAITING)
    this.#clock = clock
    this.#pool = pool
    this.#accumulator = accumulator
    this.#producerIds = producerIds
    this.#alarm = new Alarm(clock, wake)
    this.#onProgress = () => audience.onProgress()
  }

  /** Whether callers should pause before sending more. */
  get isCongested(): boolean {
    return this.isTurnFull || this.isShortOfMemory
  }

  /** Whether the sender should get its turn before more is appended. */
  get isTurnFull(): boolean {
    const { freshBytes, active } = this.#accumulator
    return freshBytes > TURN_BYTES && freshBytes > active.size * TURN_BYTES_PER_PARTITION
  }

  get isShortOfMemory(): boolean {
    return (
      this.#pool.usedBytes > this.#congestedBufferBytes ||
      this.intake.waiting.movingBytes > this.#congestedWaitingBytes
    )
  }

  /** Runs the sender at the end of this event-loop turn. */
  wake(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    this.#clock.defer(this.#run)
  }

  /** Returns a test for whether every record that was accepted up to now has its outcome. */
  checkpoint(): () => boolean {
    const { waiting } = this.intake
    const lastWaiting = waiting.lastSerial
    let lastBatch: number | undefined
    return () => {
      if (lastBatch === undefined && (waiting.oldest?.serial ?? Infinity) <= lastWaiting)
        return false
      lastBatch ??= this.#accumulator.lastSerial
      return !this.#accumulator.holdsBatchesUpTo(lastBatch)
    }
  }

  /** The topics to ask about in the next metadata request. */
  wantedTopics(): Iterable<string> {
    const forgotSome = this.topics.sweep(
      (topic) =>
        topic.awaitingMetadata.size + this.intake.waiting.awaitingMemory.size > 0 ||
        topic.queues().some((queue) => queue.batches.length > 0),
    )
    // A forgotten partition counts from 0 again, which in the same epoch would look like a retry.
    if (forgotSome) this.#producerIds.retire(this.#producerIds.current)
    return this.topics.byName.keys()
  }

  onMetadata(view: ClusterView): void {
    for (const topic of [...this.topics.byName.values()]) {
      topic.update(view.topics.get(topic.name))
      const error = view.errorOf(topic.name)
      if (error?.retriable === false) {
        this.#accumulator.failAll(
          error,
          (queue, batch) => queue.topic === topic && !batch.isInFlight,
        )
      }
      this.#followRecreation(topic)
      this.intake.onMetadata(topic, view)
    }
  }

  /** Fails every record that has no outcome yet, and stops for good. */
  stop(cause: OdradekError): void {
    this.#isStopped = true
    this.#accumulator.failAll(cause)
    this.intake.failWaiting(cause)
    this.#alarm.cancel()
    this.#pool.clear()
    this.#onProgress()
  }

  metrics(): ProducerMetrics {
    return {
      ...this.sensors.snapshot(this.#clock.monotonic()),
      bufferTotalBytes: this.#pool.capacity,
      bufferAvailableBytes: this.#pool.availableBytes,
      waitingSends: this.intake.waiting.all.size,
    }
  }

  /** A topic that is created anew knows none of our sequences, and may have fewer partitions. */
  #followRecreation(topic: ProducerTopic): void {
    const { name, metadata } = topic
    if (metadata === undefined || metadata.id === ZERO_UUID) return
    for (const queue of topic.queues()) {
      if (queue.topicId === metadata.id) continue
      if (queue.partition < metadata.partitions.length) {
        queue.topicId = metadata.id
        queue.hasSequenceGap ||= queue.identity !== undefined
      } else if (queue.batches.length > 0) {
        const message = `Topic "${name}" was deleted, and created again without partition ${queue.partition}.`
        const error = new OdradekError('UNKNOWN_PARTITION', message)
        this.#accumulator.failAll(error, (each, batch) => each === queue && !batch.isInFlight)
      }
    }
  }

  #onProducerId(error: OdradekError | undefined): void {
    if (error?.retriable === false) {
      this.#accumulator.failAll(error, (queue) => queue.identity === undefined)
    }
    this.wake()
  }

  readonly #run = (): void => {
    const { intake } = this
    const { waiting } = intake
    if (this.#isStopped) return
    // Before the flag is cleared, because the batches that this starts are seen to below.
    if (waiting.awaitingMemory.size > 0) intake.admitWaiting()
    this.#isScheduled = false
    const now = this.#clock.monotonic()
    const waitingUntil = waiting.all.size > 0 ? intake.expireWaiting(now) : Infinity
    const isUrgent =
      this.ledger.isAwaited || waiting.awaitingMemory.size > 0 || this.isShortOfMemory
    this.#partitioning.lastDrainAt = now
    this.#accumulator.freshBytes = 0
    this.#alarm.ringBy(Math.min(waitingUntil, this.#sender.drain(now, isUrgent)))
    // Sockets never keep the process alive; undelivered records do, through their deadline.
    this.#alarm.keepAlive(this.#accumulator.active.size > 0 || waiting.all.size > 0)
    this.#onProgress()
  }
}
