import type { Api, RequestInput, Response } from '../protocol/api.js'
import { ApiVersions } from '../protocol/apis/api-versions.js'
import { ErrorCode, errorName, KafkaError } from '../protocol/errors.js'
import { ProtocolError, Reader } from '../protocol/reader.js'
import { Alarm } from '../runtime/alarm.js'
import type { Clock } from '../runtime/clock.js'
import { messageOf, OdradekError, toOdradekError } from '../runtime/errors.js'
import { Queue } from '../runtime/queue.js'
import { VERSION } from '../runtime/version.js'
import { formatAddress, type Address } from './address.js'
import type { Link, LinkOptions, Network } from './network.js'

/** How a {@link Connection} behaves. */
export interface ConnectionOptions {
  readonly network: Network
  readonly clock: Clock
  readonly clientId: string
  /** For connecting and agreeing on versions. */
  readonly connectionTimeoutMs: number
  readonly requestTimeoutMs: number
  /** Closes a connection that has had no request for this long. Negative for never. */
  readonly connectionsMaxIdleMs: number
  readonly maxResponseBytes: number
  readonly allocateFrame?: LinkOptions['allocateFrame']
}

/** What happens to a {@link Connection}. */
export interface ConnectionListener {
  /** It is ready for requests, for the first time or after being throttled. */
  onReady(): void
  /** The broker asked for a pause, during which `isReady` is false. */
  onThrottle(throttleTimeMs: number): void
  /** `isSilent` has become true. */
  onSilent?(): void
  /** Called once, before pending requests fail. Without an error, this side closed it on purpose. */
  onClose(error: OdradekError | undefined): void
}

/** Receives the one outcome of a request, never synchronously. */
export interface RequestHandler<Of extends Api> {
  /** How long the broker may rightly hold the request, on top of `requestTimeoutMs`. */
  readonly extraWaitMs?: number
  /** How long it usually does, if that is much less. */
  readonly usualWaitMs?: number
  onResponse(response: Response<Of>): void
  onFailure(error: OdradekError): void
  /** The socket no longer reads the request's bytes. It may come before or after the outcome. */
  onReleased?(): void
}

interface PendingRequest {
  readonly api: Api
  readonly version: number
  readonly correlationId: number
  readonly deadline: number
  readonly expectedAt: number
  readonly handler: RequestHandler<Api>
}

/** An answer that is this late gives reason to ask other brokers about this one. */
const SILENCE_MS = 1000

/** A connection that was refused, lost or silent. Another attempt may work. */
export class ConnectionError extends OdradekError {
  override name = 'ConnectionError'

  constructor(code: string, message: string, cause?: unknown) {
    super(code, message, { retriable: true, cause })
  }
}

/** Sends requests to one broker, in the newest versions that both sides know. It never reopens. */
export class Connection {
  /** The broker's address as `host:port`. */
  readonly broker: string
  /** Resolves when the socket is gone. */
  readonly closed: Promise<void>
  readonly #options: ConnectionOptions
  readonly #listener: ConnectionListener
  readonly #link: Link
  readonly #alarm: Alarm
  readonly #silenceAlarm: Alarm
  readonly #pending = new Queue<PendingRequest>()
  #state: 'connecting' | 'open' | 'closed' = 'connecting'
  #brokerVersions = new Map<number, { minVersion: number; maxVersion: number }>()
  #nextCorrelationId = 0
  #unansweredWrites = 0
  #lastUsedAt: number
  #throttledUntil: number | undefined
  #lastThrottleEnd = -Infinity
  #isSilent = false
  #isShutDown = false
  #reportClosed = (): void => {}

