import type { Consumer } from '../../index.js'

/** Ends the reading when no record comes: quietly if there is none, and as a failure in an outage. */
export class SilenceWatch implements Disposable {
  /** Set if the silence was a broker's. */
  failure: Error | undefined
  readonly #stop = new AbortController()
  readonly #timer: NodeJS.Timeout | undefined
  #isExcused = false
  #overdueMs = 0

  /**
   * @param idleMs A silence of this length ends the reading, unless records are still due.
   * @param outageMs How long records may be overdue or, without `idleMs`, a broker out of reach.
   */
  constructor(consumer: Consumer, idleMs: number | undefined, outageMs: number | undefined) {
    const waitMs = idleMs ?? outageMs
    if (waitMs === undefined) return
    this.#timer = setTimeout(() => {
      if (this.#isExcused) return
      const { status, error, lag } = consumer.health()
      // A broker that hangs and a group that is still forming are as silent as an idle topic.
      const isDue = idleMs !== undefined && (lag > 0 || status === 'joining')
      const mayEnd = idleMs !== undefined && !isDue && this.#overdueMs === 0
      this.#overdueMs = isDue ? this.#overdueMs + waitMs : 0
      if (status === 'disconnected' || this.#overdueMs > (outageMs ?? Infinity)) {
        const cause =
          error?.message ?? (lag > 0 ? `The lag is still ${lag}.` : 'The group has not formed.')
        const seconds = Math.max(waitMs, this.#overdueMs) / 1000
        this.failure = new Error(`No record came for ${seconds} s. ${cause}`)
      }
      if (this.failure !== undefined || mayEnd) this.#stop.abort()
      else this.#timer!.refresh()
    }, waitMs)
  }

  /** Aborts when the reading should end. */
  get signal(): AbortSignal {
    return this.#stop.signal
  }

  /** Counts the silence from the end of `work`, however long a slow reader makes that take. */
  async excuse(work: Promise<void>): Promise<void> {
    this.#isExcused = true
    await work
    this.#isExcused = false
    this.restart()
  }

  /** Counts the silence from now. */
  restart(): void {
    this.#overdueMs = 0
    this.#timer?.refresh()
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer)
  }
}
