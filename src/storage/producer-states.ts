import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { addToSequence, type RecordBatch } from '../records/batch.js'
import type { Clock } from '../runtime/clock.js'

/** Clients keep at most this many batches in flight, because Kafka remembers this many. */
const REMEMBERED_BATCHES = 5
/** No batch has this for a sequence number or an offset. */
const NONE = -1

type StoredBatch = readonly [
  baseSequence: number,
  lastSequence: number,
  baseOffset: number,
  appendTimeMs?: number,
]

/** What a log knows of one idempotent producer. A new batch replaces it rather than changes it. */
export interface ProducerState {
  readonly id: bigint
  readonly epoch: number
  /** The oldest comes first. */
  readonly batches: readonly StoredBatch[]
  /** By the broker's clock: record timestamps are the client's to choose. */
  readonly lastWriteMs: number
}

/** The durable producer states of a log, as JSON can hold them. */
export interface ProducerSnapshot {
  readonly states: readonly (Omit<ProducerState, 'id'> & { readonly id: string })[]
  readonly highestExpiredId: string
}

/** The state that remembers no batch, and in which `batch` is the next. */
function stateBefore(batch: RecordBatch, lastWriteMs: number): ProducerState {
  const start: StoredBatch = [NONE, addToSequence(batch.baseSequence, -1), NONE]
  return { id: batch.producerId, epoch: batch.producerEpoch, batches: [start], lastWriteMs }
}

/**
 * Recognises the repeated and the out-of-order batches of idempotent producers. What is only
 * appended is kept apart from what is durable, so that a failed write can be forgotten and a
 * checkpoint never vouches for a batch that a crash could remove.
 */
export class ProducerStates {
  readonly #clock: Clock
  readonly #expirationMs: number
  /** The one that has been silent longest comes first. */
  readonly #durable = new Map<bigint, ProducerState>()
  readonly #appended = new Map<bigint, ProducerState>()
  #highestExpiredId: bigint
  /** No durable state was last written before this. */
  #oldestWriteMs = -Infinity

  constructor(clock: Clock, expirationMs: number, snapshot?: ProducerSnapshot) {
    this.#clock = clock
    this.#expirationMs = expirationMs
    this.#highestExpiredId = BigInt(snapshot?.highestExpiredId ?? -1)
    for (const state of snapshot?.states ?? []) {
      this.#durable.set(BigInt(state.id), { ...state, id: BigInt(state.id) })
    }
  }

