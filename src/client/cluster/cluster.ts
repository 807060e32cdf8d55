import type { Connection } from '../../network/connection.js'
import type { LinkOptions } from '../../network/network.js'
import { Metadata } from '../../protocol/apis/metadata.js'
import { Alarm } from '../../runtime/alarm.js'
import { Backoff } from '../../runtime/backoff.js'
import { OdradekError, toOdradekError } from '../../runtime/errors.js'
import { ClusterView } from './cluster-view.js'
import type { Environment } from './environment.js'
import { endpointAt, NetworkClient, type Endpoint } from './network-client.js'
import { bootstrapAddresses, type ClientConfig } from './options.js'

/** The events that every client emits. */
export interface ConnectionEvents {
  /** A connection to a broker is open. */
  connect: [event: { broker: string }]
  /** A connection was lost, or could not be made. The client keeps trying, without further events. */
  disconnect: [event: { broker: string; error: OdradekError }]
  /** A broker's quota asked for a pause, which the client is keeping. */
  throttle: [event: { broker: string; throttleTimeMs: number }]
}

/** The client that a {@link Cluster} works for. */
export interface ClusterOwner {
  readonly allowAutoCreateTopics: boolean
  readonly allocateFrame?: LinkOptions['allocateFrame']
  /** The topics to ask about now, or null for all that there are. */
  topics(): Iterable<string> | null
  /** There is a new view. */
  onMetadata(view: ClusterView): void
  /** There is a new view, or a connection may have become usable. */
  onChange(): void
  onConnectionFailure?(broker: string): void
  onThrottle?(throttleTimeMs: number): void
  emit<Name extends keyof ConnectionEvents>(name: Name, ...event: ConnectionEvents[Name]): void
}

/** While a broker is unreachable, the delay between refreshes adds at most this share to the outage. */
const MAX_DELAY_SHARE_OF_OUTAGE = 1 / 25

/**
 * A client's knowledge of the cluster and its connections to it. One refresh runs at a time, not
 * counting those whose broker has fallen silent.
 */
export class Cluster {
  readonly network: NetworkClient
  /** The delays between retries of any request. */
  readonly retryBackoff: Backoff
  /** Undefined until a broker has answered. */
  view: ClusterView | undefined
  readonly #config: ClientConfig
  readonly #environment: Environment
  readonly #owner: ClusterOwner
  readonly #bootstrap: readonly Endpoint[]
  readonly #alarm: Alarm
  #refreshAt = Infinity
  /** Where the newest refresh has gone, until it is over. */
  #asked: Connection | undefined
  #lastSerial = 0
  /** The serial of the refresh that brought the view. */
  #viewSerial = 0
  #lastEndedAt = -Infinity
  #notBefore = 0
  #fruitlessRefreshes = 0
  #refreshError: OdradekError | undefined
  #isClosed = false

  constructor(config: ClientConfig, environment: Environment, owner: ClusterOwner) {
    const { logger, retryBackoffMs, retryBackoffMaxMs } = config
    this.#config = config
    this.#environment = environment
    this.#owner = owner
    this.#bootstrap = bootstrapAddresses(config.brokers).map(endpointAt)
    this.retryBackoff = new Backoff(retryBackoffMs, retryBackoffMaxMs, environment.random)
    this.#alarm = new Alarm(environment.clock, () => this.#refreshIfDue())
    this.network = new NetworkClient(
      { ...config, allocateFrame: owner.allocateFrame },
      environment,
      {
        onChange: () => {
          this.#refreshIfDue()
          owner.onChange()
        },
        onConnect(broker) {
          logger.debug({ broker }, 'connected')
          owner.emit('connect', { broker })
        },
        onFailure: (broker, error, failures) => {
          // The broker may be gone for good, or back at another address.
          if (this.view !== undefined) this.refresh()
          owner.onConnectionFailure?.(broker)
          if (failures > 1) return
          logger.warn({ broker, err: error }, 'no connection to a broker')
          owner.emit('disconnect', { broker, error })
        },
        onSilent: () => {
          if (this.network.hasSilentMember) this.refresh()
        },
        onThrottle(broker, throttleTimeMs) {
          owner.onThrottle?.(throttleTimeMs)
          owner.emit('throttle', { broker, throttleTimeMs })
        },
      },
    )
  }

  /** Why the cluster cannot be reached just now, if that is so. */
  get problem(): OdradekError | undefined {
    return this.network.problem ?? this.#refreshError
  }

