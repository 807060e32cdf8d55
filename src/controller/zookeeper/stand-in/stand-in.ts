import type { Address } from '../../../network/address.js'
import type { Link, LinkListener, Network } from '../../../network/network.js'
import { ProtocolError, Reader } from '../../../protocol/reader.js'
import { Alarm } from '../../../runtime/alarm.js'
import type { Clock } from '../../../runtime/clock.js'
import { randomId } from '../../../runtime/random-id.js'
import type { Random } from '../../../runtime/random.js'
import { Status } from '../client/errors.js'
import { frame } from '../client/jute.js'
import { Watches } from '../client/watches.js'
import {
  connectRequest,
  connectResponse,
  MAX_REQUEST_BYTES,
  NO_PASSWORD,
  NOTIFICATION_XID,
  replyHeader,
  requestHeader,
  watchEvent,
} from '../client/wire.js'
import { NodeTree, type NodeEvent } from './node-tree.js'
import { routes, type RequestContext } from './requests.js'

const CONNECTED_STATE = 3

/** What the stand-in runs on. */
export interface StandInRuntime {
  readonly network: Network
  readonly clock: Clock
  readonly random: Random
}

/** A session, as a filter sees it. */
export interface StandInSession {
  readonly id: bigint
  /** Where it last connected from. */
  readonly peer: Address
  /** The full paths of its ephemeral nodes. A broker's end in `/members/<id>` and `/controller`. */
  readonly ephemerals: readonly string[]
}

/** A server that speaks enough of ZooKeeper's protocol for our client, and keeps all in memory. */
export interface StandIn {
  readonly address: Address
  /** Expires all sessions, or those that `filter` picks. Unlike a timeout, this ignores leases. */
  expireSessions(filter?: (session: StandInSession) => boolean): void
  close(): Promise<void>
}

interface ServerSession {
  readonly id: bigint
  readonly password: Buffer
  readonly timeoutMs: number
  /** The latest, which may have closed. */
  link: Link
  expiresAt: number
}

class StandInServer {
  readonly #runtime: StandInRuntime
  readonly #tree = new NodeTree()
  readonly #sessions = new Map<bigint, ServerSession>()
  /** The open links, each with its state once it has a session. */
  readonly #links = new Map<Link, RequestContext | undefined>()
  readonly #alarm: Alarm

  constructor(runtime: StandInRuntime) {
    this.#runtime = runtime
    this.#alarm = new Alarm(runtime.clock, () => this.#expireSilent())
  }

