import type { Clock } from '../../runtime/clock.js'
import { randomBelow, type Random } from '../../runtime/random.js'
import type { FetchSession } from './session.js'

/** The id that stands for no session. */
export const NO_SESSION = 0
const MAX_ID = 2 ** 31 - 1
/** As in Kafka: a session unused for this long is stale, and one younger than this is protected. */
const EVICTION_MS = 120_000
/** Of all sessions together. Kafka has no such bound. */
const MAX_PARTITIONS = 250_000

interface Slot {
  readonly id: number
  readonly session: FetchSession
  /** Whether a follower owns it. Those come before consumers. */
  readonly isPrivileged: boolean
  readonly createdAt: number
  usedAt: number
  /** The session's size, as it is counted in the total. */
  size: number
}

/** Followers' sessions are worth more than consumers', and then larger more than smaller. */
function compareWorth(first: Slot, second: Slot): number {
  return Number(first.isPrivileged) - Number(second.isPrivileged) || first.size - second.size
}

/** The fetch sessions that this broker remembers (KIP-227), bounded in number and in partitions. */
export class FetchSessionCache {
  readonly #maxSessions: number
  readonly #clock: Clock
  readonly #random: Random
  /** By id, the least recently used first. */
  readonly #slots = new Map<number, Slot>()
  /** The session that each connection has opened last. */
  readonly #latestIds = new WeakMap<object, number>()
  #partitionCount = 0

  constructor(maxSessions: number, clock: Clock, random: Random) {
    this.#maxSessions = maxSessions
    this.#clock = clock
    this.#random = random
  }

  find(id: number): FetchSession | undefined {
    return this.#slots.get(id)?.session
  }

  /**
   * Keeps a session and returns its id or, if no room can be made for it, `NO_SESSION`.
   * `connection` is any object that stands for the client's connection.
   */
  add(session: FetchSession, isPrivileged: boolean, connection: object): number {
    // @platformatic/kafka asks for a session with every fetch and uses none, which would fill the cache.
    const latestId = this.#latestIds.get(connection) ?? NO_SESSION
    if (this.find(latestId)?.epoch === 1) this.remove(latestId)
    const now = this.#clock.monotonic()
    let id = 1 + randomBelow(this.#random, MAX_ID)
    while (this.#slots.has(id)) id = (id % MAX_ID) + 1
    this.#latestIds.set(connection, id)
    return this.#admit({ id, session, isPrivileged, createdAt: now, usedAt: now, size: 0 })
  }

  /** Notes a request. Returns the id, or `NO_SESSION` if the session is empty or has outgrown its room. */
  touch(id: number): number {
    const slot = this.#slots.get(id)!
    this.#release(slot)
    slot.usedAt = this.#clock.monotonic()
    return this.#admit(slot)
  }

  /** Closes a session, if there is one with this id. */
  remove(id: number): void {
    const slot = this.#slots.get(id)
    if (slot === undefined) return
    this.#release(slot)
    slot.session.close()
  }

  #release(slot: Slot): void {
    this.#slots.delete(slot.id)
    this.#partitionCount -= slot.size
  }

  #admit(slot: Slot): number {
    slot.size = slot.session.size
    if (slot.size === 0 || !this.#makeRoomFor(slot)) return NO_SESSION
    this.#slots.set(slot.id, slot)
    this.#partitionCount += slot.size
    return slot.id
  }

  /** Evicts nothing unless that makes enough room. */
  #makeRoomFor(newcomer: Slot): boolean {
    let excessSessions = this.#slots.size + 1 - this.#maxSessions
    let excessPartitions = this.#partitionCount + newcomer.size - MAX_PARTITIONS
    const victims: Slot[] = []
    const candidates = this.#evictableBy(newcomer)
    while (excessSessions > 0 || excessPartitions > 0) {
      const { value: victim } = candidates.next()
      if (victim === undefined) return false
      victims.push(victim)
      excessSessions--
      excessPartitions -= victim.size
    }
    for (const { id } of victims) this.remove(id)
    return true
  }

  /** Kafka's order: the stale, then those of less worth that are a consumer's or no longer new. */
  *#evictableBy(newcomer: Slot): Generator<Slot, undefined> {
    const longAgo = newcomer.usedAt - EVICTION_MS
    const lesser: Slot[] = []
    for (const slot of this.#slots.values()) {
      const isOutranked = newcomer.isPrivileged && !slot.isPrivileged
      if (slot.usedAt < longAgo) yield slot
      else if (isOutranked || (slot.createdAt < longAgo && compareWorth(slot, newcomer) < 0)) {
        lesser.push(slot)
      }
    }
    yield* lesser.sort(compareWorth)
  }
}
