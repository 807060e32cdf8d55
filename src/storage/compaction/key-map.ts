import { getRandomValues } from 'node:crypto'
import type { Pacer } from './pacer.js'
import { sipHash } from './sip-hash.js'

// A slot is 96 bits of a key's hash, then the key's offset. The other 32 bits choose the slot.
const SLOT_WORDS = 4
const SLOT_BYTES = 16
const OFFSET = 3
/** An offset is stored as its distance from the base, plus one: 0 marks an empty slot. */
const MAX_DISTANCE = 2 ** 31 - 2
const MAX_SLOTS = 2 ** 28
/** Linear probing slows sharply in a fuller table. */
const MAX_LOAD = 0.8
const CLEAR_WORDS = 2 ** 18

/** The latest offset of each key in a stretch of a log, in a fixed amount of memory. */
export class KeyMap {
  /** The keys that it holds. */
  size = 0
  readonly #slots: Int32Array
  readonly #slotCount: number
  readonly #capacity: number
  // Not the injected randomness: a client that could guess this could make two keys collide.
  readonly #secret = getRandomValues(new Int32Array(4))
  readonly #hash = new Int32Array(4)
  #baseOffset = 0

  /** Takes the memory that `maxKeys` need, or `maxBytes` if that is less. One key always fits. */
  constructor(maxKeys: number, maxBytes: number) {
    const slots = Math.min(Math.ceil(maxKeys / MAX_LOAD) + 1, maxBytes / SLOT_BYTES, MAX_SLOTS)
    this.#slotCount = Math.max(2, Math.floor(slots))
    this.#capacity = Math.floor(this.#slotCount * MAX_LOAD)
    this.#slots = new Int32Array(this.#slotCount * SLOT_WORDS)
  }

  /** Notes a key's offset, which is above all before it. Returns false if there is no room. */
  put(key: Uint8Array, offset: number): boolean {
    if (this.size === 0) this.#baseOffset = offset
    const distance = offset - this.#baseOffset
    if (distance > MAX_DISTANCE) return false
    const slots = this.#slots
    const start = this.#find(key)
    if (slots[start + OFFSET] === 0) {
      if (this.size === this.#capacity) return false
      this.size++
      for (let word = 0; word < OFFSET; word++) slots[start + word] = this.#hash[word]!
    }
    slots[start + OFFSET] = distance + 1
    return true
  }

  /** Whether `key` was put with an offset above `offset`. */
  hasLater(key: Uint8Array, offset: number): boolean {
    if (this.size === 0) return false
    const stored = this.#slots[this.#find(key) + OFFSET]!
    return stored !== 0 && this.#baseOffset + stored - 1 > offset
  }

  /** Forgets every key. */
  async clear(pacer: Pacer): Promise<void> {
    for (let start = 0; this.size > 0 && start < this.#slots.length; start += CLEAR_WORDS) {
      this.#slots.fill(0, start, start + CLEAR_WORDS)
      if (pacer.isDue()) await pacer.pause()
    }
    this.size = 0
  }

  /** Where the key's slot starts, or the empty one that it would get. */
  #find(key: Uint8Array): number {
    const slots = this.#slots
    const hash = this.#hash
    sipHash(this.#secret, key, hash)
    let start = ((hash[3]! >>> 1) % this.#slotCount) * SLOT_WORDS
    while (
      slots[start + OFFSET] !== 0 &&
      (slots[start] !== hash[0] || slots[start + 1] !== hash[1] || slots[start + 2] !== hash[2])
    ) {
      start += SLOT_WORDS
      if (start === slots.length) start = 0
    }
    return start
  }
}
