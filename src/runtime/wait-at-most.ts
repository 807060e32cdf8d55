import type { Clock } from './clock.js'

/** Waits for `work`, but for `timeoutMs` at most. Says whether it has ended; if not, it goes on. */
export function waitAtMost(
  clock: Clock,
  timeoutMs: number,
  work: Promise<unknown>,
): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(timeoutMs, () => resolve(false))
    void work.then(() => resolve(true), reject).finally(() => timer.cancel())
  })
}
