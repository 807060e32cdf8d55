import { setMaxListeners } from 'node:events'
import type { Connection } from '../../network/connection.js'
import type { Api, RequestInput, Response } from '../../protocol/api.js'
import { ErrorCode, errorName, KafkaError } from '../../protocol/errors.js'
import type { Clock } from '../../runtime/clock.js'
import { OdradekError } from '../../runtime/errors.js'
import type { Cluster } from '../cluster/cluster.js'
import type { Endpoint } from '../cluster/network-client.js'
import type { ClientConfig } from '../cluster/options.js'
import { retrying } from '../retrying.js'
import { Waiters, type WaitLimits } from '../waiters.js'

/** What an Admin lends to its operations. */
export interface AdminParts {
  readonly config: ClientConfig
  readonly clock: Clock
  readonly cluster: Cluster
  /** Notified when a connection changes, and when the Admin closes. */
  readonly waiters: Waiters
  /** The keys of the work that {@link Operation.exclusively} is running. */
  readonly busy: Set<string>
  assertOpen(): void
  apiLimits(failure: string, signal: AbortSignal, cause: () => OdradekError | undefined): WaitLimits
}

/** A broker's error that is the answer, although its code would usually mean "try again". */
export class FinalError extends KafkaError {
  override readonly retriable = false
}

/** One call of an Admin. All its waits and retries share one deadline and one signal. */
export class Operation {
  readonly config: ClientConfig
  readonly #parts: AdminParts
  /** The waits for answers, which no other operation needs to hear of. */
  readonly #answers: Waiters
  readonly #unanswered = new Set<{ broker: string; api: Api }>()
  readonly #signal: AbortSignal
  #failure: string
  #limits: WaitLimits
  #lastError: OdradekError | undefined

  /** Runs `work`. `failure` starts its errors' messages, as in `Could not list topics`. */
  static async run<Result>(
    parts: AdminParts,
    failure: string,
    signal: AbortSignal | undefined,
    work: (operation: Operation) => Promise<Result>,
  ): Promise<Result> {
    const ended = new AbortController()
    // There is a wait for each broker, and Node would warn of a leak past ten.
    setMaxListeners(0, ended.signal)
    const abort = (): void => ended.abort(signal?.reason)
    if (signal?.aborted) abort()
    signal?.addEventListener('abort', abort)
    try {
      return await work(new Operation(parts, failure, ended.signal))
    } finally {
      signal?.removeEventListener('abort', abort)
      // When one broker's refusal ends the call, the waits for the others end with it.
      abort()
    }
  }

  private constructor(parts: AdminParts, failure: string, signal: AbortSignal) {
    this.config = parts.config
    this.#parts = parts
    this.#answers = new Waiters(parts.clock)
    this.#signal = signal
    this.#failure = failure
    this.#limits = parts.apiLimits(failure, signal, () => this.#cause())
  }

  /** Goes on under other words for a failure, and for at most `maxMs` of the time that is left. */
  beginPhase(failure: string, maxMs = Infinity): void {
    const { deadline = Infinity } = this.#limits
    this.#failure = failure
    this.#limits = {
      ...this.#parts.apiLimits(failure, this.#signal, () => this.#cause()),
      deadline: Math.min(deadline, this.#parts.clock.monotonic() + maxMs),
    }
  }

  /** The error for any code but NONE. `reason` is the broker's message, or one of ours. */
  errorOf(errorCode: number, reason?: string | null): KafkaError | undefined {
    if (errorCode === ErrorCode.NONE) return undefined
    return new KafkaError(errorCode, this.#sentence(reason || errorName(errorCode)))
  }

  /** Throws what {@link errorOf} returns. */
  check(errorCode: number, reason?: string | null): void {
    const error = this.errorOf(errorCode, reason)
    if (error !== undefined) throw error
  }

  /** An error that ends the operation, whatever its code. */
  refusal(errorCode: number, reason: string): FinalError {
    return new FinalError(errorCode, this.#sentence(reason))
  }

  /** Calls `attempt` until it ends without a retriable error. */
  async persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const outerError = this.#lastError
    const result = await retrying(attempt, (error, failures) => {
      this.#lastError = error
      return this.#pause(this.#parts.cluster.retryBackoff.delayMs(failures))
    })
    this.#lastError = outerError
    return result
  }

  /** A connection to `endpoint`, or to any broker. Rejects when an attempt on `endpoint` fails. */
  connect(endpoint?: Endpoint): Promise<Connection> {
    const { cluster } = this.#parts
    // The view supplies the brokers to fall back on.
    if (cluster.view === undefined) cluster.refresh()
    if (endpoint === undefined) return this.#until(() => cluster.anyConnection())
    const earlierFailure = cluster.network.lastFailure(endpoint)
    return this.#until(() => {
      const failure = cluster.network.lastFailure(endpoint)
      if (failure !== undefined && failure !== earlierFailure) throw failure
      return cluster.network.ready(endpoint)
    })
  }

  /** One request, without retries. */
  async request<Of extends Api>(
    connection: Connection,
    api: Of,
    body: RequestInput<Of>,
    options?: { readonly maxVersion: number },
  ): Promise<Response<Of>> {
    const request = { broker: connection.broker, api }
    this.#unanswered.add(request)
    try {
      return await this.#answers.within(this.#limits, connection.request(api, body, options))
    } finally {
      this.#unanswered.delete(request)
    }
  }

  /** Runs `work` once no other operation of this Admin is running work under the same key. */
  async exclusively<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const { busy, waiters } = this.#parts
    await this.#until(() => !busy.has(key) && busy.add(key))
    try {
      return await work()
    } finally {
      busy.delete(key)
      waiters.notify()
    }
  }

  #until<Result>(check: () => Result | undefined | false, limits = this.#limits): Promise<Result> {
    return this.#parts.waiters.until(() => {
      this.#parts.assertOpen()
      return check()
    }, limits)
  }

  async #pause(delayMs: number): Promise<void> {
    const { clock } = this.#parts
    const { deadline = Infinity } = this.#limits
    const resumeAt = clock.monotonic() + delayMs
    if (resumeAt >= deadline) await this.#until(() => false)
    // Without `timedOut`, a deadline only has the check made again.
    await this.#until(() => clock.monotonic() >= resumeAt, {
      signal: this.#signal,
      deadline: resumeAt,
    })
  }

  #cause(): OdradekError | undefined {
    const [oldest] = this.#unanswered
    if (this.#lastError !== undefined || oldest === undefined) return this.#lastError
    const message = `The broker at ${oldest.broker} has not answered ${oldest.api.name}.`
    return new OdradekError('REQUEST_TIMED_OUT', message, { retriable: true })
  }

  #sentence(reason: string): string {
    return `${this.#failure}: ${reason.replace(/\.?$/, '.')}`
  }
}