  /**
   * Returns the offset at which `batch` was appended before, or undefined if it is its
   * producer's next. Throws if it is neither. A repeat gets the append time of the original.
   */
  check(batch: RecordBatch): number | undefined {
    const { producerId: id, producerEpoch: epoch, baseSequence, lastSequence } = batch
    if (id < 0n) return undefined
    this.#expire()
    const state = this.#latest(id)
    if (state === undefined) {
      // Like Kafka, let an expired producer carry on. Any other has lost its first batch, and
      // accepting this one would store its records out of order.
      if (baseSequence === 0 || id <= this.#highestExpiredId) return undefined
      throw new KafkaError(
        ErrorCode.UNKNOWN_PRODUCER_ID,
        `Producer ${id} is new to this partition, but sent sequence ${baseSequence} rather than 0.`,
      )
    }
    if (epoch < state.epoch) {
      throw new KafkaError(
        ErrorCode.INVALID_PRODUCER_EPOCH,
        `Producer ${id} sent epoch ${epoch}, but has already used ${state.epoch}.`,
      )
    }
    const batches = epoch === state.epoch ? state.batches : []
    for (const [first, last, offset, appendTimeMs] of batches) {
      if (first !== baseSequence || last !== lastSequence) continue
      if (appendTimeMs !== undefined) batch.stampAppendTime(appendTimeMs)
      return offset
    }
    const expected = addToSequence(batches.at(-1)?.[1] ?? -1, 1)
    if (baseSequence === expected) return undefined
    throw new KafkaError(
      ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
      `Producer ${id} sent sequence ${baseSequence} in epoch ${epoch}, but ${expected} is next.`,
    )
  }

  /** Takes in a batch that has its offset. Pass the result to `markDurable` once it is written. */
  append(batch: RecordBatch): ProducerState | undefined {
    const { producerId: id, producerEpoch: epoch, baseSequence } = batch
    if (id < 0n) return undefined
    const previous = this.#latest(id) ?? this.#admit(batch)
    const batches = previous.epoch === epoch ? previous.batches.slice(1 - REMEMBERED_BATCHES) : []
    const stored = [baseSequence, batch.lastSequence, batch.baseOffset] as const
    batches.push(batch.hasLogAppendTime ? [...stored, batch.maxTimestamp] : stored)
    const state = { id, epoch, batches, lastWriteMs: this.#clock.now() }
    this.#appended.set(id, state)
    return state
  }

  markDurable(state: ProducerState | undefined): void {
    if (state === undefined) return
    this.#durable.delete(state.id)
    this.#durable.set(state.id, state)
    if (this.#appended.get(state.id) === state) this.#appended.delete(state.id)
  }

  /** Whether `batch` is among the durable ones that a producer may still send again. */
  remembers({ producerId, baseOffset }: RecordBatch): boolean {
    this.#expire()
    const batches = this.#durable.get(producerId)?.batches ?? []
    return batches.some(([, , offset]) => offset === baseOffset)
  }

  /** The highest id of a producer that has written here, or -1. */
  get highestId(): bigint {
    let highest = this.#highestExpiredId
    for (const id of this.#durable.keys()) if (id > highest) highest = id
    return highest
  }

  /** Lets the producers up to `id` carry on from any sequence, as if they had expired here. */
  inheritExpired(id: bigint): void {
    if (id > this.#highestExpiredId) this.#highestExpiredId = id
  }

  /** Forgets every batch that is not durable. */
  discardAppended(): void {
    this.#appended.clear()
  }

  /**
   * The durable states without the batches from `offset` on. `scan` must show those, in order, until
   * it is told to stop: a producer with nothing left to remember goes on at the first that it loses.
   */
  async before(
    offset: number,
    scan: (visit: (batch: RecordBatch) => boolean) => Promise<void>,
  ): Promise<ProducerStates> {
    const rewound = new ProducerStates(this.#clock, this.#expirationMs, this.snapshot())
    const states = rewound.#durable
    const sought = new Set<bigint>()
    for (const state of states.values()) {
      const batches = state.batches.filter(([, , baseOffset]) => baseOffset < offset)
      states.set(state.id, { ...state, batches })
      if (batches.length === 0) sought.add(state.id)
    }
    if (sought.size === 0) return rewound
    await scan((batch) => {
      const id = batch.producerId
      if (sought.delete(id)) states.set(id, stateBefore(batch, states.get(id)!.lastWriteMs))
      return sought.size > 0
    })
    for (const id of sought) states.delete(id)
    return rewound
  }

  snapshot(): ProducerSnapshot {
    this.#expire()
    return {
      states: Array.from(this.#durable.values(), (state) => ({ ...state, id: String(state.id) })),
      highestExpiredId: String(this.#highestExpiredId),
    }
  }

  #latest(id: bigint): ProducerState | undefined {
    return this.#appended.get(id) ?? this.#durable.get(id)
  }

  /** Fixes where a producer starts, so that nothing can overtake a first batch that is discarded. */
  #admit(batch: RecordBatch): ProducerState {
    const state = stateBefore(batch, this.#clock.now())
    this.#durable.set(state.id, state)
    return state
  }

  #expire(): void {
    const cutoffMs = this.#clock.now() - this.#expirationMs
    if (this.#oldestWriteMs > cutoffMs) return
    for (const { id, lastWriteMs } of this.#durable.values()) {
      this.#oldestWriteMs = lastWriteMs
      if (lastWriteMs > cutoffMs) return
      this.#durable.delete(id)
      if (id > this.#highestExpiredId) this.#highestExpiredId = id
    }
  }
}
