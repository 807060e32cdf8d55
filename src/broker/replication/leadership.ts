import type { IsrProposal } from '../../controller/leadership-planning.js'
import type { PartitionInfo } from '../../controller/metadata-image.js'
import { isLive, type BrokerRecords } from '../../controller/partition-planning.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { Alarm } from '../../runtime/alarm.js'
import type { Clock } from '../../runtime/clock.js'
import type { Log } from '../../storage/log.js'

/** The broker that a Fetch comes from, under the registration that it has. */
export interface FollowerIdentity {
  readonly id: number
  readonly epoch: number
}

/** What the partitions that one broker leads share. */
export interface LeaderContext {
  readonly nodeId: number
  readonly clock: Clock
  /** How long a follower may be behind before it leaves the ISR. */
  readonly maxLagMs: number
  /** Since when followers have been able to fetch from this broker, if they are now. */
  servingSince(): number | undefined
  /** Takes `proposal` to the controller, for as long as there is one. */
  propose(leadership: Leadership): void
}

/** The partition that a {@link Leadership} is over. */
export interface LedPartition {
  readonly identity: Pick<IsrProposal, 'topic' | 'topicId' | 'index'>
  readonly log: Log
  readonly highWatermark: number
}

/** What a leader knows of one follower, in one leader epoch and one broker epoch. */
interface Progress {
  readonly brokerEpoch: number | undefined
  /** All below this is durable there. -1 until it has fetched. */
  offset: number
  startOffset: number
  /** When it last had all that the leader had. */
  caughtUpAt: number
  lastRead: { readonly at: number; readonly leaderOffset: number } | undefined
}

/**
 * One leader epoch of a partition: how far each follower has come, what is therefore committed, and
 * who should be in the ISR. It does no I/O.
 */
export class Leadership {
  /** Where this epoch's records start. All below was written by earlier leaders. */
  readonly startOffset: number
  /**
   * The one change of the ISR that may be on its way. Only the metadata ends it, by showing that it
   * was applied or never can be: no answer, and no lack of one, proves either.
   */
  proposal: IsrProposal | undefined
  readonly #partition: LedPartition
  readonly #context: LeaderContext
  readonly #followers = new Map<number, Progress>()
  readonly #lagAlarm: Alarm
  #info: PartitionInfo
  #records: BrokerRecords
  #durableOffset: number
  #isEnded = false

  constructor(
    partition: LedPartition,
    context: LeaderContext,
    info: PartitionInfo,
    records: BrokerRecords,
  ) {
    this.#partition = partition
    this.#context = context
    this.#info = info
    this.#records = records
    this.startOffset = this.#durableOffset = partition.log.durableOffset
    this.#lagAlarm = new Alarm(context.clock, () => this.review())
    this.update(info, records)
  }

