import { NO_LEADER, type PartitionInfo } from '../controller/metadata-image.js'
import type { BrokerRecords } from '../controller/partition-planning.js'
import { ErrorCode, KafkaError } from '../protocol/errors.js'
import type { RecordBatch } from '../records/batch.js'
import type { EpochEnd } from '../storage/leader-epochs.js'
import type { Log, LogListener } from '../storage/log.js'
import { validateBatch } from './batch-validation.js'
import { OffsetWaiters, type Settle } from './offset-waiters.js'
import { Following } from './replication/following.js'
import {
  Leadership,
  type FollowerIdentity,
  type LeaderContext,
  type LedPartition,
} from './replication/leadership.js'
import { logPolicyOf } from './settings/log-policy.js'
import type { TopicSettings } from './settings/topic-settings.js'

const NO_EPOCH = -1

/** Called when more bytes can be read, or with Infinity when anything else has changed for readers. */
export type PartitionWatcher = (byteLength: number) => void

/** What the partitions of one broker share. */
export interface PartitionContext extends LeaderContext {
  follow(following: Following): void
  unfollow(following: Following): void
}

/** What the metadata says of a partition. */
export interface PartitionState {
  readonly info: PartitionInfo
  readonly settings: TopicSettings
  /** The in-sync replicas that an `acks=all` write needs. */
  readonly minInSync: number
  readonly brokerRecords: BrokerRecords
  /** This broker's. Without one it neither leads nor follows. */
  readonly brokerEpoch: number | undefined
}

/** This broker's replica of a partition: its log, its role, and those who wait on it. */
export class Partition implements LogListener {
  readonly identity: LedPartition['identity']
  readonly name: string
  readonly log: Log
  /** Pending while the log finishes what an earlier role began, and the replica has no role. */
  roleChange: Promise<void> | undefined
  /** Called when the next write is durable, and then forgotten. */
  onceDurable: (() => void) | undefined
  readonly #context: PartitionContext
  readonly #consumers = new Set<PartitionWatcher>()
  readonly #followers = new Set<PartitionWatcher>()
  readonly #awaitingDisk = new OffsetWaiters()
  readonly #awaitingCommit = new OffsetWaiters()
  readonly #awaitingDeletion = new OffsetWaiters()
  #state: PartitionState
  #leadership: Leadership | undefined
  #following: Following | undefined
  #highWatermark: number
  /** The durable bytes that consumers have not been told of. */
  #uncommittedBytes = 0
  #removedBy: KafkaError | undefined

  constructor(
    identity: LedPartition['identity'],
    log: Log,
    context: PartitionContext,
    state: PartitionState,
  ) {
    this.identity = identity
    this.name = `${identity.topic}[${identity.index}]`
    this.log = log
    this.#context = context
    this.#state = state
    this.#highWatermark = log.startOffset
    log.listener = this
    log.policy = logPolicyOf(state.settings)
    this.#assumeRole()
  }

  /** Records below this offset are committed, and only those are shown to consumers. */
  get highWatermark(): number {
    return this.#highWatermark
  }

  get leaderEpoch(): number {
    return this.#state.info.leaderEpoch
  }

