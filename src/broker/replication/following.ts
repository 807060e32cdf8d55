import type { Response } from '../../protocol/api.js'
import type { Fetch } from '../../protocol/apis/fetch.js'
import { ErrorCode, errorName, KafkaError } from '../../protocol/errors.js'
import { wholeBatches } from '../../records/batch.js'
import { corruptBatch } from '../../records/errors.js'
import type { Log } from '../../storage/log.js'

/** What a leader says of one partition. */
export type LeaderAnswer = Response<typeof Fetch>['responses'][number]['partitions'][number]

/** The partition that a {@link Following} copies. */
export interface FollowedPartition {
  readonly name: string
  readonly identity: { readonly topicId: string; readonly index: number }
  readonly log: Log
  /** Takes the leader's high watermark, as far as this log reaches. */
  learnHighWatermark(offset: number): void
}

/**
 * One leader epoch of a partition, as a follower. Once it has ended it touches the log no more, so
 * an answer that comes after a change of roles does nothing.
 */
export class Following {
  readonly partition: FollowedPartition
  readonly leader: number
  readonly leaderEpoch: number
  isEnded = false
  /** Whether the log was empty when it last began to catch up, and has not caught up yet. */
  #isFreshCopy = false

  constructor(partition: FollowedPartition, leader: number, leaderEpoch: number) {
    this.partition = partition
    this.leader = leader
    this.leaderEpoch = leaderEpoch
  }

  /** What to ask the leader for. The leader takes the offset as a promise that all before is durable. */
  get position(): {
    partition: number
    currentLeaderEpoch: number
    fetchOffset: number
    lastFetchedEpoch: number
    logStartOffset: number
  } {
    const { identity, log } = this.partition
    return {
      partition: identity.index,
      currentLeaderEpoch: this.leaderEpoch,
      fetchOffset: log.durableOffset,
      lastFetchedEpoch: log.lastEpoch,
      logStartOffset: log.startOffset,
    }
  }

  /** Acts on the answer to a request for `position`. Resolves once the log is at rest again. */
  async take(answer: LeaderAnswer): Promise<void> {
    if (this.isEnded) return
    const { log, name } = this.partition
    const { errorCode, divergingEpoch, logStartOffset } = answer
    this.#isFreshCopy ||= log.durableOffset === log.startOffset
    if (errorCode === ErrorCode.OFFSET_OUT_OF_RANGE && logStartOffset >= 0) {
      await log.restartAt(logStartOffset)
    } else if (errorCode !== ErrorCode.NONE) {
      throw new KafkaError(
        errorCode,
        `Node ${this.leader} answered ${errorName(errorCode)} for ${name}.`,
      )
    } else if (divergingEpoch.epoch >= 0) {
      // The logs can agree only as far as both have that epoch (KIP-279).
      const ownEnd = log.endOfEpoch(divergingEpoch.epoch)?.endOffset ?? log.startOffset
      await log.truncateTo(Math.min(divergingEpoch.endOffset, ownEnd))
    } else if (this.#mayHaveMissedTombstones(answer)) {
      await log.restartAt(logStartOffset)
    } else {
      await this.#append(answer)
      return
    }
    if (!this.isEnded) this.partition.learnHighWatermark(0)
  }

  /**
   * A tombstone that came and went while this replica was away would leave it with a deleted value.
   * That takes a compaction past its end, which no member of the ISR can see.
   */
  #mayHaveMissedTombstones({ records }: LeaderAnswer): boolean {
    const { log } = this.partition
    if (this.#isFreshCopy || records === null || !log.predatesTombstoneRetention) return false
    let offset = log.durableOffset
    for (const { recordCount, nextOffset } of wholeBatches(records)) {
      if (offset + recordCount < nextOffset) return true
      offset = nextOffset
    }
    return false
  }

  async #append({ records, highWatermark, logStartOffset }: LeaderAnswer): Promise<void> {
    const { log, name } = this.partition
    let endOffset: number
    try {
      for (const batch of records === null ? [] : wholeBatches(records)) {
        if (!batch.hasValidChecksum())
          throw corruptBatch(`A batch for ${name} was damaged on its way.`)
        log.appendReplicated(batch)
      }
    } finally {
      endOffset = log.appendedOffset
      await log.atRest()
    }
    if (this.isEnded) return
    if (log.durableOffset < endOffset) {
      throw (
        log.failure ??
        new KafkaError(ErrorCode.KAFKA_STORAGE_ERROR, `There is no room for ${name}.`)
      )
    }
    this.partition.learnHighWatermark(highWatermark)
    if (endOffset >= highWatermark) this.#isFreshCopy = false
    const startOffset = Math.min(logStartOffset, endOffset)
    if (startOffset > log.startOffset) await log.deleteBefore(startOffset)
  }
}
