import { Alarm } from '../runtime/alarm.js'
import { Chore } from './chore.js'
import { Compaction } from './compaction/compaction.js'
import { planCompaction, type CompactionPlan } from './compaction/plan.js'
import type { LogContext } from './log-context.js'
import type { LogDirectory } from './log-directory.js'
import { maxSegmentAgeMs, type LogPolicy } from './log-policy.js'
import { planRetention, type RetentionPlan } from './retention.js'

/** Changes that come this close together are looked at once. */
const SETTLE_MS = 1000
const RETENTION_RETRY = { retryMs: 1000, maxRetryMs: 10_000 }
/** An attempt that fails for want of room has first taken all that there was from producers. */
const COMPACTION_RETRY = { retryMs: 15_000, maxRetryMs: 900_000 }

/** A log, as far as its upkeep is concerned. */
export interface UpkeepHost {
  readonly policy: LogPolicy
  readonly listener: { readonly highWatermark: number } | undefined
}

/** Applies a log's policy. It wakes after a change or at a deadline, and otherwise costs nothing. */
export class LogUpkeep {
  readonly #context: LogContext
  readonly #directory: LogDirectory
  readonly #host: UpkeepHost
  readonly #onChange: (writtenBytes: number) => void
  readonly #alarm: Alarm
  readonly #retention: Chore
  readonly #compaction: Chore
  #isStopped = false
  #isPaused = false

  /** @param onChange Learns that the log needs a checkpoint, and how much that one would cover. */
  constructor(
    context: LogContext,
    directory: LogDirectory,
    host: UpkeepHost,
    onChange: (writtenBytes: number) => void,
  ) {
    const { clock, logger } = context
    const { path } = directory
    this.#context = context
    this.#directory = directory
    this.#host = host
    this.#onChange = onChange
    this.#alarm = new Alarm(clock, () => this.#review())
    const onEnd = (): void => this.reviewSoon()
    this.#retention = new Chore({
      ...RETENTION_RETRY,
      clock,
      limiter: context.retainers,
      work: () => this.#retain(),
      onFailure: (err) => logger.warn({ path, err }, 'Could not apply retention'),
      onEnd,
    })
    this.#compaction = new Chore({
      ...COMPACTION_RETRY,
      clock,
      limiter: context.cleaners,
      work: () => this.#compact(),
      onFailure: (err) => logger.warn({ path, err }, 'Could not compact a log'),
      onEnd,
    })
  }

  /** For a change that may have made work due, or moved a deadline. */
  reviewSoon(): void {
    this.#reviewWithin(Math.min(SETTLE_MS, this.#context.retentionCheckIntervalMs))
  }

  /** For a write that has only made the last segment longer. */
  reviewEventually(): void {
    this.#reviewWithin(this.#context.retentionCheckIntervalMs)
  }

  /** Starts what is due, and sets the alarm for what will be. */
  #review(): void {
    if (!this.#hasDuties) return
    const { clock, retentionCheckIntervalMs } = this.#context
    const retention = this.#planRetention()
    const compaction = this.#planCompaction()
    const sealAtMs = this.#sealAtMs
    const nowMs = clock.now()
    const due: Chore[] = []
    if (retention.startOffset > this.#directory.startOffset) due.push(this.#retention)
    else this.#reviewWithin(retention.dueAtMs - nowMs)
    if (compaction.segments.length > 0 || sealAtMs <= nowMs) due.push(this.#compaction)
    else this.#reviewWithin(Math.min(compaction.dueAtMs, sealAtMs) - nowMs)
    // Nothing says when a high watermark that lags has moved.
    if (this.#highWatermark < this.#directory.nextOffset) {
      this.#reviewWithin(retentionCheckIntervalMs || SETTLE_MS)
    }
    for (const chore of due) {
      if (chore.notBefore > clock.monotonic()) this.#alarm.ringBy(chore.notBefore)
      else chore.request()
    }
  }

  /** Reviews now, and resolves when the work that is due or under way has been tried. */
  async tidy(): Promise<void> {
    this.#review()
    await Promise.all([this.#retention.pending, this.#compaction.pending])
  }

  /** Aborts compaction, and runs `action` while neither that nor retention is under way. */
  async pauseFor(action: () => Promise<void>): Promise<void> {
    this.#isPaused = true
    try {
      await Promise.all([this.#retention.running, this.#compaction.running])
      await action()
    } finally {
      this.#isPaused = false
      this.reviewSoon()
    }
  }

  /** Aborts compaction, and resolves when no more is being done. */
  async stop(): Promise<void> {
    this.#isStopped = true
    this.#alarm.cancel()
    await Promise.all([this.#retention.stop(), this.#compaction.stop()])
  }

  get #hasDuties(): boolean {
    const { policy, listener } = this.#host
    const retains = policy.deletes && (policy.retentionMs >= 0 || policy.retentionBytes >= 0)
    if (this.#isStopped || this.#isPaused || listener === undefined) return false
    return (retains || policy.compacts) && this.#directory.segments.length > 0
  }

  get #highWatermark(): number {
    return this.#host.listener?.highWatermark ?? 0
  }

  /** When compaction must stop waiting for a write to end the last segment. */
  get #sealAtMs(): number {
    const { policy } = this.#host
    const last = this.#directory.segments.at(-1)
    if (!policy.compacts || last?.state !== 'open') return Infinity
    return last.times.firstWriteMs + maxSegmentAgeMs(policy)
  }

  #reviewWithin(delayMs: number): void {
    if (this.#hasDuties) this.#alarm.ringBy(this.#context.clock.monotonic() + delayMs)
  }

  #planRetention(): RetentionPlan {
    const nowMs = this.#context.clock.now()
    return planRetention(this.#directory.segments, this.#host.policy, this.#highWatermark, nowMs)
  }

  #planCompaction(): CompactionPlan {
    const nowMs = this.#context.clock.now()
    return planCompaction(this.#directory, this.#host.policy, this.#highWatermark, nowMs)
  }

  async #retain(): Promise<void> {
    if (this.#isPaused) return
    const { path, startOffset: oldStart } = this.#directory
    const { startOffset } = this.#planRetention()
    if (startOffset <= oldStart) return
    await this.#directory.raiseStart(startOffset)
    this.#onChange(0)
    this.#context.logger.debug({ path, startOffset }, 'Applied retention')
    await this.#directory.settle()
  }

  async #compact(): Promise<void> {
    if (this.#isPaused) return
    if (this.#sealAtMs <= this.#context.clock.now()) await this.#directory.sealLast()
    const { policy } = this.#host
    const plan = this.#planCompaction()
    if (plan.segments.length === 0) return
    await new Compaction(this.#context, this.#directory, policy, {
      isWanted: () => !this.#isStopped && !this.#isPaused && this.#host.policy === policy,
      onChange: this.#onChange,
    }).run(plan)
  }
}
