import { formatAddress, type Address } from '../../network/address.js'
import { Connection, type ConnectionOptions } from '../../network/connection.js'
import { Alarm } from '../../runtime/alarm.js'
import { Backoff } from '../../runtime/backoff.js'
import type { OdradekError } from '../../runtime/errors.js'
import { randomBelow } from '../../runtime/random.js'
import type { Environment } from './environment.js'
import type { ClientConfig } from './options.js'

/** A broker's address, with the `host:port` text by which it is known. */
export interface Endpoint extends Address {
  readonly name: string
}

/** Names an address. */
export function endpointAt({ host, port }: Address): Endpoint {
  return { host, port, name: formatAddress({ host, port }) }
}

/**
 * A broker serves one request of a connection at a time. So the requests that it holds, long polls
 * and joins, get connections of their own, and so do heartbeats, which must wait for nothing.
 */
export type Lane = 'main' | 'longPoll' | 'join' | 'heartbeat'

/** What a {@link NetworkClient} reports. */
export interface NetworkListener {
  /** A connection may have become usable. */
  onChange(): void
  onConnect(broker: string): void
  /** `failures` counts those in a row, this one included. */
  onFailure(broker: string, error: OdradekError, failures: number): void
  onThrottle(broker: string, throttleTimeMs: number): void
  /** A broker is late with an answer. */
  onSilent(): void
}

interface Slot {
  readonly broker: string
  connection: Connection | undefined
  attemptedAt: number
  /** Why the last attempt failed, until one succeeds. */
  error?: OdradekError
  failures: number
  /** When the first of those failures was. */
  failingSince: number
  retryAt: number
  /** The cluster has listed this address, and no longer does. */
  hasLeft: boolean
}

/** How long one address may stay silent before the next is tried beside it. */
const NEXT_ADDRESS_DELAY_MS = 500
/** An address that is not tried again this soon after its backoff is not needed. */
const GIVEN_UP_AFTER_MS = 2000