  /** Asks for a new view, as soon as the backoff since the last one allows. */
  refresh(): void {
    if (this.#refreshAt === 0) return
    this.#refreshAt = 0
    // Deferred, so that one request covers all the topics that this turn asks for.
    this.#environment.clock.defer(() => this.#refreshIfDue())
  }

  /** Asks for a new view without backoff, because there is a new question. */
  refreshNow(): void {
    this.#notBefore = 0
    this.#fruitlessRefreshes = 0
    this.#refreshAt = Infinity
    this.refresh()
  }

  /** A ready connection to any broker. If there is none, `onChange` says when to ask again. */
  anyConnection(): Connection | undefined {
    return this.network.anyReady(this.#endpoints())
  }

  /** An error for something that took too long, with the reason if one is known. */
  timedOut(what: string, cause = this.problem): OdradekError {
    const message = cause === undefined ? `${what}.` : `${what}. ${cause.message}`
    return new OdradekError('TIMED_OUT', message, { retriable: true, cause })
  }

  /** See {@link NetworkClient.close}. */
  close(drainMs?: number): Promise<void> {
    this.#isClosed = true
    this.#alarm.cancel()
    return this.network.close(drainMs)
  }

  /** The bootstrap list stays a candidate, in case every known broker has moved. */
  #endpoints(): Endpoint[] {
    return [...(this.view?.brokers.values() ?? []), ...this.#bootstrap]
  }

  #refreshIfDue(): void {
    if (this.#isClosed || this.#asked?.isSilent === false) return
    const isStuck = this.#asked !== undefined
    const dueAt = Math.max(this.#refreshAt, this.#notBefore)
    if (!isStuck && dueAt > this.#environment.clock.monotonic()) {
      this.#alarm.ringBy(dueAt)
      return
    }
    const connection = this.anyConnection()
    if (connection === undefined || (isStuck && this.network.isSilent(connection.broker))) return
    void this.#fetchView(connection)
  }

  async #fetchView(connection: Connection): Promise<void> {
    const { clock } = this.#environment
    const { metadataMaxAgeMs, retryBackoffMaxMs } = this.#config
    const wanted = this.#owner.topics()
    const names = wanted && [...wanted]
    const topics = names && names.map((name) => ({ name }))
    const allowAutoTopicCreation = this.#owner.allowAutoCreateTopics
    const serial = ++this.#lastSerial
    // After a quiet spell, the question is a new one.
    if (clock.monotonic() > this.#lastEndedAt + 2 * retryBackoffMaxMs) this.#fruitlessRefreshes = 0
    this.#asked = connection
    this.#refreshAt = clock.monotonic() + metadataMaxAgeMs
    this.#notBefore = Infinity
    let view: ClusterView | undefined
    let error: OdradekError | undefined
    try {
      const response = await connection.request(Metadata, { topics, allowAutoTopicCreation })
      // A broker that is still starting knows no brokers, and its topics mean nothing.
      if (response.brokers.length > 0) view = new ClusterView(response, this.view, names === null)
    } catch (thrown) {
      error = toOdradekError(thrown, 'METADATA_FAILED')
    }
    if (this.#isClosed || serial < this.#viewSerial) return
    if (serial === this.#lastSerial) this.#endRefresh(view, error)
    if (view !== undefined) {
      this.#viewSerial = serial
      this.#adopt(view)
    }
    this.#refreshIfDue()
  }

  #endRefresh(view: ClusterView | undefined, error: OdradekError | undefined): void {
    const now = (this.#lastEndedAt = this.#environment.clock.monotonic())
    this.#asked = undefined
    this.#refreshError = error
    this.#fruitlessRefreshes = view?.hasNews ? 1 : this.#fruitlessRefreshes + 1
    const delayMs = Math.min(
      this.retryBackoff.delayMs(this.#fruitlessRefreshes),
      Math.max(this.retryBackoff.delayMs(1), this.network.outageMs * MAX_DELAY_SHARE_OF_OUTAGE),
    )
    // `refreshNow` may have lifted the backoff meanwhile.
    this.#notBefore = Math.min(this.#notBefore, now + delayMs)
    if (view === undefined) this.refresh()
  }

  #adopt(view: ClusterView): void {
    const { network } = this
    this.view = view
    network.setMembers([...view.brokers.values()], this.#bootstrap)
    // Nothing else tells when the cluster has replaced such a broker.
    if (network.hasSilentMember || network.outageMs < Infinity) this.refresh()
    this.#owner.onMetadata(view)
    this.#owner.onChange()
  }
}
