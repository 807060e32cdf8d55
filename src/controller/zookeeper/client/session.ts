import { formatAddress, type Address } from '../../../network/address.js'
import { Backoff } from '../../../runtime/backoff.js'
import { formatBytes } from '../../../runtime/byte-size.js'
import type { Timer } from '../../../runtime/clock.js'
import { ConfigError, messageOf } from '../../../runtime/errors.js'
import { Queue } from '../../../runtime/queue.js'
import { randomBelow } from '../../../runtime/random.js'
import { waitAtMost } from '../../../runtime/wait-at-most.js'
import { refusal, Status, ZooKeeperError } from './errors.js'
import { frame } from './jute.js'
import { Lease } from './lease.js'
import type { ZooKeeperOptions } from './options.js'
import { ServerLink, type Call, type Grant } from './server-link.js'
import { Watches } from './watches.js'
import {
  MAX_REQUEST_BYTES,
  NO_PASSWORD,
  operations,
  requestHeader,
  type Operation,
  type WatchEvent,
} from './wire.js'

/** Half a tick, in which a follower reports to its leader, is at most this share of a timeout. */
const HEARTBEAT_SHARE = 1 / 4
/** After a silent server, a third of the timeout is left. One handshake may take no more. */
const MIN_HANDSHAKES_PER_TIMEOUT = 3
const RECONNECT_BACKOFF_MS = [10, 250] as const
const CLOSE_TIMEOUT_MS = 1000
const MAX_WAITING_CALLS = 10_000
const MAX_XID = 2 ** 31 - 1
const ZXIDS_PER_LEADER = 2 ** 32

/** What happens to a session. Nothing does after `onEnd` or `close`. */
export interface SessionListener {
  /** A server has accepted the session, for the first time or again. */
  onConnected(): void
  onWatch(event: WatchEvent): void
  onLeaseChange(): void
  /** The session has expired if `cause` is retriable. Otherwise a new one would fare no better. */
  onEnd(cause: Error): void
}

/**
 * One ZooKeeper session, from server to server until it ends. Calls run in order. Those in flight
 * fail with their connection and are never sent twice; later ones wait one timeout for the next.
 */
export class Session {
  readonly #servers: readonly Address[]
  readonly #options: ZooKeeperOptions
  readonly #listener: SessionListener
  readonly #backoff: Backoff
  readonly #lease: Lease
  readonly #watches = new Watches()
  readonly #waiting = new Queue<{ readonly call: Call; readonly since: number }>()
  /** Why each server was last left, since the last time that one served. */
  readonly #troubles = new Map<string, string>()
  #grant: Grant | undefined
  #link: ServerLink | undefined
  #isConnected = false
  #disconnectedAt: number
  /** For the next heartbeat, or the next attempt to connect. */
  #timer: Timer | undefined
  #serverIndex: number
  #failures = 0
  #xid = 0
  #lastZxid = 0
  #closing: Promise<void> | undefined
  #ending: Error | undefined

  constructor(servers: readonly Address[], options: ZooKeeperOptions, listener: SessionListener) {
    const { clock, random } = options
    this.#servers = servers
    this.#options = options
    this.#listener = listener
    this.#backoff = new Backoff(...RECONNECT_BACKOFF_MS, random)
    this.#lease = new Lease(clock, () => this.#audience?.onLeaseChange())
    this.#serverIndex = randomBelow(random, servers.length)
    this.#disconnectedAt = clock.monotonic()
    this.#timer = clock.after(0, () => this.#connect())
  }

  /** Undefined until a server has granted the session. */
  get id(): bigint | undefined {
    return this.#grant?.sessionId
  }

  /** As granted, or until then as asked for. */
  get timeoutMs(): number {
    return this.#grant?.timeoutMs ?? this.#options.sessionTimeoutMs
  }

  /** The newest write that any answer has reflected. */
  get lastZxid(): number {
    return this.#lastZxid
  }

  /** Whether the session surely has not expired. */
  get hasLease(): boolean {
    return this.#lease.isHeld
  }

