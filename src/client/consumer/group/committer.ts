import { OffsetCommit } from '../../../protocol/apis/offset-commit.js'
import { ErrorCode } from '../../../protocol/errors.js'
import { ZERO_UUID } from '../../../protocol/schema.js'
import { Alarm } from '../../../runtime/alarm.js'
import { OdradekError, toOdradekError } from '../../../runtime/errors.js'
import type { WaitLimits } from '../../waiters.js'
import type { AssignedPartition } from '../assigned-partition.js'
import type { Reader } from '../reader.js'
import { nameOf, type PartitionOffset } from '../record.js'
import type { CoordinatorLink } from './coordinator-link.js'
import { commitRequest, LAST_COMMIT_VERSION_WITH_NAMES, type GroupNames } from './group-offsets.js'
import { OUTSIDER, type Membership } from './membership.js'

/** What a {@link Committer} reports. */
export interface CommitListener {
  onCommit(offsets: readonly PartitionOffset[]): void
  /** An automatic commit failed in a way that will not pass. */
  onFatal(error: OdradekError): void
}

/** An offset to commit, and the assignment under which it was reached. */
export interface Commit extends PartitionOffset {
  readonly source: AssignedPartition
}

/**
 * Why a partition was left out of a commit: it has gone to another member, or its topic is unknown.
 * That is an error only to an application that asked for the commit.
 */
export type Shortfall = OdradekError | undefined

const MEMBERSHIP_ERRORS = new Set(['UNKNOWN_MEMBER_ID', 'ILLEGAL_GENERATION', 'FENCED_INSTANCE_ID'])
const UNKNOWN_TOPIC = new Set<number>([
  ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
  ErrorCode.UNKNOWN_TOPIC_ID,
])

/** Commits offsets one request at a time, so that an older commit never overwrites a newer. */
export class Committer {
  readonly #reader: Reader
  readonly #names: GroupNames
  readonly #link: CoordinatorLink
  readonly #membership: Membership | undefined
  readonly #listener: CommitListener
  readonly #alarm: Alarm
  readonly #stopped = new AbortController()
  #last: Promise<unknown> = Promise.resolve()
  #isAutoCommitting = false

  /** Without `membership`, it commits for partitions that were assigned by hand. */
  constructor(
    reader: Reader,
    names: GroupNames,
    link: CoordinatorLink,
    membership: Membership | undefined,
    listener: CommitListener,
  ) {
    this.#reader = reader
    this.#names = names
    this.#link = link
    this.#membership = membership
    this.#listener = listener
    this.#alarm = new Alarm(reader.clock, () => void this.#autoCommit())
  }

  /** Sees to it that what has been processed is committed within the interval. */
  schedule(): void {
    const { config, clock } = this.#reader
    if (!config.enableAutoCommit || this.#stopped.signal.aborted) return
    this.#alarm.ringBy(clock.monotonic() + config.autoCommitIntervalMs)
  }

  /** How far these partitions have been processed, where that is not committed yet. */
  processed(partitions: readonly AssignedPartition[]): Commit[] {
    return partitions.flatMap((source) => {
      const { topic, partition, committed } = source
      const offset = this.#reader.processedOffset(source)
      return offset === undefined || offset === committed
        ? []
        : [{ topic, partition, offset, source }]
    })
  }

  /** Resolves when the commits that have been asked for so far are over. */
  get idle(): Promise<unknown> {
    return this.#last
  }

  /**
   * Commits what has been processed of `partitions` by the time the request goes out. Those that go
   * meanwhile do not hold up the others.
   */
  async commitProcessed(
    partitions: readonly AssignedPartition[],
    limits: WaitLimits,
  ): Promise<Shortfall> {
    const { assignment } = this.#reader
    const due = this.processed(partitions)
    const shortfall = await this.#inTurn(limits, () =>
      this.processed(partitions.filter((each) => assignment.has(each))),
    )
    const missed = due.find(
      ({ source, offset }) => !assignment.has(source) && (source.committed ?? -1) < offset,
    )
    return missed === undefined ? shortfall : notAssigned(missed)
  }

  /** A member's offsets are refused together if one's partition has gone. */
  commit(offsets: readonly Commit[], limits: WaitLimits): Promise<Shortfall> {
    return this.#inTurn(limits, () => {
      const gone = offsets.find(({ source }) => !this.#reader.assignment.has(source))
      if (gone !== undefined && this.#membership !== undefined) throw notAssigned(gone)
      return offsets
    })
  }