  accept(link: Link): LinkListener {
    this.#links.set(link, undefined)
    let isGreeted = false
    return {
      onFrame: (bytes) => {
        if (!this.#links.has(link)) return
        const context = this.#links.get(link)
        try {
          if (!isGreeted) this.#greet(link, new Reader(bytes))
          else if (context !== undefined) this.#serve(link, context, new Reader(bytes))
          isGreeted = true
        } catch (error) {
          if (!(error instanceof ProtocolError)) throw error
          this.#drop(link)
        }
      },
      onClose: () => void this.#links.delete(link),
    }
  }

  expireSessions(filter: (session: StandInSession) => boolean = () => true): void {
    for (const session of [...this.#sessions.values()]) {
      const { id, link } = session
      const ephemerals = this.#tree.ephemeralsOf(id)
      if (filter({ id, peer: link.peer, ephemerals })) this.#expire(session)
    }
  }

  stop(): void {
    this.#alarm.cancel()
    for (const link of [...this.#links.keys()]) this.#drop(link)
  }

  #drop(link: Link): void {
    if (this.#links.delete(link)) link.destroy()
  }

  #greet(link: Link, reader: Reader): void {
    const { lastZxid, sessionId, password, timeoutMs } = connectRequest.read(reader)
    if (lastZxid > this.#tree.zxid || timeoutMs <= 0) return this.#drop(link)
    const reply = (grant: { sessionId: bigint; password: Buffer; timeoutMs: number }): void =>
      link.write(frame((to) => connectResponse.write(to, { protocolVersion: 0, ...grant })).chunks)
    const isNew = sessionId === 0n
    const session = isNew ? this.#openSession(link, timeoutMs) : this.#sessions.get(sessionId)
    if (session === undefined || !(isNew || session.password.equals(password))) {
      reply({ sessionId: 0n, password: NO_PASSWORD, timeoutMs: 0 })
      return link.end()
    }
    if (!isNew) this.#drop(session.link)
    session.link = link
    this.#touch(session)
    this.#links.set(link, this.#contextOf(link, session))
    reply({ ...session, sessionId: session.id })
  }

  #openSession(link: Link, timeoutMs: number): ServerSession {
    const id = BigInt(++this.#tree.zxid)
    const password = Buffer.from(randomId(this.#runtime.random), 'base64url')
    const session = { id, password, timeoutMs, link, expiresAt: 0 }
    this.#sessions.set(id, session)
    return session
  }

  #contextOf(link: Link, session: ServerSession): RequestContext {
    const watches = new Watches()
    return {
      tree: this.#tree,
      sessionId: session.id,
      watches,
      credentials: undefined,
      now: () => Math.floor(this.#runtime.clock.now()),
      notify(change) {
        const event = { ...change, state: CONNECTED_STATE }
        if (!watches.fire(event)) return
        const { chunks } = frame((writer) => {
          replyHeader.write(writer, { xid: NOTIFICATION_XID, zxid: -1, error: Status.OK })
          watchEvent.write(writer, event)
        })
        link.write(chunks)
      },
      publish: (events) => this.#publish(events),
      endSession: () => {
        this.#links.set(link, undefined)
        this.#endSession(session)
      },
    }
  }

  #serve(link: Link, context: RequestContext, reader: Reader): void {
    this.#touch(this.#sessions.get(context.sessionId)!)
    const { xid, type } = requestHeader.read(reader)
    const route = routes.get(type)
    const response =
      route?.handle(route.operation.request.read(reader), context) ?? Status.UNIMPLEMENTED
    const error = typeof response === 'number' ? response : Status.OK
    const { chunks } = frame((writer) => {
      replyHeader.write(writer, { xid, zxid: this.#tree.zxid, error })
      if (error === Status.OK) route?.operation.response.write(writer, response)
    })
    link.write(chunks)
    if (!this.#sessions.has(context.sessionId)) link.end()
  }

  #touch(session: ServerSession): void {
    session.expiresAt = this.#runtime.clock.monotonic() + session.timeoutMs
    this.#alarm.ringBy(session.expiresAt)
  }

  #expireSilent(): void {
    const now = this.#runtime.clock.monotonic()
    for (const session of [...this.#sessions.values()]) {
      if (session.expiresAt <= now) this.#expire(session)
      else this.#alarm.ringBy(session.expiresAt)
    }
  }

  #expire(session: ServerSession): void {
    this.#drop(session.link)
    this.#endSession(session)
  }

  #endSession({ id }: ServerSession): void {
    this.#sessions.delete(id)
    this.#publish(this.#tree.endSession(id))
  }

  #publish(events: readonly NodeEvent[]): void {
    for (const event of events) for (const context of this.#links.values()) context?.notify(event)
  }
}

/** Starts a stand-in for ZooKeeper, by default on a free loopback port. It grants any timeout. */
export async function startStandIn(
  runtime: StandInRuntime,
  address: Address = { host: '127.0.0.1', port: 0 },
): Promise<StandIn> {
  const standIn = new StandInServer(runtime)
  const limits = { maxFrameBytes: MAX_REQUEST_BYTES }
  const server = await runtime.network.listen(address, limits, (link) => standIn.accept(link))
  return {
    address: server.address,
    expireSessions: (filter) => standIn.expireSessions(filter),
    close() {
      const closed = server.close()
      standIn.stop()
      return closed
    },
  }
}