  constructor(address: Address, options: ConnectionOptions, listener: ConnectionListener) {
    this.broker = formatAddress(address)
    this.#options = options
    this.#listener = listener
    this.#lastUsedAt = options.clock.monotonic()
    this.#alarm = new Alarm(options.clock, () => this.#checkDeadlines())
    this.#alarm.ringBy(this.#lastUsedAt + options.connectionTimeoutMs)
    this.#silenceAlarm = new Alarm(options.clock, () => this.#checkSilence())
    this.#watchForSilence()
    this.closed = new Promise((resolve) => (this.#reportClosed = resolve))
    this.#link = options.network.connect(
      address,
      { maxFrameBytes: options.maxResponseBytes, allocateFrame: options.allocateFrame },
      {
        onConnect: () => this.#negotiate(ApiVersions.maxVersion),
        onFrame: (frame) => this.#receive(frame),
        onClose: (cause) => this.#onLinkClosed(cause),
      },
    )
    // Whoever waits for a connection has a deadline of its own, and that keeps the process alive.
    this.#link.keepAlive(false)
  }

  /** Whether versions have been agreed on and the connection has not closed since. */
  get isOpen(): boolean {
    return this.#state === 'open'
  }

  /** Whether a request may be sent now. */
  get isReady(): boolean {
    return this.#state === 'open' && this.#throttledUntil === undefined
  }

  /** Whether the broker is late with an answer. It may be busy, or hung, or cut off. */
  get isSilent(): boolean {
    return this.#isSilent
  }

  /** The requests that have no outcome yet. */
  get inFlight(): number {
    return this.#pending.length + this.#unansweredWrites
  }

  /** The newest version of `api`, up to `maxVersion`, that both sides know. Throws if none. */
  versionOf(api: Api, maxVersion = api.maxVersion): number {
    const theirs = this.#brokerVersions.get(api.key)
    const version = Math.min(maxVersion, theirs?.maxVersion ?? -1)
    if (theirs !== undefined && version >= Math.max(api.minVersion, theirs.minVersion))
      return version
    throw new KafkaError(
      ErrorCode.UNSUPPORTED_VERSION,
      `The broker at ${this.broker} does not serve ${api.name} in versions ` +
        `${api.minVersion} to ${maxVersion}. Odradek needs Kafka 2.1 or later.`,
    )
  }

  /** Sends a request. Throws, and sends nothing, if it cannot be encoded. */
  send<Of extends Api>(
    api: Of,
    version: number,
    body: RequestInput<Of>,
    handler: RequestHandler<Of>,
  ): void {
    const correlationId = this.#write(api, version, body, handler.onReleased?.bind(handler))
    const { extraWaitMs = 0, usualWaitMs = extraWaitMs } = handler
    const deadline = this.#lastUsedAt + this.#options.requestTimeoutMs + extraWaitMs
    const expectedAt = this.#lastUsedAt + usualWaitMs
    this.#pending.push({ api, version, correlationId, deadline, expectedAt, handler })
    this.#alarm.ringBy(deadline)
    this.#watchForSilence()
  }

  /** {@link send} with a promise, in the newest version that both sides know. */
  request<Of extends Api>(
    api: Of,
    body: RequestInput<Of>,
    {
      maxVersion,
      ...waits
    }: { extraWaitMs?: number; usualWaitMs?: number; maxVersion?: number } = {},
  ): Promise<Response<Of>> {
    return new Promise((onResponse, onFailure) =>
      this.send(api, this.versionOf(api, maxVersion), body, { ...waits, onResponse, onFailure }),
    )
  }

  /** Sends a request that the broker does not answer, and reports whether it left this machine. */
  sendUnanswered<Of extends Api>(
    api: Of,
    version: number,
    body: RequestInput<Of>,
    onReleased: (error: OdradekError | undefined) => void,
  ): void {
    this.#write(api, version, body, (sent) => {
      this.#unansweredWrites--
      this.#noteActivity()
      onReleased(sent ? undefined : this.#lost(undefined))
    })
    this.#unansweredWrites++
    this.#alarm.ringBy(this.#lastUsedAt + this.#options.requestTimeoutMs)
    this.#watchForSilence()
  }

  /** Closes now, and fails the pending requests. */
  close(): void {
    this.#shutDown(undefined)
  }