  stop(): void {
    this.#stopped.abort()
    this.#alarm.cancel()
  }

  async #autoCommit(): Promise<void> {
    const { all, missing } = this.#reader.assignment
    if (this.#isAutoCommitting) return this.schedule()
    // An offset in a deleted topic must not land in the next topic of that name.
    const partitions = all.filter(({ topic }) => !missing.has(topic))
    if (this.processed(partitions).length === 0) return
    this.#isAutoCommitting = true
    const { signal } = this.#stopped
    try {
      await this.commitProcessed(partitions, { signal })
    } catch (thrown) {
      if (!signal.aborted) this.#listener.onFatal(toOdradekError(thrown, 'INVALID_REQUEST'))
    }
    this.#isAutoCommitting = false
  }

  #inTurn(limits: WaitLimits, offsets: () => readonly Commit[]): Promise<Shortfall> {
    const link = this.#link
    const previous = this.#last
    const committed = link.waiters
      .within(limits, previous)
      .then(() => link.persist(limits, () => this.#attempt(offsets, limits)))
    this.#last = Promise.allSettled([previous, committed]).then(() => {})
    return committed
  }

  async #attempt(wanted: () => readonly Commit[], limits: WaitLimits): Promise<Shortfall> {
    const link = this.#link
    if (wanted().length === 0) return undefined
    const connection = await link.connection('heartbeat', limits)
    // From here to the request there is no await, so the offsets and the generation belong together.
    const offsets = wanted()
    if (offsets.length === 0) return undefined
    const identity = this.#membership?.identity ?? OUTSIDER
    const sentAt = this.#reader.clock.monotonic()
    // If the answer is lost, the group may have either offset.
    for (const { source } of offsets) source.committed = undefined
    // By id where possible, so that they cannot land in a topic that has taken the name.
    const addressed = offsets.map((each) => ({ ...each, topicId: each.source.topicId }))
    const names = new Map(addressed.map(({ topicId, topic }) => [topicId, topic]))
    const request = connection.request(
      OffsetCommit,
      commitRequest(this.#names, identity, addressed),
      {
        maxVersion: names.has(ZERO_UUID) ? LAST_COMMIT_VERSION_WITH_NAMES : undefined,
      },
    )
    const { topics } = await link.waiters.within(limits, request)
    const unknown = new Map<string, OdradekError>()
    for (const { name: topicName, topicId, partitions } of topics) {
      const topic = topicName || (names.get(topicId) ?? topicId)
      for (const { partitionIndex: partition, errorCode } of partitions) {
        const name = nameOf({ topic, partition })
        const error = link.errorOf(errorCode, `commit ${name} in`)
        if (error === undefined) continue
        // A deleted topic has no offsets to keep, and must not hold up those of the others.
        if (!UNKNOWN_TOPIC.has(errorCode)) throw this.#judge(error, identity)
        unknown.set(name, error)
      }
    }
    if (unknown.size > 0) this.#reader.cluster.refresh()
    const stored = offsets.filter(({ source }) => !unknown.has(source.name))
    if (stored.length > 0) this.#onStored(stored, sentAt)
    return [...unknown.values()][0]
  }

  #onStored(offsets: readonly Commit[], sentAt: number): void {
    const { clock, sensors } = this.#reader
    const now = clock.monotonic()
    sensors.commits++
    sensors.commitLatencyMs.record(now - sentAt, now)
    for (const { source, offset } of offsets) source.committed = offset
    this.#listener.onCommit(
      offsets.map(({ topic, partition, offset }) => ({ topic, partition, offset })),
    )
  }

  /** A member tries again after a rebalance; if it has lost the partitions, that attempt says so. */
  #judge(error: OdradekError, identity: Membership['identity']): OdradekError {
    const isAboutMembership = MEMBERSHIP_ERRORS.has(error.code)
    if (
      this.#membership === undefined ||
      !(isAboutMembership || error.code === 'REBALANCE_IN_PROGRESS')
    )
      return error
    if (isAboutMembership) this.#membership.onRefused(identity, error)
    return new OdradekError(error.code, error.message, { retriable: true, cause: error })
  }
}

function notAssigned({ source }: Commit): OdradekError {
  const message = `Could not commit ${source.name}: it is no longer assigned.`
  return new OdradekError('NOT_ASSIGNED', message)
}
