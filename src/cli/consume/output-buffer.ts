import type { ConsumerRecord } from '../../index.js'

/** Writes one record and its newline. */
export type RecordFormat = (record: ConsumerRecord, output: OutputBuffer) => void

const INITIAL_BYTES = 256 * 1024
const DIGIT_ZERO = 0x30
const BILLION = 1e9
const BILLION_DIGITS = 9

// Looking `set` up on a Buffer for each copy shows in a profile.
// eslint-disable-next-line @typescript-eslint/unbound-method
const copyInto = Uint8Array.prototype.set

/** Gathers output in one buffer that grows and is used again. */
export class OutputBuffer {
  buffer = Buffer.allocUnsafe(INITIAL_BYTES)
  length = 0

  /** Makes room for `count` more bytes, and returns the buffer that has it. */
  reserve(count: number): Buffer {
    const needed = this.length + count
    if (needed > this.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(needed, this.buffer.length * 2))
      this.buffer.copy(larger, 0, 0, this.length)
      this.buffer = larger
    }
    return this.buffer
  }

  byte(byte: number): void {
    this.reserve(1)[this.length++] = byte
  }

  bytes(bytes: Uint8Array): void {
    const { length } = bytes
    copyInto.call(this.reserve(length), bytes, this.length)
    this.length += length
  }

  text(text: string): void {
    this.length += this.reserve(text.length * 3).write(text, this.length)
  }

  /** Writes a whole number in decimal, without making a string of it. */
  number(value: number): void {
    if (value < 0) return this.text(`${value}`)
    // In two parts, because dividing 32-bit integers is several times faster.
    const high = Math.floor(value / BILLION)
    if (high > 0) this.#digits(high, 1)
    this.#digits(value - high * BILLION, high > 0 ? BILLION_DIGITS : 1)
  }

  /** What has been written. It is valid until the next write. */
  take(): Buffer {
    const bytes = this.buffer.subarray(0, this.length)
    this.length = 0
    return bytes
  }

  #digits(value: number, minDigits: number): void {
    let digits = 1
    for (let limit = 10; limit <= value; limit *= 10) digits++
    digits = Math.max(digits, minDigits)
    const buffer = this.reserve(digits)
    let position = (this.length += digits)
    for (let rest = value | 0; digits > 0; digits--) {
      const tens = (rest / 10) | 0
      buffer[--position] = DIGIT_ZERO + rest - tens * 10
      rest = tens
    }
  }
}
