import { release } from '../network/buffer-pool.js'
import type { Link, LinkListener } from '../network/network.js'
import { Alarm } from '../runtime/alarm.js'
import { KIB, MIB } from '../runtime/byte-size.js'
import { OdradekError } from '../runtime/errors.js'
import type { Logger } from '../runtime/logger.js'
import { Queue } from '../runtime/queue.js'
import type { Services } from './apis/handler.js'
import type { ByteBudget } from './byte-budget.js'
import { dispatch, isPipelined, type ConnectionExchange } from './dispatch.js'

/** About what a request takes in memory beside its frame, so that tiny ones count too. */
const REQUEST_OVERHEAD_BYTES = 2 * KIB
/** Reading stops while this much waits to be started. */
const MAX_BACKLOG_BYTES = 64 * KIB
/** No request starts while the client leaves this much unread. */
const MAX_UNSENT_BYTES = MIB
/** How long one connection may hold the event loop before the others get their turn. */
const TIME_SLICE_MS = 5

/** What the connections of one broker share. */
export interface ConnectionContext {
  readonly services: Services
  readonly logger: Logger
  /** Caps the pipelined requests that have started and are not yet answered. */
  readonly budget: ByteBudget
  /** A broker that may have lost its place in the cluster hangs up, so that clients go to another. */
  isServing(): boolean
}

interface Started {
  isDone: boolean
  response: Uint8Array[] | undefined
  readonly budgetBytes: number
  /** Pooled bytes that the response refers to. */
  readonly held: Uint8Array[]
}

function costOf(frame: Buffer): number {
  return frame.length + REQUEST_OVERHEAD_BYTES
}

/**
 * Serves one client. Requests take effect and are answered in the order in which they came. Each
 * starts when those before it are answered, except that Produce requests wait for the disk together.
 */
export class ClientConnection implements LinkListener {
  /** Resolves when the link is closed and no request is at work. */
  readonly closed: Promise<void>
  readonly #link: Link
  readonly #context: ConnectionContext
  readonly #backlog = new Queue<Buffer>()
  readonly #started = new Queue<Started>()
  readonly #closing = new AbortController()
  readonly #idleAlarm: Alarm
  readonly #exchange: Omit<ConnectionExchange, 'releaseWhenSent'>
  /** The request that no other may start beside. */
  #exclusive: Started | undefined
  #backlogBytes = 0
  #unreleasedWrites = 0
  #lastActiveAt = 0
  #sliceEndsAt: number | undefined
  #isPaused = false
  #isStarting = false
  #isAwaitingTurn = false
  #isAccepting = true
  #isLinkClosed = false
  #reportClosed = (): void => {}

