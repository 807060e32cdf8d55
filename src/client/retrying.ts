import { toOdradekError, type OdradekError } from '../runtime/errors.js'

/**
 * Calls `attempt` until it ends without a retriable error. `pause` comes between two attempts,
 * and ends them by rejecting. A missed deadline is retriable for the application, but not here.
 */
export async function retrying<Result>(
  attempt: () => Promise<Result>,
  pause: (error: OdradekError, failures: number) => Promise<void>,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt()
    } catch (thrown) {
      const error = toOdradekError(thrown, 'INVALID_REQUEST')
      if (!isWorthRetrying(error)) throw error
      await pause(error, failures)
    }
  }
}

/** Whether {@link retrying} makes another attempt after `error`. */
export function isWorthRetrying(error: OdradekError): boolean {
  return error.retriable && error.code !== 'TIMED_OUT'
}
