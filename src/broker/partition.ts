import type { PartitionInfo } from '../controller/metadata-image.js'
import { ErrorCode, KafkaError } from '../protocol/errors.js'
import type { RecordBatch } from '../records/batch.js'
import type { Clock } from '../runtime/clock.js'
import type { EpochEnd } from '../storage/leader-epochs.js'
import type { LogPolicy } from '../storage/log-policy.js'
import type { Log, LogListener } from '../storage/log.js'
import { validateBatch } from './batch-validation.js'
import type { TopicSettings } from './settings/topic-settings.js'

const NO_EPOCH = -1

/** Called when more bytes can be read, or with Infinity when anything else has changed for readers. */
export type PartitionWatcher = (byteLength: number) => void

interface CommitWaiter {
  readonly offset: number
  readonly settle: (error: KafkaError | undefined) => void
}

/** What the partitions of one broker share. */
export interface PartitionContext {
  readonly nodeId: number
  readonly clock: Clock
}

function policyOf(settings: TopicSettings): LogPolicy {
  return {
    segmentBytes: settings['segment.bytes'],
    segmentMs: settings['segment.ms'],
    deletes: settings['cleanup.policy'].includes('delete'),
    compacts: settings['cleanup.policy'].includes('compact'),
    retentionMs: settings['retention.ms'],
    retentionBytes: settings['retention.bytes'],
    deleteRetentionMs: settings['delete.retention.ms'],
    minCompactionLagMs: settings['min.compaction.lag.ms'],
    maxCompactionLagMs: settings['max.compaction.lag.ms'],
    minCleanableRatio: settings['min.cleanable.dirty.ratio'],
  }
}

/** This broker's replica of a partition: its log, its role, and those who wait on it. */
export class Partition implements LogListener {
  readonly log: Log
  readonly #name: string
  readonly #context: PartitionContext
  readonly #watchers = new Set<PartitionWatcher>()
  #info: PartitionInfo
  #settings: TopicSettings
  #highWatermark: number
  #waiters: CommitWaiter[] = []
  #removedBy: KafkaError | undefined

  constructor(
    name: string,
    context: PartitionContext,
    log: Log,
    info: PartitionInfo,
    settings: TopicSettings,
  ) {
    this.#name = name
    this.#context = context
    this.log = log
    this.#info = info
    this.#settings = settings
    this.#highWatermark = log.durableOffset
    log.listener = this
    this.update(info, settings)
  }

  /** Records below this offset are committed, and only those are shown to consumers. */
  get highWatermark(): number {
    return this.#highWatermark
  }

  get leaderEpoch(): number {
    return this.#info.leaderEpoch
  }

  /** Takes in what a newer metadata image says. */
  update(info: PartitionInfo, settings: TopicSettings): void {
    this.#info = info
    this.#settings = settings
    this.log.policy = policyOf(settings)
  }

  /** Ends the replica's life, because its topic is gone. */
  remove(): void {
    const message = `${this.#name} has been deleted.`
    this.#removedBy = new KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
    this.#failWaiters(this.#removedBy)
    this.#tellWatchers(Infinity)
  }

  /** Throws unless this replica can serve a client that believes in `clientEpoch`. */
  checkLeader(clientEpoch = NO_EPOCH): void {
    const { leader, leaderEpoch } = this.#info
    if (this.#removedBy !== undefined) throw this.#removedBy
    if (this.log.failure !== undefined) throw this.log.failure
    if (clientEpoch !== NO_EPOCH && clientEpoch !== leaderEpoch) {
      throw new KafkaError(
        clientEpoch < leaderEpoch ? ErrorCode.FENCED_LEADER_EPOCH : ErrorCode.UNKNOWN_LEADER_EPOCH,
        `${this.#name} is in leader epoch ${leaderEpoch}, not ${clientEpoch}.`,
      )
    }
    if (leader !== this.#context.nodeId) {
      throw new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, `Node ${leader} leads ${this.#name}.`)
    }
  }

  /**
   * Appends a producer's batch and returns its offset, or throws. Later, or at once for a repeat
   * of a committed batch, `settle` learns whether it was committed.
   */
  append(batch: RecordBatch, needsAllReplicas: boolean, settle: CommitWaiter['settle']): number {
    const { isr, leaderEpoch } = this.#info
    const minInSync = this.#settings['min.insync.replicas']
    this.checkLeader()
    if (needsAllReplicas && isr.length < minInSync) {
      throw new KafkaError(
        ErrorCode.NOT_ENOUGH_REPLICAS,
        `${this.#name} has ${isr.length} in-sync replica, below min.insync.replicas (${minInSync}).`,
      )
    }
    validateBatch(batch, this.#settings, this.#context.clock.now())
    batch.leaderEpoch = leaderEpoch
    const baseOffset = this.log.append(batch)
    this.afterCommit(baseOffset + batch.recordCount, settle)
    return baseOffset
  }

  /** Later, or at once, `settle` learns whether all that lies below `offset` was committed. */
  afterCommit(offset: number, settle: CommitWaiter['settle']): void {
    if (offset <= this.#highWatermark) settle(undefined)
    else this.#waiters.push({ offset, settle })
  }

  /** Deletes the records below `offset`, and returns the offset at which the log then starts. */
  async deleteRecordsBefore(offset: number): Promise<number> {
    this.checkLeader()
    const policy = this.#settings['cleanup.policy']
    if (policy.includes('compact') && !policy.includes('delete')) {
      const message = `The cleanup.policy of ${this.#name} does not allow deleting records.`
      throw new KafkaError(ErrorCode.POLICY_VIOLATION, message)
    }
    if (offset < 0 || offset > this.#highWatermark) {
      const message = `${this.#name} ends at offset ${this.#highWatermark}, and has no ${offset}.`
      throw new KafkaError(ErrorCode.OFFSET_OUT_OF_RANGE, message)
    }
    await this.log.deleteBefore(offset)
    this.#tellWatchers(Infinity)
    return this.log.startOffset
  }

  /** Where the newest epoch that is at most `leaderEpoch` ends, if that epoch has begun. */
  endOfEpoch(leaderEpoch: number): EpochEnd | undefined {
    if (leaderEpoch < 0 || leaderEpoch > this.leaderEpoch) return undefined
    if (leaderEpoch === this.leaderEpoch) return { leaderEpoch, endOffset: this.log.appendedOffset }
    // The log has nothing as old, so all that it has came later.
    return this.log.endOfEpoch(leaderEpoch) ?? { leaderEpoch, endOffset: this.log.startOffset }
  }

  watch(watcher: PartitionWatcher): void {
    this.#watchers.add(watcher)
  }

  unwatch(watcher: PartitionWatcher): void {
    this.#watchers.delete(watcher)
  }

  onDurable(byteLength: number): void {
    // This replica is the only one in sync, so what it has made durable is committed.
    this.#highWatermark = this.log.durableOffset
    const waiters = this.#waiters
    this.#waiters = []
    for (const waiter of waiters) {
      if (waiter.offset <= this.#highWatermark) waiter.settle(undefined)
      else this.#waiters.push(waiter)
    }
    this.#tellWatchers(byteLength)
  }

  onDiscarded(error: KafkaError): void {
    this.#failWaiters(error)
    if (this.log.failure !== undefined) this.#tellWatchers(Infinity)
  }

  #failWaiters(error: KafkaError): void {
    for (const { settle } of this.#waiters.splice(0)) settle(error)
  }

  #tellWatchers(byteLength: number): void {
    for (const watcher of this.#watchers) watcher(byteLength)
  }
}