  /** Takes in what a newer metadata image says. */
  update(state: PartitionState): void {
    const previous = this.#state
    const { info, brokerRecords, brokerEpoch } = (this.#state = state)
    if (state.settings !== previous.settings) this.log.policy = logPolicyOf(state.settings)
    if (info.leaderEpoch !== previous.info.leaderEpoch || brokerEpoch !== previous.brokerEpoch) {
      this.#endRole(this.#notLeader())
      this.#assumeRole()
    } else {
      this.#leadership?.update(info, brokerRecords)
      this.#advance()
    }
  }

  /** Ends the replica's life. Requests get `error` from then on. */
  remove(error: KafkaError): void {
    this.#removedBy = error
    this.#endRole(error)
  }

  /** Throws unless this replica can serve a client that believes in `clientEpoch`. */
  checkLeader(clientEpoch = NO_EPOCH): Leadership {
    const { leaderEpoch } = this
    if (this.#removedBy !== undefined) throw this.#removedBy
    if (this.log.failure !== undefined) throw this.log.failure
    if (clientEpoch !== NO_EPOCH && clientEpoch !== leaderEpoch) {
      throw new KafkaError(
        clientEpoch < leaderEpoch ? ErrorCode.FENCED_LEADER_EPOCH : ErrorCode.UNKNOWN_LEADER_EPOCH,
        `${this.name} is in leader epoch ${leaderEpoch}, not ${clientEpoch}.`,
      )
    }
    if (this.#leadership === undefined) throw this.#notLeader()
    return this.#leadership
  }

  /** The high watermark, for one who must never see it fall. An earlier leader's may be higher. */
  latestOffset(): number {
    if (this.#highWatermark >= this.checkLeader().startOffset) return this.#highWatermark
    const message = `The new leader of ${this.name} does not know yet how much is committed.`
    throw new KafkaError(ErrorCode.OFFSET_NOT_AVAILABLE, message)
  }

  /**
   * Appends a producer's batch and returns its offset, or throws. Later, or at once for a repeat,
   * `settle` learns that it is durable here or, with `needsAllReplicas`, committed. After an error
   * there, the batch may be stored all the same.
   */
  append(batch: RecordBatch, needsAllReplicas: boolean, settle: Settle): number {
    this.checkLeader()
    const shortage = needsAllReplicas ? this.#shortage(ErrorCode.NOT_ENOUGH_REPLICAS) : undefined
    if (shortage !== undefined) throw shortage
    validateBatch(batch, this.#state.settings, this.#context.clock.now())
    batch.leaderEpoch = this.leaderEpoch
    const baseOffset = this.log.append(batch)
    const endOffset = baseOffset + batch.recordCount
    if (!needsAllReplicas) this.#awaitingDisk.add(endOffset, this.log.durableOffset, settle)
    else {
      this.afterCommit(endOffset, (error) =>
        settle(error ?? this.#shortage(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)),
      )
    }
    return baseOffset
  }

  /** Later, or at once, `settle` learns whether all below `offset` was committed under this leader. */
  afterCommit(offset: number, settle: Settle): void {
    if (this.#leadership === undefined) settle(this.#removedBy ?? this.#notLeader())
    else this.#awaitingCommit.add(offset, this.#highWatermark, settle)
  }

  /** Deletes the records below `offset` on every in-sync replica. Returns where the log then starts. */
  async deleteRecordsBefore(offset: number): Promise<number> {
    const leadership = this.checkLeader()
    const policy = this.#state.settings['cleanup.policy']
    if (policy.includes('compact') && !policy.includes('delete')) {
      const message = `The cleanup.policy of ${this.name} does not allow deleting records.`
      throw new KafkaError(ErrorCode.POLICY_VIOLATION, message)
    }
    if (offset < 0 || offset > this.latestOffset()) {
      const message = `${this.name} ends at offset ${this.#highWatermark}, and has no ${offset}.`
      throw new KafkaError(ErrorCode.OFFSET_OUT_OF_RANGE, message)
    }
    await this.log.deleteBefore(offset)
    if (this.checkLeader() !== leadership) throw this.#notLeader()
    this.#tellAll()
    await new Promise<void>((resolve, reject) =>
      this.#awaitingDeletion.add(offset, leadership.lowWatermark, (error) =>
        error ? reject(error) : resolve(),
      ),
    )
    return this.log.startOffset
  }

  /** Where the newest epoch that is at most `leaderEpoch` ends, if that epoch has begun. */
  endOfEpoch(leaderEpoch: number): EpochEnd | undefined {
    if (leaderEpoch < 0 || leaderEpoch > this.leaderEpoch) return undefined
    if (leaderEpoch === this.leaderEpoch) return { leaderEpoch, endOffset: this.log.appendedOffset }
    // The log has nothing as old, so all that it has came later.
    return this.log.endOfEpoch(leaderEpoch) ?? { leaderEpoch, endOffset: this.log.startOffset }
  }

  /** See {@link Leadership.noteFetch}. */
  noteFetch({ id }: FollowerIdentity, offset: number, startOffset: number): void {
    this.checkLeader().noteFetch(id, offset, startOffset)
    this.#advance()
  }

  /** See {@link Leadership.resign}. */
  resign(): boolean {
    return this.#leadership?.resign() ?? false
  }

  /** As a follower. It falls only with a log that has been cut. */
  learnHighWatermark(offset: number): void {
    const { startOffset, durableOffset } = this.log
    this.#highWatermark = Math.min(
      Math.max(offset, this.#highWatermark, startOffset),
      durableOffset,
    )
  }

  /** A consumer hears of what is committed, and a follower of what is durable here. */
  watch(watcher: PartitionWatcher, isFollower = false): void {
    const watchers = isFollower ? this.#followers : this.#consumers
    watchers.add(watcher)
  }

  unwatch(watcher: PartitionWatcher): void {
    this.#consumers.delete(watcher)
    this.#followers.delete(watcher)
  }

  onDurable(byteLength: number): void {
    this.onceDurable?.()
    this.onceDurable = undefined
    if (this.#leadership === undefined) return
    this.#leadership.noteGrowth()
    this.#uncommittedBytes += byteLength
    for (const watcher of this.#followers) watcher(byteLength)
    this.#awaitingDisk.release(this.log.durableOffset)
    this.#advance()
  }

  onDiscarded(error: KafkaError): void {
    const reachable = this.log.failure === undefined ? this.log.durableOffset : -1
    this.#awaitingDisk.fail(error, reachable)
    this.#awaitingCommit.fail(error, reachable)
    if (this.log.failure === undefined) return
    this.#leadership?.review()
    this.#tellAll()
  }

  #endRole(error: KafkaError): void {
    this.#leadership?.end()
    if (this.#following !== undefined) {
      this.#following.isEnded = true
      this.#context.unfollow(this.#following)
    }
    this.#leadership = this.#following = undefined
    for (const waiters of [this.#awaitingDisk, this.#awaitingCommit, this.#awaitingDeletion])
      waiters.fail(error)
    this.#tellAll()
  }

  /** A role begins on a log at rest, so that no write or truncation of another role falls into it. */
  #assumeRole(): void {
    if (this.roleChange !== undefined || this.#removedBy !== undefined) return
    this.roleChange = this.log.atRest()?.then(() => {
      this.roleChange = undefined
      this.#assumeRole()
      return this.roleChange
    })
    const { info, brokerRecords, brokerEpoch } = this.#state
    if (this.roleChange !== undefined || brokerEpoch === undefined || info.leader === NO_LEADER)
      return
    this.learnHighWatermark(0)
    if (info.leader === this.#context.nodeId) {
      this.#leadership = new Leadership(this, this.#context, info, brokerRecords)
      this.#advance()
    } else {
      this.#following = new Following(this, info.leader, info.leaderEpoch)
      this.#context.follow(this.#following)
    }
  }

  /** Moves the watermarks as far as the in-sync replicas allow. */
  #advance(): void {
    const leadership = this.#leadership
    if (leadership === undefined) return
    if (!this.#awaitingDeletion.isEmpty) this.#awaitingDeletion.release(leadership.lowWatermark)
    const { committedOffset } = leadership
    if (committedOffset <= this.#highWatermark) return
    // Bytes are known by write and not by offset, so a consumer may be woken for fewer than it wants.
    const byteLength = this.#uncommittedBytes || Infinity
    if (committedOffset === this.log.durableOffset) this.#uncommittedBytes = 0
    this.#highWatermark = committedOffset
    this.#awaitingCommit.release(committedOffset)
    for (const watcher of this.#consumers) watcher(byteLength)
    // The watermark alone is not worth a round trip. It goes along with the next answer.
    for (const watcher of this.#followers) watcher(0)
  }

  #tellAll(): void {
    for (const watcher of [...this.#consumers, ...this.#followers]) watcher(Infinity)
  }

  #shortage(errorCode: number): KafkaError | undefined {
    const { info, minInSync } = this.#state
    if (info.isr.length >= minInSync) return undefined
    const message = `${this.name} has ${info.isr.length} in sync, below min.insync.replicas (${minInSync}).`
    return new KafkaError(errorCode, message)
  }

  #notLeader(): KafkaError {
    const message = `Node ${this.#context.nodeId} does not lead ${this.name} now.`
    return new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, message)
  }
}