/** A client's connections: opened on demand, and reopened with backoff. */
export class NetworkClient {
  readonly #environment: Environment
  readonly #options: ConnectionOptions
  readonly #listener: NetworkListener
  readonly #backoff: Backoff
  readonly #alarm: Alarm
  readonly #slots: Record<Lane, Map<string, Slot>> = {
    main: new Map(),
    longPoll: new Map(),
    join: new Map(),
    heartbeat: new Map(),
  }
  /** Also those that have left their slot but whose socket is not gone yet. */
  readonly #connections = new Set<Connection>()
  /** The addresses that the cluster lists. */
  #members = new Set<string>()
  #isClosed = false

  constructor(
    config: ClientConfig & Pick<ConnectionOptions, 'allocateFrame'>,
    environment: Environment,
    listener: NetworkListener,
  ) {
    const { clock, random } = environment
    this.#environment = environment
    this.#options = {
      ...config,
      ...environment,
      connectionTimeoutMs: config.socketConnectionSetupTimeoutMs,
    }
    this.#listener = listener
    this.#backoff = new Backoff(config.reconnectBackoffMs, config.reconnectBackoffMaxMs, random)
    this.#alarm = new Alarm(clock, () => listener.onChange())
  }

  /** Why a broker that is still being tried cannot be reached. It explains time-outs. */
  get problem(): OdradekError | undefined {
    return this.#failingSlots()[0]?.error
  }

  /** Whether one of several brokers is late with an answer, so that another may take its place. */
  get hasSilentMember(): boolean {
    const members = this.#members
    return members.size > 1 && [...this.#silentBrokers()].some((broker) => members.has(broker))
  }

  /** For how long one of several brokers has been needed and unreachable, if one is. */
  get outageMs(): number {
    if (this.#members.size < 2) return Infinity
    const failing = this.#failingSlots().filter(({ broker }) => this.#members.has(broker))
    const since = Math.max(...failing.map(({ failingSince }) => failingSince))
    return this.#environment.clock.monotonic() - since
  }

  /** The connection to `endpoint` if it is ready. If not, `onChange` says when to ask again. */
  ready(endpoint: Endpoint, lane: Lane = 'main'): Connection | undefined {
    const slot = this.#slot(endpoint, lane)
    if (slot.connection === undefined) this.#connectWhenAllowed(endpoint, slot)
    return slot.connection?.isReady ? slot.connection : undefined
  }

  /** Why the last connection to `endpoint` failed, until one succeeds. Each failure has its own error. */
  lastFailure(endpoint: Endpoint): OdradekError | undefined {
    return this.#slots.main.get(endpoint.name)?.error
  }

  /** A ready connection to any of `endpoints`, and to a silent one only if the others have failed. */
  anyReady(endpoints: readonly Endpoint[]): Connection | undefined {
    const silent = this.#silentBrokers()
    const others = endpoints.filter(({ name }) => !silent.has(name))
    const connection = this.#anyReadyOf(others)
    if (connection !== undefined || others.some((each) => this.lastFailure(each) === undefined))
      return connection
    return this.#anyReadyOf(endpoints.filter(({ name }) => silent.has(name)))
  }

  /** Whether any connection to `broker` is late with an answer. */
  isSilent(broker: string): boolean {
    return this.#silentBrokers().has(broker)
  }

  /** Takes in who belongs to the cluster. Forgets the failures of others, except `alsoKept`. */
  setMembers(members: readonly Endpoint[], alsoKept: readonly Endpoint[]): void {
    const before = this.#members
    this.#members = new Set(members.map(({ name }) => name))
    for (const slots of Object.values(this.#slots)) {
      for (const [name, slot] of slots) {
        const isMember = this.#members.has(name)
        slot.hasLeft = !isMember && (slot.hasLeft || before.has(name))
        if (isMember || slot.connection !== undefined) continue
        if (!alsoKept.some((each) => each.name === name)) slots.delete(name)
      }
    }
    this.#giveUpDeparted()
  }

  /** Closes every connection. With `drainMs`, brokers get that long to read what was written. */
  async close(drainMs?: number): Promise<void> {
    this.#isClosed = true
    this.#alarm.cancel()
    await Promise.all(
      [...this.#connections].map((connection) => {
        if (drainMs !== undefined) return connection.drainAndClose(drainMs)
        connection.close()
        return connection.closed
      }),
    )
  }

  /** The least busy ready connection. If there is none, starts on the most promising. */
  #anyReadyOf(endpoints: readonly Endpoint[]): Connection | undefined {
    const first = randomBelow(this.#environment.random, endpoints.length)
    const candidates = [...endpoints.slice(first), ...endpoints.slice(0, first)].map(
      (endpoint) => ({ endpoint, slot: this.#slot(endpoint, 'main') }),
    )
    const connections = candidates.flatMap(({ slot }) => slot.connection ?? [])
    const ready = connections.filter((connection) => connection.isReady)
    if (ready.length > 0) return ready.reduce((a, b) => (b.inFlight < a.inFlight ? b : a))

    const attempts = candidates.filter(({ slot }) => slot.connection !== undefined)
    const patientUntil =
      Math.max(...attempts.map(({ slot }) => slot.attemptedAt)) + NEXT_ADDRESS_DELAY_MS
    if (patientUntil > this.#environment.clock.monotonic()) {
      this.#alarm.ringBy(patientUntil)
      return undefined
    }
    const [next] = candidates
      .filter(({ slot }) => slot.connection === undefined)
      .sort((a, b) => a.slot.retryAt - b.slot.retryAt)
    if (next !== undefined) this.#connectWhenAllowed(next.endpoint, next.slot)
    return undefined
  }

  #allSlots(): Slot[] {
    return Object.values(this.#slots).flatMap((lane) => [...lane.values()])
  }

  /** Those whose last attempt failed, and that are still being tried. */
  #failingSlots(): Slot[] {
    const givenUpBefore = this.#environment.clock.monotonic() - GIVEN_UP_AFTER_MS
    return this.#allSlots().filter(
      ({ error, connection, retryAt }) => error && (connection || retryAt > givenUpBefore),
    )
  }

  #silentBrokers(): Set<string> {
    const silent = this.#allSlots().filter(({ connection }) => connection?.isSilent)
    return new Set(silent.map(({ broker }) => broker))
  }

  /** Silence alone may be load, and leaving alone a clean stop. After both, no answer will come. */
  #giveUpDeparted(): void {
    const silent = this.#silentBrokers()
    for (const { broker, hasLeft, connection } of this.#allSlots()) {
      if (hasLeft && silent.has(broker))
        connection?.giveUp('it does not answer, and the cluster no longer lists it')
    }
  }

  #slot({ name }: Endpoint, lane: Lane): Slot {
    let slot = this.#slots[lane].get(name)
    if (slot === undefined) {
      slot = {
        broker: name,
        connection: undefined,
        attemptedAt: 0,
        failures: 0,
        failingSince: 0,
        retryAt: 0,
        hasLeft: false,
      }
      this.#slots[lane].set(name, slot)
    }
    return slot
  }

  #connectWhenAllowed(endpoint: Endpoint, slot: Slot): void {
    if (this.#isClosed) return
    const now = this.#environment.clock.monotonic()
    if (now < slot.retryAt) {
      this.#alarm.ringBy(slot.retryAt)
      return
    }
    const { host, port, name } = endpoint
    let hasOpened = false
    const connection = new Connection({ host, port }, this.#options, {
      onReady: () => {
        if (!hasOpened) this.#onOpen(name, slot)
        hasOpened = true
        this.#listener.onChange()
      },
      onThrottle: (throttleTimeMs) => this.#listener.onThrottle(name, throttleTimeMs),
      onSilent: () => {
        this.#giveUpDeparted()
        this.#listener.onSilent()
        this.#listener.onChange()
      },
      onClose: (error) => this.#onClose(name, slot, error),
    })
    slot.connection = connection
    slot.attemptedAt = now
    this.#alarm.ringBy(now + NEXT_ADDRESS_DELAY_MS)
    this.#connections.add(connection)
    void connection.closed.then(() => this.#connections.delete(connection))
  }

  #onOpen(broker: string, slot: Slot): void {
    slot.failures = 0
    slot.error = undefined
    this.#listener.onConnect(broker)
  }

  #onClose(broker: string, slot: Slot, error: OdradekError | undefined): void {
    slot.connection = undefined
    if (this.#isClosed) return
    if (error !== undefined) {
      const now = this.#environment.clock.monotonic()
      if (slot.failures === 0) slot.failingSince = now
      slot.error = error
      slot.retryAt = now + this.#backoff.delayMs(++slot.failures)
      this.#listener.onFailure(broker, error, slot.failures)
    }
    this.#listener.onChange()
  }
}
