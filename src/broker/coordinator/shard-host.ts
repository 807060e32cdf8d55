import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { Alarm } from '../../runtime/alarm.js'
import type { Clock } from '../../runtime/clock.js'
import { messageOf } from '../../runtime/errors.js'
import type { Partition } from '../partition.js'
import { readRecords, toBatches } from './shard-log.js'
import { Held, type AlarmFactory, type Outcome, type Shard } from './shard.js'

/** How long requests wait for a load. Most loads take far less than a client's retry would. */
const LOAD_PATIENCE_MS = 1000

/** What a {@link ShardHost} works with. */
export interface HostOptions<State extends Shard> {
  readonly partition: Partition
  readonly clock: Clock
  readonly newShard: (newAlarm: AlarmFactory) => State
  /** Learns why the host has stopped itself. */
  readonly onFailure: (cause: unknown) => void
}

/** Clients of a coordinator know nothing of its log, so they get the codes that Kafka gives them. */
function unavailable(cause: unknown): KafkaError {
  const mustMove =
    cause instanceof KafkaError &&
    (cause.errorCode === ErrorCode.KAFKA_STORAGE_ERROR ||
      cause.errorCode === ErrorCode.NOT_LEADER_OR_FOLLOWER)
  return new KafkaError(
    mustMove ? ErrorCode.NOT_COORDINATOR : ErrorCode.COORDINATOR_NOT_AVAILABLE,
    `The coordinator cannot use its log: ${messageOf(cause)}`,
    cause,
  )
}

/**
 * One life of a shard: it is loaded, serves within one leader epoch, and stops for good when a
 * write fails. So no I/O that ends late can touch the state that has replaced it.
 */
export class ShardHost<State extends Shard> {
  readonly partition: Partition
  readonly leaderEpoch: number
  /** Resolves when loading has ended, however it did. */
  readonly loaded: Promise<void>
  readonly #options: HostOptions<State>
  readonly #shard: State
  /** Ends the wait of each request that is held. */
  readonly #interrupts = new Set<(error: KafkaError) => void>()
  #patience: Promise<void> | undefined
  #isLoaded = false
  #hasFailed = false
  #stoppedBy: KafkaError | undefined

  constructor(options: HostOptions<State>) {
    this.#options = options
    this.partition = options.partition
    this.leaderEpoch = options.partition.leaderEpoch
    this.#shard = options.newShard((operation) => this.#newAlarm(operation))
    this.loaded = this.#load().catch((error: unknown) => this.#fail(error))
  }

  get isStopped(): boolean {
    return this.#stoppedBy !== undefined
  }

  /**
   * Runs an operation, and resolves once every record that its response may reflect is committed:
   * its own, and those of the operations before it. `closing` ends the wait for a held response.
   */
  async run<Response>(
    operation: (shard: State) => Outcome<Response>,
    closing?: AbortSignal,
  ): Promise<Response> {
    if (!this.#isLoaded) await (this.#patience ??= this.#waitForLoad())
    this.#checkServing()
    const given = this.#apply(() => operation(this.#shard))
    const response = given instanceof Held ? await this.#waitFor(given, closing) : given
    // The operation that gave the response may be the one whose write was refused.
    this.#checkServing()
    await this.#committed()
    // A write that too few replicas have is refused, although the watermark passes it.
    if (this.#hasFailed) this.#checkServing()
    return response
  }

  /** See {@link Shard.onTopicsDeleted}. One that is still loading will look after it has started. */
  onTopicsDeleted(): void {
    if (this.#isLoaded && !this.isStopped) this.#shard.onTopicsDeleted()
  }

  /** Ends the shard's life. Writes that are under way still get their answers. */
  stop(reason: KafkaError): void {
    if (this.isStopped) return
    this.#stoppedBy = reason
    this.#shard.stop()
    for (const interrupt of this.#interrupts) interrupt(reason)
  }

  async #load(): Promise<void> {
    const { partition, clock } = this.#options
    await partition.roleChange
    if (this.isStopped) return
    partition.checkLeader(this.leaderEpoch)
    // What an earlier leader or an earlier life has appended is part of the state too.
    await this.#committed()
    let offset = partition.log.startOffset
    while (offset < partition.highWatermark && !this.isStopped) {
      offset = await readRecords(partition, offset, (record) => this.#shard.replay(record))
      await new Promise<void>((resolve) => clock.defer(resolve))
    }
    if (this.isStopped) return
    this.#shard.start()
    this.#isLoaded = true
  }

  #waitForLoad(): Promise<void> {
    return new Promise((resolve) => {
      const timer = this.#options.clock.after(LOAD_PATIENCE_MS, resolve)
      void this.loaded.then(() => {
        timer.cancel()
        resolve()
      })
    })
  }

  #checkServing(): void {
    if (this.#stoppedBy !== undefined) throw this.#stoppedBy
    if (this.#isLoaded) return
    const message = 'The coordinator is still loading its state. Try again.'
    throw new KafkaError(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, message)
  }

  #apply<Response>(operation: () => Outcome<Response>): Outcome<Response>['response'] {
    try {
      const { response, records = [] } = operation()
      for (const batch of toBatches(records, this.#options.clock.now())) {
        this.partition.append(batch, true, this.#onSettled)
      }
      return response
    } catch (error) {
      // Whether the log refused or the operation has a bug, the shard is ahead of its log.
      this.#fail(error)
      throw unavailable(error)
    }
  }

  readonly #onSettled = (error: KafkaError | undefined): void => {
    if (error !== undefined) this.#fail(error)
  }

  #committed(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.partition.afterCommit(this.partition.log.appendedOffset, (error) =>
        error ? reject(unavailable(error)) : resolve(),
      )
    })
  }

  async #waitFor<Response>(held: Held<Response>, closing?: AbortSignal): Promise<Response> {
    if (held.response !== undefined) return held.response
    let interrupt: (error: KafkaError) => void = () => {}
    const answered = new Promise<Response>((resolve, reject) => {
      held.onAnswer = resolve
      interrupt = reject
    })
    const onClosing = (): void =>
      interrupt(new KafkaError(ErrorCode.NOT_COORDINATOR, 'The connection is closing.'))
    if (closing?.aborted) onClosing()
    closing?.addEventListener('abort', onClosing)
    this.#interrupts.add(interrupt)
    try {
      return await answered
    } finally {
      this.#interrupts.delete(interrupt)
      closing?.removeEventListener('abort', onClosing)
    }
  }

  #newAlarm(operation: () => Outcome<void>): Alarm {
    return new Alarm(this.#options.clock, () => {
      // A failure has been reported through `onFailure`, and no client waits for this operation.
      this.run(operation).catch(() => {})
    })
  }

  #fail(cause: unknown): void {
    this.#hasFailed = true
    if (this.isStopped) return
    this.stop(unavailable(cause))
    this.#options.onFailure(cause)
  }
}
