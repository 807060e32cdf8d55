import { release } from '../../network/buffer-pool.js'
import type { Response } from '../../protocol/api.js'
import { Fetch } from '../../protocol/apis/fetch.js'
import { ErrorCode, errorName, KafkaError } from '../../protocol/errors.js'
import { Alarm } from '../../runtime/alarm.js'
import { Backoff } from '../../runtime/backoff.js'
import { messageOf } from '../../runtime/errors.js'
import { PeerLink, type PeerContext } from '../cluster/peer-link.js'
import { FollowerSession } from './follower-session.js'
import type { Following, LeaderAnswer } from './following.js'

/** A new leader usually hears of its role within milliseconds of its followers. */
const FIRST_RETRY_MS = 10
const MAX_RETRY_MS = 1000
/** The failures after which the cause is no longer the usual delay in metadata. */
const FAILURES_BEFORE_WARNING = 8
/** How long a new partition waits for the request that is out, before that is given up. */
const PATIENCE_MS = 20

/** What a {@link ReplicaFetcher} works with. */
export interface FetcherContext extends PeerContext {
  /** This broker's, while the controller has it admitted. */
  brokerEpoch(): number | undefined
}

/** Copies the partitions that one other broker leads, with one request out at a time. */
export class ReplicaFetcher {
  readonly #leader: number
  readonly #context: FetcherContext
  readonly #link: PeerLink
  readonly #backoff: Backoff
  readonly #session = new FollowerSession()
  readonly #failures = new Map<Following, number>()
  /** Those that have failed, with the time of their next attempt. The others carry on meanwhile. */
  readonly #resting = new Map<Following, number>()
  readonly #wakeAlarm: Alarm
  readonly #interruptAlarm: Alarm
  #linkFailures = 0
  #retryAt = 0
  #isAtWork = false
  #isInterrupted = false

  constructor(leader: number, context: FetcherContext) {
    this.#leader = leader
    this.#context = context
    this.#link = new PeerLink(leader, context)
    this.#backoff = new Backoff(FIRST_RETRY_MS, MAX_RETRY_MS, context.random)
    this.#wakeAlarm = new Alarm(context.clock, () => void this.#work())
    // The leader answers in order, so only a new connection gets past a long poll.
    this.#interruptAlarm = new Alarm(context.clock, () => {
      this.#isInterrupted = this.#link.interrupt()
    })
  }

  add(following: Following): void {
    const now = this.#context.clock.monotonic()
    this.#session.want(following)
    this.#retryAt = 0
    this.#linkFailures = 0
    if (this.#isAtWork) this.#interruptAlarm.ringBy(now + PATIENCE_MS)
    else this.#wakeAlarm.ringBy(now)
  }

  /** Stops asking for a partition whose `Following` has ended. */
  remove(following: Following): void {
    this.#session.drop(following)
    this.#failures.delete(following)
    this.#resting.delete(following)
    if (!this.#session.isEmpty || this.#resting.size > 0) return
    this.#wakeAlarm.cancel()
    this.#interruptAlarm.cancel()
    this.#link.disconnect()
  }

  async #work(): Promise<void> {
    if (this.#isAtWork) return
    const { clock } = this.#context
    this.#isAtWork = true
    for (;;) {
      const nextRetryAt = this.#wakeResting()
      const startAt = this.#session.isEmpty ? nextRetryAt : this.#retryAt
      if (startAt > clock.monotonic()) {
        this.#wakeAlarm.ringBy(startAt)
        break
      }
      await this.#fetchOnce(nextRetryAt).catch((error: unknown) => this.#onLinkFailure(error))
    }
    this.#isAtWork = false
    this.#interruptAlarm.cancel()
  }

  /** Returns when the next of those that go on resting is due. */
  #wakeResting(): number {
    const now = this.#context.clock.monotonic()
    let next = Infinity
    for (const [following, retryAt] of this.#resting) {
      if (retryAt > now) {
        next = Math.min(next, retryAt)
        continue
      }
      this.#resting.delete(following)
      this.#session.want(following)
    }
    return next
  }

  async #fetchOnce(answerBy: number): Promise<void> {
    const { nodeId, settings, clock } = this.#context
    const waitMs = Math.min(settings['replica.fetch.wait.max.ms'], answerBy - clock.monotonic())
    const maxWaitMs = Math.max(0, Math.ceil(waitMs))
    const response = await this.#link.request(Fetch, maxWaitMs, () => {
      this.#interruptAlarm.cancel()
      return {
        replicaState: {
          replicaId: nodeId,
          replicaEpoch: BigInt(this.#context.brokerEpoch() ?? -1),
        },
        maxWaitMs,
        minBytes: 1,
        maxBytes: settings['replica.fetch.response.max.bytes'],
        ...this.#session.nextRequest(settings['replica.fetch.max.bytes']),
      }
    })
    await this.#take(response)
    // One release, for the one frame. The logs hold what they still need of it.
    const answers = response.responses.flatMap(({ partitions }) => partitions)
    const records = answers.find(({ records }) => records?.length)?.records
    if (records) release(records)
  }

  async #take({ errorCode, sessionId, responses }: Response<typeof Fetch>): Promise<void> {
    if (errorCode !== ErrorCode.NONE) {
      throw new KafkaError(errorCode, `Node ${this.#leader} answered ${errorName(errorCode)}.`)
    }
    this.#linkFailures = 0
    this.#session.confirm(sessionId)
    await Promise.all(
      responses.flatMap(({ topicId, partitions }) =>
        partitions.map((answer) => this.#takePartition(topicId, answer)),
      ),
    )
  }

  async #takePartition(topicId: string, answer: LeaderAnswer): Promise<void> {
    const following = this.#session.askerOf(topicId, answer.partitionIndex)
    if (following === undefined) return
    const before = following.position
    try {
      await following.take(answer)
    } catch (error) {
      if (!following.isEnded) this.#rest(following, error)
      return
    }
    if (following.isEnded) return
    const { fetchOffset, lastFetchedEpoch, logStartOffset } = following.position
    this.#failures.delete(following)
    if (fetchOffset > before.fetchOffset) this.#session.giveWay(following)
    if (
      fetchOffset !== before.fetchOffset ||
      lastFetchedEpoch !== before.lastFetchedEpoch ||
      logStartOffset !== before.logStartOffset
    ) {
      this.#session.want(following)
    }
    if (fetchOffset >= before.fetchOffset) return
    const fields = {
      partition: following.partition.name,
      from: before.fetchOffset,
      to: fetchOffset,
    }
    this.#context.logger.info(fields, 'Removed records that the leader does not have')
  }

  #rest(following: Following, error: unknown): void {
    const { clock, logger } = this.#context
    const failures = (this.#failures.get(following) ?? 0) + 1
    this.#failures.set(following, failures)
    this.#session.drop(following)
    this.#resting.set(following, clock.monotonic() + this.#backoff.delayMs(failures))
    if (failures !== FAILURES_BEFORE_WARNING) return
    const fields = { partition: following.partition.name, reason: messageOf(error) }
    logger.warn(fields, 'A partition is not being replicated')
  }

  #onLinkFailure(error: unknown): void {
    const { clock, logger } = this.#context
    this.#session.restart()
    if (this.#isInterrupted) {
      this.#isInterrupted = false
      return
    }
    this.#retryAt = clock.monotonic() + this.#backoff.delayMs(++this.#linkFailures)
    if (this.#linkFailures !== FAILURES_BEFORE_WARNING) return
    logger.warn({ leader: this.#leader, reason: messageOf(error) }, 'Cannot fetch from a leader')
  }
}
