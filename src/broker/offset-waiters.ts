import type { KafkaError } from '../protocol/errors.js'

/** Learns, once, whether what it waited for has happened. */
export type Settle = (error: KafkaError | undefined) => void

/** Those who wait for one of a partition's offsets to rise. */
export class OffsetWaiters {
  #waiters: { readonly offset: number; readonly settle: Settle }[] = []

  get isEmpty(): boolean {
    return this.#waiters.length === 0
  }

  /** Settles at once if `reached` is far enough. */
  add(offset: number, reached: number, settle: Settle): void {
    if (offset <= reached) settle(undefined)
    else this.#waiters.push({ offset, settle })
  }

  /** Settles those who wait for `reached` or less. */
  release(reached: number): void {
    this.#settle((offset) => offset <= reached, undefined)
  }

  /** Fails those who wait for more than `reachable`. */
  fail(error: KafkaError, reachable = -1): void {
    this.#settle((offset) => offset > reachable, error)
  }

  #settle(isDue: (offset: number) => boolean, error: KafkaError | undefined): void {
    if (this.isEmpty) return
    const all = this.#waiters
    this.#waiters = all.filter(({ offset }) => !isDue(offset))
    for (const { offset, settle } of all) if (isDue(offset)) settle(error)
  }
}