  /** What is known of why no server serves the session. */
  get trouble(): string {
    const reasons = Array.from(this.#troubles, ([server, reason]) => `${server} ${reason}`)
    return reasons.join('. ') || `${this.#server} did not answer`
  }

  get #server(): string {
    return formatAddress(this.#servers[this.#serverIndex]!)
  }

  get #audience(): SessionListener | undefined {
    return this.#closing === undefined && this.#ending === undefined ? this.#listener : undefined
  }

  /** Sends a request, and rejects with a {@link ZooKeeperError} unless it succeeds. */
  call<Request extends object, Response>(
    operation: Operation<Request, Response>,
    request: Request,
  ): Promise<Response> {
    const { path = 'a request', watch = false } = request as { path?: string; watch?: boolean }
    return new Promise((resolve, reject) => {
      if (this.#ending !== undefined) throw this.#ending
      const call = this.#prepare(operation, request, reject, (status, response) => {
        // At once, because the very next frame may fire it.
        if (watch) this.#watches.add(operation, path, status)
        if (status === Status.OK) resolve(response as Response)
        else reject(refusal(status, path))
      })
      if (this.#isConnected) return this.#link!.send(call)
      if (this.#waiting.length >= MAX_WAITING_CALLS) throw this.#unreachable()
      this.#waiting.push({ call, since: this.#options.clock.monotonic() })
    })
  }

  /** Ends the session and its ephemeral nodes. If no server answers soon, they are left to expire. */
  close(): Promise<void> {
    this.#closing ??= this.#close()
    return this.#closing
  }

  async #close(): Promise<void> {
    this.#lease.end()
    if (this.#grant !== undefined) {
      const closed = this.call(operations.closeSession, {}).catch(() => {})
      await waitAtMost(this.#options.clock, CLOSE_TIMEOUT_MS, closed)
    }
    this.#stop(new ZooKeeperError(Status.SESSION_EXPIRED, 'The ZooKeeper session was closed.'))
  }

  #prepare<Request>(
    operation: Operation<Request>,
    request: Request,
    onLoss: Call['onLoss'],
    onReply: Call['onReply'],
  ): Call {
    const xid = operation.xid ?? (this.#xid = (this.#xid % MAX_XID) + 1)
    const { chunks, size } = frame((writer) => {
      requestHeader.write(writer, { xid, type: operation.type })
      operation.request.write(writer, request)
    })
    if (size > MAX_REQUEST_BYTES) {
      const message = `A request of ${formatBytes(size)} is above ZooKeeper's limit of 1 MB.`
      throw new ZooKeeperError(Status.BAD_ARGUMENTS, message)
    }
    return {
      xid,
      operation,
      chunks,
      onLoss,
      onReply: (status, response, zxid) => {
        // A new leader starts at a round zxid that stands for no write, and its followers lack it.
        if (zxid % ZXIDS_PER_LEADER !== 0) this.#lastZxid = Math.max(this.#lastZxid, zxid)
        onReply(status, response, zxid)
      },
    }
  }

  /** Sends a request that the session itself needs, and cannot go on without. */
  #require<Request>(
    subject: string,
    operation: Operation<Request>,
    request: Request,
    onDone?: (zxid: number) => void,
  ): void {
    const onReply: Call['onReply'] = (status, _, zxid) =>
      status === Status.OK ? onDone?.(zxid) : this.#end(refusal(status, subject))
    this.#link!.send(this.#prepare(operation, request, () => {}, onReply))
  }

  #connect(): void {
    const { clock, connectionTimeoutMs } = this.#options
    const { length } = this.#servers
    const startedAt = clock.monotonic()
    // A server that is behind `lastZxid` hangs up without a word, and a wiped one always would. So
    // after a timeout we stop telling, and compare zxids ourselves once it has synced.
    const isOverdue = startedAt - this.#disconnectedAt > this.timeoutMs
    const request = {
      protocolVersion: 0,
      lastZxid: isOverdue ? 0 : this.#lastZxid,
      timeoutMs: this.timeoutMs,
      sessionId: this.id ?? 0n,
      password: this.#grant?.password ?? NO_PASSWORD,
      acceptsReadOnly: false,
    }
    const timeoutMs =
      this.#grant === undefined || isOverdue
        ? Math.min(this.timeoutMs, connectionTimeoutMs) / length
        : this.timeoutMs / Math.max(length, MIN_HANDSHAKES_PER_TIMEOUT)
    try {
      this.#link = new ServerLink(
        this.#servers[this.#serverIndex]!,
        this.#options,
        { request, timeoutMs },
        {
          onGrant: (grant) => this.#onGrant(grant, startedAt),
          onWatch: (event) => void (this.#watches.fire(event) && this.#audience?.onWatch(event)),
          onLost: (reason) => this.#onLost(reason),
        },
      )
    } catch (error) {
      if (this.#options.tls === undefined) throw error
      this.#end(new ConfigError(`ZooKeeper's TLS settings are invalid: ${messageOf(error)}`))
    }
  }

