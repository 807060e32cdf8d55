import { OdradekError } from '../runtime/errors.js'

/** Bytes that do not follow the Kafka protocol. */
export class ProtocolError extends OdradekError {
  override name = 'ProtocolError'

  constructor(message: string) {
    super('MALFORMED_MESSAGE', message)
  }
}

const TWO_TO_THE_32 = 2 ** 32

/** Reads a big-endian 64-bit integer without a bigint. Past 2^53 the result is rounded. */
export function readInt64(buffer: Buffer, position: number): number {
  return buffer.readInt32BE(position) * TWO_TO_THE_32 + buffer.readUInt32BE(position + 4)
}

/** Reads the protocol's primitive types from a frame, checking every length against what remains. */
export class Reader {
  readonly #buffer: Buffer
  #position = 0
  #itemsLeft: number

  /**
   * @param maxItems Caps the items of all arrays together. An item of one byte on the wire takes
   *   dozens in memory, so the frame's size alone is a poor bound.
   */
  constructor(buffer: Buffer, maxItems = Infinity) {
    this.#buffer = buffer
    this.#itemsLeft = maxItems
  }

  get remaining(): number {
    return this.#buffer.length - this.#position
  }

  int8(): number {
    return this.#buffer.readInt8(this.skip(1))
  }

  int16(): number {
    return this.#buffer.readInt16BE(this.skip(2))
  }

  int32(): number {
    return this.#buffer.readInt32BE(this.skip(4))
  }

  int64(): number {
    const value = readInt64(this.#buffer, this.skip(8))
    if (!Number.isSafeInteger(value)) {
      throw new ProtocolError(`An offset or timestamp of about ${value} is beyond 2^53.`)
    }
    return value
  }

  /** Like `int64`, but a value beyond 2^53 becomes the nearest safe integer. */
  clampedInt64(): number {
    const value = readInt64(this.#buffer, this.skip(8))
    return Math.min(Math.max(value, Number.MIN_SAFE_INTEGER), Number.MAX_SAFE_INTEGER)
  }

  bigInt64(): bigint {
    return this.#buffer.readBigInt64BE(this.skip(8))
  }

  unsignedVarint(): number {
    let value = 0
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.int8()
      value |= (byte & 0x7f) << shift
      if (byte >= 0) return value >>> 0
    }
    throw new ProtocolError('A variable-length integer is longer than 5 bytes.')
  }

  text(byteLength: number, encoding: BufferEncoding = 'utf8'): string {
    const start = this.skip(byteLength)
    return this.#buffer.toString(encoding, start, start + byteLength)
  }

  /** A view of the next bytes. It keeps the whole frame alive. */
  bytes(byteLength: number): Buffer {
    const start = this.skip(byteLength)
    return this.#buffer.subarray(start, start + byteLength)
  }

  /** Refuses an array of `count` items that cannot be real, before anything is allocated for it. */
  admitItems(count: number): void {
    if (count > this.remaining) {
      throw new ProtocolError(`An array declares ${count} items in ${this.remaining} bytes.`)
    }
    this.#itemsLeft -= count
    if (this.#itemsLeft < 0) throw new ProtocolError('The message has too many array items.')
  }

  /** Moves past `byteLength` bytes and returns where they start. */
  skip(byteLength: number): number {
    if (byteLength < 0 || byteLength > this.remaining) {
      throw new ProtocolError(`A field needs ${byteLength} bytes, but ${this.remaining} remain.`)
    }
    const start = this.#position
    this.#position += byteLength
    return start
  }
}
