import type { Connection } from '../../../network/connection.js'
import type { Api, RequestInput, Response } from '../../../protocol/api.js'
import { FindCoordinator } from '../../../protocol/apis/find-coordinator.js'
import { ErrorCode, errorName, KafkaError } from '../../../protocol/errors.js'
import { Alarm } from '../../../runtime/alarm.js'
import type { Clock } from '../../../runtime/clock.js'
import { OdradekError, toOdradekError } from '../../../runtime/errors.js'
import type { Cluster } from '../../cluster/cluster.js'
import { endpointAt, type Endpoint, type Lane } from '../../cluster/network-client.js'
import { retrying } from '../../retrying.js'
import { Waiters, type WaitLimits } from '../../waiters.js'

const MOVED = new Set<number>([ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_NOT_AVAILABLE])

/** Finds the broker that coordinates a group, and follows it when it moves. */
export class CoordinatorLink {
  /** For the group's background work, which does not keep the process alive. */
  readonly waiters: Waiters
  /** The latest error that is being retried. */
  lastError: OdradekError | undefined
  readonly #groupId: string
  readonly #cluster: Cluster
  readonly #clock: Clock
  readonly #alarm: Alarm
  #endpoint: Endpoint | undefined
  #isAsking = false
  #failures = 0
  #retryAt = 0
  #refusal: OdradekError | undefined
  #isStopped = false

  constructor(groupId: string, cluster: Cluster, clock: Clock) {
    this.#groupId = groupId
    this.#cluster = cluster
    this.#clock = clock
    this.waiters = new Waiters(clock, { keepAlive: false })
    this.#alarm = new Alarm(clock, () => this.waiters.notify())
  }

  /** Waits for a ready connection to the coordinator. */
  connection(lane: Lane, limits: WaitLimits): Promise<Connection> {
    return this.waiters.until(() => {
      this.#assertOpen()
      if (this.#refusal !== undefined) throw this.#refusal
      if (this.#endpoint !== undefined) return this.#cluster.network.ready(this.#endpoint, lane)
      this.#discover()
      return undefined
    }, limits)
  }

  /** One attempt. The body is made when the connection is there, so that it is current. */
  async request<Of extends Api>(
    api: Of,
    body: () => RequestInput<Of>,
    limits: WaitLimits,
  ): Promise<Response<Of>> {
    const connection = await this.connection('heartbeat', limits)
    return this.waiters.within(limits, connection.request(api, body()))
  }

  /** Calls `attempt` until it ends without a retriable error, or the limits end it. */
  async persist<Result>(limits: WaitLimits, attempt: () => Promise<Result>): Promise<Result> {
    const result = await retrying(attempt, (error, failures) => {
      this.lastError = error
      return this.#backOff(failures, limits)
    })
    this.lastError = undefined
    return result
  }

  /** The error for any code but NONE. Looks for the coordinator again if it has moved. */
  errorOf(errorCode: number, action: string, reason?: string | null): KafkaError | undefined {
    if (errorCode === ErrorCode.NONE) return undefined
    if (MOVED.has(errorCode)) this.#forget()
    const message = `Could not ${action} group "${this.#groupId}": ${errorName(errorCode)}.`
    return new KafkaError(errorCode, reason ? `${message} ${reason}` : message)
  }

  /** Throws what {@link errorOf} returns. */
  check(errorCode: number, action: string, reason?: string | null): void {
    const error = this.errorOf(errorCode, action, reason)
    if (error !== undefined) throw error
  }

  onConnectionFailure(broker: string): void {
    if (broker === this.#endpoint?.name) this.#forget()
  }

  /** Whatever still waits for the coordinator fails. */
  stop(): void {
    this.#isStopped = true
    this.#alarm.cancel()
    this.waiters.notify()
  }

  #assertOpen(): void {
    if (!this.#isStopped) return
    throw new OdradekError('CLOSED', `The consumer in group "${this.#groupId}" is closed.`)
  }

  async #backOff(failures: number, limits: WaitLimits): Promise<void> {
    const retryAt = this.#clock.monotonic() + this.#cluster.retryBackoff.delayMs(failures)
    await this.waiters.until(() => {
      this.#assertOpen()
      if (this.#clock.monotonic() >= retryAt) return true
      this.#alarm.ringBy(retryAt)
      return false
    }, limits)
  }

  #forget(): void {
    this.#endpoint = undefined
    this.waiters.notify()
  }

  #discover(): void {
    if (this.#isAsking) return
    if (this.#clock.monotonic() < this.#retryAt) {
      this.#alarm.ringBy(this.#retryAt)
      return
    }
    const connection = this.#cluster.anyConnection()
    if (connection !== undefined) void this.#ask(connection)
  }

  async #ask(connection: Connection): Promise<void> {
    this.#isAsking = true
    try {
      const key = this.#groupId
      const response = await connection.request(FindCoordinator, { key, coordinatorKeys: [key] })
      const found = response.coordinators[0] ?? response
      this.check(found.errorCode, 'find the coordinator of', found.errorMessage)
      this.#endpoint = endpointAt(found)
      this.#failures = 0
    } catch (thrown) {
      this.lastError = toOdradekError(thrown, 'INVALID_REQUEST')
      if (!this.lastError.retriable) this.#refusal = this.lastError
    }
    // Also after success: a broker may keep naming a coordinator that has just died.
    this.#retryAt = this.#clock.monotonic() + this.#cluster.retryBackoff.delayMs(++this.#failures)
    this.#isAsking = false
    this.waiters.notify()
    // Those who waited have been told. Later ones ask again.
    this.#refusal = undefined
  }
}