  /** What every in-sync replica has made durable. One that may be joining counts already. */
  get committedOffset(): number {
    let offset = this.#durableOffset
    for (const [id, follower] of this.#followers) {
      if (follower.offset < offset && this.#counts(id)) offset = follower.offset
    }
    return offset
  }

  /** The lowest offset that an in-sync replica may still hold. */
  get lowWatermark(): number {
    const starts = [...this.#followers].filter(([id]) => this.#counts(id))
    return Math.min(this.#partition.log.startOffset, ...starts.map(([, each]) => each.startOffset))
  }

  /** Takes in newer metadata of the same leader epoch. */
  update(info: PartitionInfo, records: BrokerRecords): void {
    const { nodeId, clock } = this.#context
    this.#info = info
    this.#records = records
    for (const id of info.replicas) {
      const brokerEpoch = records.get(id)?.epoch
      if (
        id === nodeId ||
        (this.#followers.has(id) && this.#followers.get(id)!.brokerEpoch === brokerEpoch)
      )
        continue
      const caughtUpAt = clock.monotonic()
      this.#followers.set(id, {
        brokerEpoch,
        offset: -1,
        startOffset: -1,
        caughtUpAt,
        lastRead: undefined,
      })
    }
    const { proposal } = this
    const mayStillApply =
      proposal?.partitionEpoch === info.partitionEpoch &&
      proposal.joining.every(({ id, epoch }) => isLive(records, id, epoch))
    if (!mayStillApply) this.proposal = undefined
    this.review()
  }

  /** Throws unless `follower` is a replica under the registration that the controller knows. */
  checkFollower({ id, epoch }: FollowerIdentity): void {
    if (this.#followers.get(id)?.brokerEpoch === epoch) return
    const message = `Node ${id} is not known as a follower in broker epoch ${epoch}.`
    throw new KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER, message)
  }

  /** A follower's log agrees with this one, and is durable from `startOffset` up to `offset`. */
  noteFetch(id: number, offset: number, startOffset: number): void {
    const follower = this.#followers.get(id)!
    const now = this.#context.clock.monotonic()
    const { lastRead } = follower
    // A request from a connection that the follower has given up may come late.
    if (offset < follower.offset) return
    // Under steady writes it is never at the end, but has all that there was at its last fetch.
    if (offset >= this.#durableOffset) follower.caughtUpAt = now
    else if (lastRead !== undefined && offset >= lastRead.leaderOffset) {
      follower.caughtUpAt = Math.max(follower.caughtUpAt, lastRead.at)
    }
    follower.offset = offset
    follower.startOffset = startOffset
    follower.lastRead = { at: now, leaderOffset: this.#durableOffset }
    if (!this.#info.isr.includes(id)) this.review()
  }

  /** The log's durable offset has moved. Those who were at its end are behind from now on. */
  noteGrowth(): void {
    const previousOffset = this.#durableOffset
    this.#durableOffset = this.#partition.log.durableOffset
    if (this.#followers.size === 0) return
    const now = this.#context.clock.monotonic()
    for (const follower of this.#followers.values()) {
      if (follower.offset >= previousOffset) follower.caughtUpAt = now
    }
    this.#lagAlarm.ringBy(now + this.#context.maxLagMs)
  }

  /** Proposes a change of the ISR if one is due, and none is on its way. */
  review(): void {
    if (this.proposal !== undefined || this.#followers.size === 0 || this.#isEnded) return
    if (this.#partition.log.failure !== undefined) return void this.resign()
    const { isr, partitionEpoch } = this.#info
    const { nodeId, clock } = this.#context
    const now = clock.monotonic()
    const keptIsr = isr.filter((id) => id === nodeId || this.#leavesAt(id) > now)
    const joining = [...this.#followers]
      .filter(([id, follower]) => !isr.includes(id) && this.#mayJoin(id, follower, now))
      .map(([id, { brokerEpoch }]) => ({ id, epoch: brokerEpoch! }))
    if (keptIsr.length === isr.length && joining.length === 0) {
      const others = isr.filter((id) => id !== nodeId)
      this.#lagAlarm.ringBy(Math.min(...others.map((id) => this.#leavesAt(id))))
      return
    }
    const change = { isr: [...keptIsr, ...joining.map(({ id }) => id)], joining }
    this.proposal = { ...this.#partition.identity, partitionEpoch, ...change }
    this.#context.propose(this)
  }

  /** Proposes to leave the partition to the other in-sync replicas. Says whether that is on its way. */
  resign(): boolean {
    const { isr, partitionEpoch } = this.#info
    const { nodeId } = this.#context
    const others = isr.filter((id) => id !== nodeId)
    if (this.proposal === undefined && others.length > 0 && !this.#isEnded) {
      this.proposal = { ...this.#partition.identity, partitionEpoch, isr: others, joining: [] }
      this.#context.propose(this)
    }
    return this.proposal?.isr.includes(nodeId) === false
  }

  end(): void {
    this.#isEnded = true
    this.proposal = undefined
    this.#lagAlarm.cancel()
  }

  #counts(id: number): boolean {
    return this.#info.isr.includes(id) || this.proposal?.isr.includes(id) === true
  }

  /** Time in which this broker turned its followers away is not held against them. */
  #leavesAt(id: number): number {
    const { clock, maxLagMs } = this.#context
    const { offset, caughtUpAt } = this.#followers.get(id)!
    if (offset >= this.#durableOffset) return Infinity
    return Math.max(caughtUpAt, this.#context.servingSince() ?? clock.monotonic()) + maxLagMs
  }

  /** This leader's watermark may be below an earlier one's, but the start of its epoch is not. */
  #mayJoin(id: number, { offset, brokerEpoch }: Progress, now: number): boolean {
    return (
      offset >= Math.max(this.#partition.highWatermark, this.startOffset) &&
      this.#leavesAt(id) > now &&
      isLive(this.#records, id, brokerEpoch)
    )
  }
}