  constructor(link: Link, context: ConnectionContext) {
    this.#link = link
    this.#context = context
    this.closed = new Promise((resolve) => (this.#reportClosed = resolve))
    this.#exchange = {
      clientHost: link.peer.host,
      peer: { isBroker: false },
      closing: this.#closing.signal,
      yieldIfBusy: () => this.#yieldIfBusy(),
      letNextStart: () => {
        this.#exclusive = undefined
        this.#advance()
      },
    }
    this.#idleAlarm = new Alarm(context.services.clock, () => this.#closeIfIdle())
    this.#noteActivity()
  }

  onFrame(frame: Buffer): void {
    if (!this.#context.isServing()) this.destroy()
    if (!this.#isAccepting) return
    this.#noteActivity()
    this.#backlog.push(frame)
    this.#backlogBytes += costOf(frame)
    this.#advance()
  }

  onClose(error: Error | undefined): void {
    if (error instanceof OdradekError) this.#report(error)
    this.#isLinkClosed = true
    this.#idleAlarm.cancel()
    this.#closing.abort()
    // Only Produce still runs: with acks=0, a producer may leave as soon as it has written.
    this.#dropFromBacklog((frame) => !isPipelined(frame))
    this.#advance()
  }

  /** Takes no more requests, and closes once those that it has are answered. */
  drain(): void {
    this.#isAccepting = false
    this.#closing.abort()
    this.#advance()
  }

  /** Closes without waiting for anything. */
  destroy(): void {
    this.#link.destroy()
    this.#abandonBacklog()
  }

  #abandonBacklog(): void {
    this.#dropFromBacklog(() => true)
    this.drain()
  }

  #dropFromBacklog(shouldDrop: (frame: Buffer) => boolean): void {
    for (const frame of this.#backlog.takeAll()) {
      if (shouldDrop(frame)) this.#backlogBytes -= costOf(frame)
      else this.#backlog.push(frame)
    }
  }

  /** Does whatever has become possible. Every event ends here. */
  #advance(): void {
    if (this.#isStarting) return
    this.#isStarting = true
    while (this.#mayStartNext()) this.#startNext()
    this.#isStarting = false

    const shouldPause = this.#backlogBytes >= MAX_BACKLOG_BYTES
    if (shouldPause !== this.#isPaused) {
      this.#isPaused = shouldPause
      if (shouldPause) this.#link.pause()
      else this.#link.resume()
    }
    if (this.#started.length > 0 || this.#backlog.length > 0) return
    if (this.#isLinkClosed) this.#reportClosed()
    else if (!this.#isAccepting && this.#unreleasedWrites === 0) this.#link.destroy()
  }

  #mayStartNext(): boolean {
    const frame = this.#backlog.at(0)
    if (frame === undefined || this.#exclusive !== undefined || this.#isAwaitingTurn) return false
    if (this.#started.length > 0 && !isPipelined(frame)) return false
    if (!this.#isLinkClosed && this.#link.unsentBytes > MAX_UNSENT_BYTES) return false
    const pause = this.#yieldIfBusy()
    if (pause === undefined) return true
    this.#isAwaitingTurn = true
    void pause.then(() => {
      this.#isAwaitingTurn = false
      this.#advance()
    })
    return false
  }

  #startNext(): void {
    const frame = this.#backlog.shift()!
    const budgetBytes = isPipelined(frame) ? costOf(frame) : 0
    const request: Started = { isDone: false, response: undefined, budgetBytes, held: [] }
    this.#started.push(request)
    this.#exclusive = request
    // Until it has its budget the frame counts as backlog, so that reading stops.
    const run = (): void => {
      this.#backlogBytes -= costOf(frame)
      void this.#run(request, frame)
      this.#advance()
    }
    if (budgetBytes === 0 || this.#context.budget.take(budgetBytes, run)) run()
  }

  async #run(request: Started, frame: Buffer): Promise<void> {
    const releaseWhenSent = (bytes: Uint8Array): void => void request.held.push(bytes)
    try {
      const exchange = { ...this.#exchange, releaseWhenSent }
      request.response = await dispatch(frame, this.#context.services, exchange)
      // Only these are large and frequent. Other handlers need not know that memory is reused.
      if (isPipelined(frame)) release(frame)
    } catch (error) {
      this.#report(error)
      // Requests before this one still get their answers.
      this.#abandonBacklog()
    }
    request.isDone = true
    if (this.#exclusive === request) this.#exclusive = undefined
    this.#answer()
  }

  #answer(): void {
    const chunks: Uint8Array[] = []
    const held: Uint8Array[] = []
    let budgetBytes = 0
    while (this.#started.at(0)?.isDone) {
      const request = this.#started.shift()!
      budgetBytes += request.budgetBytes
      for (const chunk of request.response ?? []) chunks.push(chunk)
      for (const bytes of request.held) held.push(bytes)
    }
    if (chunks.length > 0 && !this.#isLinkClosed) {
      this.#unreleasedWrites++
      this.#link.write(chunks, () => this.#onReleased(held))
    }
    if (budgetBytes > 0) this.#context.budget.give(budgetBytes)
    this.#advance()
  }

  #onReleased(held: readonly Uint8Array[]): void {
    for (const bytes of held) release(bytes)
    this.#unreleasedWrites--
    this.#noteActivity()
    this.#advance()
  }

  #yieldIfBusy(): Promise<void> | undefined {
    const { clock } = this.#context.services
    if (this.#sliceEndsAt === undefined) {
      this.#sliceEndsAt = clock.monotonic() + TIME_SLICE_MS
      clock.defer(() => (this.#sliceEndsAt = undefined))
    } else if (clock.monotonic() > this.#sliceEndsAt) {
      return new Promise((resolve) => clock.defer(resolve))
    }
    return undefined
  }

  #noteActivity(): void {
    const { clock, settings } = this.#context.services
    const maxIdleMs = settings['connections.max.idle.ms']
    this.#lastActiveAt = clock.monotonic()
    if (maxIdleMs < 0 || this.#isLinkClosed) return
    this.#idleAlarm.ringBy(this.#lastActiveAt + maxIdleMs)
  }

  #closeIfIdle(): void {
    const { clock, settings } = this.#context.services
    const deadline = this.#lastActiveAt + settings['connections.max.idle.ms']
    if (this.#started.length > 0) this.#noteActivity()
    else if (deadline > clock.monotonic()) this.#idleAlarm.ringBy(deadline)
    else this.destroy()
  }

  #report(err: unknown): void {
    const { logger } = this.#context
    const fields = { peer: this.#link.peer, err }
    if (err instanceof OdradekError) logger.warn(fields, 'Closing a connection after a bad request')
    else logger.error(fields, 'Closing a connection after an unexpected error')
  }
}
