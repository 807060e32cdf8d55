import type { Address } from '../../../network/address.js'
import type { Link } from '../../../network/network.js'
import { ProtocolError, Reader } from '../../../protocol/reader.js'
import { Alarm } from '../../../runtime/alarm.js'
import { MIB } from '../../../runtime/byte-size.js'
import type { Clock } from '../../../runtime/clock.js'
import { Queue } from '../../../runtime/queue.js'
import { refusal, Status, ZooKeeperError } from './errors.js'
import { frame, type ValueOf } from './jute.js'
import type { ZooKeeperOptions } from './options.js'
import {
  connectRequest,
  connectResponse,
  NOTIFICATION_XID,
  replyHeader,
  watchEvent,
  type Operation,
  type WatchEvent,
} from './wire.js'

/** A node holds 1 MB at most, but a list of children can be longer. */
const MAX_REPLY_BYTES = 8 * MIB
/** The share of the session timeout after which a silent server is left, with time to find another. */
const SILENCE_SHARE = 2 / 3

/** A request, ready to be sent. Exactly one of its two methods is called. */
export interface Call {
  readonly xid: number
  readonly operation: Operation
  readonly chunks: readonly Uint8Array[]
  /** `response` is undefined unless `status` is OK. */
  onReply(status: number, response: unknown, zxid: number): void
  onLoss(error: Error): void
}

/** The session that a server has granted. */
export type Grant = ValueOf<typeof connectResponse>

/** What happens on a link. Nothing does after `onLost` or `destroy`. */
export interface ServerLinkListener {
  onGrant(grant: Grant): void
  onWatch(event: WatchEvent): void
  /** `reason` completes a sentence that starts with the server's address. */
  onLost(reason: string): void
}

function describeClose(error: Error | undefined, isGranted: boolean): string {
  if (error instanceof ProtocolError) {
    return "sent bytes that are not ZooKeeper's protocol; it may expect TLS, or be another service"
  }
  // When a name has several addresses and all fail, the error has a code and no message.
  const detail = error && (error.message.trim() || (error as NodeJS.ErrnoException).code)
  if (detail !== undefined) return `failed with ${detail}`
  if (isGranted) return 'closed the connection'
  return 'closed the connection without an answer; it may have no quorum, or expect TLS'
}

/** One connection to one server: the handshake, and then answers in the order of their requests. */
export class ServerLink {
  readonly #link: Link
  readonly #clock: Clock
  readonly #listener: ServerLinkListener
  readonly #inFlight = new Queue<Call>()
  readonly #alarm: Alarm
  #patienceMs: number
  #answeredAt: number
  #state: 'greeting' | 'granted' | 'closed' = 'greeting'

  constructor(
    address: Address,
    { network, clock, tls }: ZooKeeperOptions,
    handshake: { readonly request: ValueOf<typeof connectRequest>; readonly timeoutMs: number },
    listener: ServerLinkListener,
  ) {
    this.#clock = clock
    this.#listener = listener
    this.#patienceMs = handshake.timeoutMs
    this.#answeredAt = clock.monotonic()
    const { chunks } = frame((writer) => connectRequest.write(writer, handshake.request))
    this.#link = network.connect(
      address,
      { maxFrameBytes: MAX_REPLY_BYTES, tls },
      {
        onConnect: () => this.#link.write(chunks),
        onFrame: (bytes) => this.#onFrame(bytes),
        onClose: (error) => this.#lose(describeClose(error, this.#state === 'granted')),
      },
    )
    this.#alarm = new Alarm(clock, () => this.#checkSilence())
    this.#checkSilence()
  }

  send(call: Call): void {
    this.#inFlight.push(call)
    this.#link.write(call.chunks)
  }

  /** Closes the link, and fails the calls in flight with `error`. */
  destroy(error: Error): void {
    this.#state = 'closed'
    this.#alarm.cancel()
    this.#link.destroy()
    for (const call of this.#inFlight.takeAll()) call.onLoss(error)
  }

  #lose(reason: string): void {
    if (this.#state === 'closed') return
    this.destroy(new ZooKeeperError(Status.CONNECTION_LOSS, `A ZooKeeper server ${reason}.`))
    this.#listener.onLost(reason)
  }

  #checkSilence(): void {
    const deadline = this.#answeredAt + this.#patienceMs
    if (this.#clock.monotonic() < deadline) this.#alarm.ringBy(deadline)
    else this.#lose(`did not answer within ${Math.round(this.#patienceMs)} ms`)
  }

  #onFrame(bytes: Buffer): void {
    try {
      if (this.#state === 'greeting') this.#onGrant(connectResponse.read(new Reader(bytes)))
      else if (this.#state === 'granted') this.#onReply(new Reader(bytes))
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error
      this.#lose(describeClose(error, true))
    }
  }

  #onGrant(grant: Grant): void {
    if (grant.protocolVersion !== 0) throw new ProtocolError('The protocol version is unknown.')
    this.#state = 'granted'
    this.#answeredAt = this.#clock.monotonic()
    this.#patienceMs = grant.timeoutMs * SILENCE_SHARE
    this.#alarm.ringBy(this.#answeredAt + this.#patienceMs)
    this.#listener.onGrant(grant)
  }

  #onReply(reader: Reader): void {
    const { xid, zxid, error: status } = replyHeader.read(reader)
    // A notification is no sign of life: it does not show that the server hears us.
    if (xid === NOTIFICATION_XID) return this.#listener.onWatch(watchEvent.read(reader))
    const call = this.#inFlight.at(0)
    if (call?.xid !== xid) throw new ProtocolError(`Request ${xid} is not the next to be answered.`)
    if (status !== Status.OK) {
      const { retriable, code } = refusal(status, 'a request')
      if (retriable) return this.#lose(`answered ${code}`)
    }
    const response = status === Status.OK ? call.operation.response.read(reader) : undefined
    this.#answeredAt = this.#clock.monotonic()
    this.#inFlight.shift()
    call.onReply(status, response, zxid)
  }
}
