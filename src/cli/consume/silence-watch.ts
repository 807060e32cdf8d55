import type { Consumer } from '../../index.js'

/** Ends the reading when no record comes: quietly if there is none, and as a failure in an outage. */
export class SilenceWatch implements Disposable {
  /** Set if the silence was a broker's. */
  failure: Error | undefined
  readonly #stop = new AbortController()
  readonly #timer: NodeJS.Timeout | undefined
  #isExcused = false

  /**
   * @param idleMs Any silence of this length ends the reading.
   * @param outageMs Without `idleMs`, a silence of this length does if a broker is out of reach.
   */
  constructor(consumer: Consumer, idleMs: number | undefined, outageMs: number | undefined) {
    const waitMs = idleMs ?? outageMs
    if (waitMs === undefined) return
    this.#timer = setTimeout(() => {
      if (this.#isExcused) return
      const { status, error } = consumer.health()
      if (status === 'disconnected') {
        this.failure = new Error(`No record came for ${waitMs / 1000} s. ${error?.message ?? ''}`)
      }
      if (this.failure !== undefined || idleMs !== undefined) this.#stop.abort()
      else this.restart()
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
    this.#timer?.refresh()
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer)
  }
}
