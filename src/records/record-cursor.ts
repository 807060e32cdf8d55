import { MIB } from '../runtime/byte-size.js'
import type { RecordBatch } from './batch.js'
import { decompressPayload } from './compression/index.js'
import { invalidRecord } from './errors.js'

/** A record's header. A name may occur several times in one record. */
export type Header = readonly [name: string, value: Buffer | null]

/** The default cap on one batch after decompression. */
export const MAX_DECOMPRESSED_BYTES = 128 * MIB

const NO_HEADERS: readonly Header[] = Object.freeze([])
const NULL_LENGTH = -1

type ViewConstructor = new (memory: ArrayBufferLike, start: number, length: number) => Buffer

// Node's own Buffer subclass makes a view in 22 ns; `subarray` and `Buffer.from` take over 50 ns.
const BufferView = Reflect.get(Buffer, Symbol.species) as ViewConstructor

/**
 * Steps through the records of a batch without allocating, and checks their structure as it goes.
 * Keys, values and headers are views of the batch, made only when asked for.
 */
export class RecordCursor {
  /** The current record's offset. */
  offset = -1
  /** The current record's timestamp. */
  timestamp = -1

  readonly #bytes: Buffer
  // The accessors of a typed array are slow enough to show in a profile.
  readonly #memory: ArrayBufferLike
  readonly #memoryOffset: number
  readonly #baseOffset: number
  readonly #baseTimestamp: number
  readonly #hasLogAppendTime: boolean
  #recordsLeft: number
  #position = 0
  #recordEnd = 0
  #timestampEnd = 0
  #keyStart = 0
  #keyLength = NULL_LENGTH
  #valueStart = 0
  #valueLength = NULL_LENGTH
  #headersStart = 0
  #headerCount = 0

  /** @param records The batch's records if they are decompressed already, or else a cap on that. */
  constructor(batch: RecordBatch, records: Buffer | number = MAX_DECOMPRESSED_BYTES) {
    this.#bytes =
      typeof records === 'number'
        ? decompressPayload(batch.compressionId, batch.payload, records)
        : records
    this.#memory = this.#bytes.buffer
    this.#memoryOffset = this.#bytes.byteOffset
    this.#baseOffset = batch.baseOffset
    this.#hasLogAppendTime = batch.hasLogAppendTime
    this.#baseTimestamp = this.#hasLogAppendTime ? batch.maxTimestamp : batch.baseTimestamp
    this.#recordsLeft = batch.recordCount
  }

  /** Moves to the next record, or returns false after the last. */
  next(): boolean {
    this.#position = this.#recordEnd
    if (this.#recordsLeft === 0) {
      if (this.#position === this.#bytes.length) return false
      throw invalidRecord('A batch holds more records than it declares.')
    }
    this.#recordsLeft--
    const bodySize = this.#varint()
    this.#recordEnd = this.#position + bodySize
    if (bodySize < 0 || this.#recordEnd > this.#bytes.length) {
      throw invalidRecord('A record runs past the end of its batch.')
    }
    this.#position++ // A record's attributes are unused.
    const timestampDelta = this.#varint()
    this.timestamp = this.#baseTimestamp + (this.#hasLogAppendTime ? 0 : timestampDelta)
    this.#timestampEnd = this.#position
    this.offset = this.#baseOffset + this.#varint()
    this.#keyLength = this.#fieldLength()
    this.#keyStart = this.#skip(this.#keyLength)
    this.#valueLength = this.#fieldLength()
    this.#valueStart = this.#skip(this.#valueLength)
    this.#headersStart = this.#position
    this.#headerCount = this.#varint()
    if (this.#headerCount !== 0 || this.#position !== this.#recordEnd) this.#checkHeaders()
    return true
  }

  /** The size of the batch's records, after decompression. */
  get byteLength(): number {
    return this.#bytes.length
  }

  get hasKey(): boolean {
    return this.#keyLength !== NULL_LENGTH
  }

  /** False for a tombstone. */
  get hasValue(): boolean {
    return this.#valueLength !== NULL_LENGTH
  }

  key(): Buffer | null {
    return this.#view(this.#keyStart, this.#keyLength)
  }

  value(): Buffer | null {
    return this.#view(this.#valueStart, this.#valueLength)
  }

  headers(): readonly Header[] {
    return this.#headerCount === 0 ? NO_HEADERS : this.#readHeaders()
  }

  /** The headers as they are stored, to be written to another batch. */
  encodedHeaders(): Buffer | null {
    if (this.#headerCount === 0) return null
    return this.#bytes.subarray(this.#headersStart, this.#recordEnd)
  }

  /** The record's offset delta, key, value and headers, as they are stored. */
  afterTimestamp(): Buffer {
    return this.#view(this.#timestampEnd, this.#recordEnd - this.#timestampEnd)!
  }

  #readHeaders(): Header[] {
    const headers: Header[] = []
    this.#position = this.#headersStart
    for (let left = this.#varint(); left > 0; left--) {
      const nameStart = this.#skip(this.#fieldLength())
      const name = this.#bytes.toString('utf8', nameStart, this.#position)
      const valueLength = this.#fieldLength()
      headers.push([name, this.#view(this.#skip(valueLength), valueLength)])
    }
    return headers
  }

  #checkHeaders(): void {
    if (this.#headerCount < 0) throw invalidRecord('A record has a negative number of headers.')
    for (let left = this.#headerCount; left > 0; left--) {
      const nameLength = this.#fieldLength()
      if (nameLength === NULL_LENGTH) throw invalidRecord('A header has a null name.')
      this.#skip(nameLength)
      this.#skip(this.#fieldLength())
    }
    if (this.#position !== this.#recordEnd) {
      throw invalidRecord("A record's fields do not add up to its length.")
    }
  }

  #view(start: number, length: number): Buffer | null {
    if (length === NULL_LENGTH) return null
    return new BufferView(this.#memory, this.#memoryOffset + start, length)
  }

  #fieldLength(): number {
    const length = this.#varint()
    if (length < NULL_LENGTH || this.#position + length > this.#recordEnd) {
      throw invalidRecord('A field runs past the end of its record.')
    }
    return length
  }

  /** Moves past a field and returns where it starts. */
  #skip(length: number): number {
    const start = this.#position
    if (length > 0) this.#position = start + length
    return start
  }

  #varint(): number {
    // Past the end, a byte reads as undefined and fails both tests.
    const first = this.#bytes[this.#position]!
    if (first < 0x80) {
      this.#position += 1
      return (first >>> 1) ^ -(first & 1)
    }
    const second = this.#bytes[this.#position + 1]!
    if (second < 0x80) {
      this.#position += 2
      return (((first & 0x7f) >>> 1) | (second << 6)) ^ -(first & 1)
    }
    return this.#longVarint()
  }

  #longVarint(): number {
    const first = this.#bytes[this.#position++] ?? 0
    let magnitude = (first & 0x7f) >>> 1
    for (let weight = 64; weight <= 2 ** 62; weight *= 128) {
      const byte = this.#bytes[this.#position++]
      if (byte === undefined) throw invalidRecord('A batch ends in the middle of a record.')
      magnitude += (byte & 0x7f) * weight
      if (byte < 0x80) return first & 1 ? -magnitude - 1 : magnitude
    }
    throw invalidRecord('A variable-length integer is longer than 10 bytes.')
  }
}