  /** Closes now, as if the connection had been lost for this reason. */
  giveUp(reason: string): void {
    this.#shutDown(this.#lost(new Error(reason)))
  }

  /**
   * Closes once the broker has read everything, or after `timeoutMs`. Closing at once could reset
   * the connection, and so discard requests that get no answer.
   */
  async drainAndClose(timeoutMs: number): Promise<void> {
    const timer = this.#options.clock.after(timeoutMs, () => this.close())
    if (this.isOpen) this.#link.end()
    else this.close()
    this.#state = 'closed'
    await this.closed
    timer.cancel()
  }

  #write(
    api: Api,
    apiVersion: number,
    body: RequestInput<Api>,
    onReleased: ((sent: boolean) => void) | undefined,
  ): number {
    if (this.#state === 'closed') throw this.#lost(undefined)
    const { clientId, clock } = this.#options
    const correlationId = this.#nextCorrelationId
    const frame = api.encodeRequest({ apiVersion, correlationId, clientId }, body)
    this.#nextCorrelationId = (correlationId + 1) & 0x7fffffff
    this.#lastUsedAt = clock.monotonic()
    this.#link.write(frame, onReleased)
    return correlationId
  }

  #negotiate(version: number): void {
    const body = { clientSoftwareName: 'odradek', clientSoftwareVersion: VERSION }
    this.send(ApiVersions, version, body, {
      onFailure: () => {},
      onResponse: ({ errorCode, apiKeys }) => {
        this.#brokerVersions = new Map(apiKeys.map((range) => [range.apiKey, range]))
        if (errorCode === ErrorCode.UNSUPPORTED_VERSION && version > 0) {
          // Brokers before 2.4 do not say which version they do know.
          const theirs = this.#brokerVersions.get(ApiVersions.key)?.maxVersion ?? 0
          this.#negotiate(Math.max(0, Math.min(theirs, version - 1)))
        } else if (errorCode !== ErrorCode.NONE) {
          const message = `The broker at ${this.broker} refused ApiVersions: ${errorName(errorCode)}.`
          this.#shutDown(new KafkaError(errorCode, message))
        } else {
          this.#state = 'open'
          this.#checkDeadlines()
          this.#listener.onReady()
        }
      },
    })
  }

  #receive(frame: Buffer): void {
    const request = this.#pending.at(0)
    let response: Response<Api>
    try {
      response = decode(frame, request)
    } catch (error) {
      this.#shutDown(this.#lost(toOdradekError(error, 'MALFORMED_MESSAGE')))
      return
    }
    this.#pending.shift()
    this.#noteActivity()
    const { throttleTimeMs } = response
    if (typeof throttleTimeMs === 'number' && throttleTimeMs > 0) this.#throttle(throttleTimeMs)
    request?.handler.onResponse(response)
  }

  #noteActivity(): void {
    this.#lastUsedAt = this.#options.clock.monotonic()
    this.#isSilent = false
    if (!this.isOpen) return
    this.#alarm.ringBy(this.#nextDeadline())
    this.#watchForSilence()
  }

  #silentFrom(): number {
    const isWaiting = this.#state === 'connecting' || this.#unansweredWrites > 0
    const expectedAt = this.#pending.at(0)?.expectedAt ?? (isWaiting ? this.#lastUsedAt : Infinity)
    return Math.max(expectedAt, this.#lastThrottleEnd) + SILENCE_MS
  }

  #watchForSilence(): void {
    if (!this.#isSilent) this.#silenceAlarm.ringBy(this.#silentFrom())
  }

  #checkSilence(): void {
    this.#isSilent = this.#silentFrom() <= this.#options.clock.monotonic()
    if (this.#isSilent) this.#listener.onSilent?.()
    else this.#watchForSilence()
  }

  /** Since Kafka 2.0, a broker answers at once and expects the client to do the waiting (KIP-219). */
  #throttle(throttleTimeMs: number): void {
    this.#throttledUntil = this.#options.clock.monotonic() + throttleTimeMs
    this.#lastThrottleEnd = this.#throttledUntil
    this.#alarm.ringBy(this.#throttledUntil)
    this.#listener.onThrottle(throttleTimeMs)
  }

  #checkDeadlines(): void {
    const { clock, connectionTimeoutMs } = this.#options
    const now = clock.monotonic()
    if (this.#state === 'connecting') {
      const message = `Could not connect to ${this.broker} within ${connectionTimeoutMs} ms.`
      this.#shutDown(new ConnectionError('CONNECTION_TIMED_OUT', message))
      return
    }
    const deadline = this.#nextDeadline()
    if (deadline <= now) {
      this.#shutDown(this.inFlight === 0 ? undefined : this.#timedOut())
      return
    }
    const throttleEnded = this.#throttledUntil !== undefined && this.#throttledUntil <= now
    if (throttleEnded) this.#throttledUntil = undefined
    this.#alarm.ringBy(Math.min(deadline, this.#throttledUntil ?? Infinity))
    if (throttleEnded) this.#listener.onReady()
  }

  #nextDeadline(): number {
    const { requestTimeoutMs, connectionsMaxIdleMs } = this.#options
    // The broker does not read a throttled connection, so that time does not count.
    const earliest = this.#lastThrottleEnd + requestTimeoutMs
    // Answers come in order, so only the oldest request can be overdue.
    const oldest = this.#pending.at(0)
    if (oldest !== undefined) return Math.max(oldest.deadline, earliest)
    if (this.#unansweredWrites > 0) return Math.max(this.#lastUsedAt + requestTimeoutMs, earliest)
    if (connectionsMaxIdleMs < 0) return Infinity
    return Math.max(this.#lastUsedAt, this.#lastThrottleEnd) + connectionsMaxIdleMs
  }

  #timedOut(): ConnectionError {
    const request = this.#pending.at(0)?.api.name ?? 'a request'
    return new ConnectionError(
      'REQUEST_TIMED_OUT',
      `The broker at ${this.broker} did not answer ${request} within ` +
        `requestTimeoutMs (${this.#options.requestTimeoutMs} ms).`,
    )
  }

  #lost(cause: Error | undefined): ConnectionError {
    const reason = cause === undefined ? 'it was closed' : describeCause(cause)
    return this.#state === 'connecting'
      ? new ConnectionError(
          'CONNECTION_FAILED',
          `Could not connect to ${this.broker}: ${reason}.`,
          cause,
        )
      : new ConnectionError(
          'CONNECTION_LOST',
          `Lost the connection to ${this.broker}: ${reason}.`,
          cause,
        )
  }

  #onLinkClosed(cause: Error | undefined): void {
    this.#shutDown(this.#state === 'closed' ? undefined : this.#lost(cause))
    this.#reportClosed()
  }

  #shutDown(error: OdradekError | undefined): void {
    if (this.#isShutDown) return
    this.#isShutDown = true
    const failure = error ?? this.#lost(undefined)
    this.#state = 'closed'
    this.#alarm.cancel()
    this.#silenceAlarm.cancel()
    this.#link.destroy()
    this.#listener.onClose(error)
    for (const { handler } of this.#pending.takeAll()) handler.onFailure(failure)
  }
}

function decode(frame: Buffer, request: PendingRequest | undefined): Response<Api> {
  const reader = new Reader(frame)
  if (reader.int32() !== request?.correlationId) {
    throw new ProtocolError('The broker sent an answer to no request')
  }
  const { api, version } = request
  // A broker that does not know our ApiVersions version says so in version 0.
  const refused = api === ApiVersions && frame.readInt16BE(4) === ErrorCode.UNSUPPORTED_VERSION
  return api.decodeResponse(reader, refused ? 0 : version)
}

/** Node reports failures of several addresses as one error without a message. */
function describeCause(cause: Error): string {
  const causes: unknown[] = cause instanceof AggregateError ? cause.errors : [cause]
  return causes.map(messageOf).join('; ').replace(/\.$/, '')
}