  #onGrant(grant: Grant, askedAt: number): void {
    if (grant.timeoutMs <= 0) return this.#expire('The ZooKeeper session has expired.')
    this.#grant = grant
    const { digest } = this.#options
    if (digest !== undefined) {
      const request = { type: 0, scheme: 'digest', credentials: digest }
      this.#require('the digest credentials', operations.auth, request)
    }
    const sinceZxid = this.#lastZxid
    this.#require('the watches', operations.setWatches, { sinceZxid, ...this.#watches.list() })
    this.#require('a sync', operations.sync, { path: '/' }, (zxid) => {
      if (zxid < sinceZxid) this.#expire(`${this.#server} lacks writes that this session has seen.`)
      else this.#onConnected(askedAt)
    })
  }

  #onConnected(askedAt: number): void {
    const { timeoutMs } = this
    this.#options.logger.info({ server: this.#server, timeoutMs }, 'Connected to ZooKeeper')
    this.#isConnected = true
    this.#failures = 0
    this.#troubles.clear()
    for (const { call } of this.#waiting.takeAll()) this.#link!.send(call)
    // The handshake itself has gone through the leader.
    this.#keepAlive(askedAt, askedAt)
    this.#audience?.onConnected()
  }

  /**
   * Only the ensemble's leader expires sessions, and a follower that has lost it goes on answering
   * pings. So the heartbeat is a sync, which passes through the leader. Its answer shows that the
   * follower's report of the heartbeat before it has arrived, and the lease counts from that one.
   */
  #keepAlive(reportedAt: number, lastSentAt: number): void {
    const { clock } = this.#options
    this.#timer = clock.after(this.timeoutMs * HEARTBEAT_SHARE, () => {
      const sentAt = clock.monotonic()
      this.#require('a sync', operations.sync, { path: '/' }, () => {
        this.#keepAlive(lastSentAt, sentAt)
      })
    })
    if (this.#closing === undefined) this.#lease.renew(reportedAt, this.timeoutMs)
  }

  #onLost(reason: string): void {
    const { clock, logger } = this.#options
    const now = clock.monotonic()
    if (this.#isConnected) this.#disconnectedAt = now
    if (this.#isConnected && this.#closing === undefined) {
      logger.warn({ server: this.#server, reason }, 'Lost the connection to ZooKeeper')
    }
    this.#isConnected = false
    this.#link = undefined
    this.#troubles.set(this.#server, reason)
    while (now - (this.#waiting.at(0)?.since ?? now) >= this.timeoutMs) {
      this.#waiting.shift()!.call.onLoss(this.#unreachable())
    }
    this.#serverIndex = (this.#serverIndex + 1) % this.#servers.length
    const rounds = Math.ceil(++this.#failures / this.#servers.length)
    this.#timer?.cancel()
    this.#timer = clock.after(this.#backoff.delayMs(rounds), () => this.#connect())
  }

  #unreachable(): ZooKeeperError {
    return new ZooKeeperError(Status.CONNECTION_LOSS, `Cannot reach ZooKeeper: ${this.trouble}.`)
  }

  #expire(message: string): void {
    this.#end(new ZooKeeperError(Status.SESSION_EXPIRED, message))
  }

  #end(cause: Error): void {
    const audience = this.#audience
    this.#stop(cause)
    audience?.onEnd(cause)
  }

  #stop(cause: Error): void {
    this.#ending ??= cause
    this.#isConnected = false
    this.#timer?.cancel()
    this.#lease.end()
    this.#link?.destroy(cause)
    for (const { call } of this.#waiting.takeAll()) call.onLoss(cause)
  }
}
