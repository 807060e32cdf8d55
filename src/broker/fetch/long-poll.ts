import type { Clock } from '../../runtime/clock.js'

/** Counts the bytes that become readable while one request is at work, and waits for enough. */
export class LongPoll {
  #newBytes = 0
  #wantedBytes = Infinity
  #wake = (): void => {}

  /** Whether anything has changed. */
  get hasNews(): boolean {
    return this.#newBytes > 0
  }

  /** Infinity ends any wait. */
  count(byteLength: number): void {
    this.#newBytes += byteLength
    if (this.#newBytes >= this.#wantedBytes) this.#wake()
  }

  /** Resolves once `wantedBytes` have arrived, `maxWaitMs` have passed or `signal` is aborted. */
  async wait(
    wantedBytes: number,
    maxWaitMs: number,
    clock: Clock,
    signal: AbortSignal,
  ): Promise<void> {
    if (this.#newBytes >= wantedBytes || maxWaitMs <= 0 || signal.aborted) return
    this.#wantedBytes = wantedBytes
    const woken = new Promise<void>((resolve) => (this.#wake = () => resolve()))
    const timer = clock.after(maxWaitMs, this.#wake)
    signal.addEventListener('abort', this.#wake)
    await woken
    signal.removeEventListener('abort', this.#wake)
    timer.cancel()
  }
}
