import type { Clock } from '../runtime/clock.js'
import type { TaskLimiter } from '../runtime/task-limiter.js'

/** How a {@link Chore} is done. */
export interface ChoreOptions {
  readonly clock: Clock
  /** Shared with the same chore of other logs. */
  readonly limiter: TaskLimiter
  /** The wait after a failure. It doubles with each further one, up to `maxRetryMs`. */
  readonly retryMs: number
  readonly maxRetryMs: number
  work(): Promise<void>
  onFailure(error: unknown): void
  /** Follows every attempt. */
  onEnd(): void
}

/** Background work on one log, which is never queued twice and is put off after a failure. */
export class Chore {
  /** It should not be requested before this time on the clock's monotonic scale. */
  notBefore = -Infinity
  readonly #options: ChoreOptions
  #failures = 0
  #requested: Promise<void> | undefined
  #running: Promise<void> | undefined
  #isStopped = false

  constructor(options: ChoreOptions) {
    this.#options = options
  }

  /** Resolves when the work that was requested has been tried. Undefined if there is none. */
  get pending(): Promise<void> | undefined {
    return this.#requested
  }

  /** Resolves when the attempt that is under way, if any, has ended. */
  get running(): Promise<void> | undefined {
    return this.#running
  }

  /** Does the work when its turn comes. */
  request(): void {
    this.#requested ??= this.#options.limiter
      .run(() => (this.#running = this.#attempt()))
      .then(() => {
        this.#requested = undefined
        this.#options.onEnd()
      })
  }

  /** Starts no more work. Waits for an attempt that is under way, but not for one's turn. */
  async stop(): Promise<void> {
    this.#isStopped = true
    await this.#running
  }

  async #attempt(): Promise<void> {
    const options = this.#options
    if (this.#isStopped) return
    try {
      await options.work()
      this.#failures = 0
    } catch (error) {
      const waitMs = Math.min(options.maxRetryMs, options.retryMs * 2 ** this.#failures++)
      this.notBefore = options.clock.monotonic() + waitMs
      if (!this.#isStopped) options.onFailure(error)
    }
  }
}
