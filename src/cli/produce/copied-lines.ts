import type { Bytes } from '../../index.js'
import type { LineCursor } from './lines.js'

/** The fields of a line that `consume --json` wrote. Its bytes are valid until the next line. */
export interface CopiedRecord {
  readonly partition: number
  readonly timestamp: number
  readonly key: Bytes | null
  readonly value: Bytes | null
  readonly headers: [name: string, value: Bytes | null][] | undefined
}

const TOPIC = Buffer.from('{"topic":')
const PARTITION = Buffer.from(',"partition":')
const OFFSET = Buffer.from(',"offset":')
const TIMESTAMP = Buffer.from(',"timestamp":')
const KEY = Buffer.from(',"key":')
const VALUE = Buffer.from(',"value":')
const HEADERS = Buffer.from(',"headers":[')
const FIRST_NAME = Buffer.from('{"name":')
const NEXT_NAME = Buffer.from('},{"name":')
const AFTER_HEADERS = Buffer.from('}]}')
const AFTER_NO_HEADERS = Buffer.from(']}')
const NULL = Buffer.from('null')

const QUOTE = 0x22
const BACKSLASH = 0x5c
const SPACE = 0x20
const DIGIT_ZERO = 0x30
const MAX_SAFE_DIGITS = 15
const MAX_LINE_BYTES = 1024 * 1024

/** What the letter after a backslash stands for, or 0. */
const UNESCAPED = new Uint8Array(256)
for (const letter of '"\\/bfnrt') {
  UNESCAPED[letter.charCodeAt(0)] = (JSON.parse(`"\\${letter}"`) as string).charCodeAt(0)
}

/**
 * Reads the lines that `consume --json` writes for text, without making strings of them, which is
 * most of the cost of a copy. Any other line, valid or not, is left to `JSON.parse`.
 */
export class CopiedLineReader {
  readonly #scratch = Buffer.allocUnsafeSlow(MAX_LINE_BYTES)
  readonly #scratchMemory = this.#scratch.buffer
  #scratchLength = 0
  #bytes: Buffer = this.#scratch
  #position = 0
  #end = 0
  #isUsual = true

  /** The current line's record, or undefined if it has another shape. */
  read(line: LineCursor): CopiedRecord | undefined {
    this.#bytes = line.bytes
    this.#position = line.start
    this.#end = line.end
    this.#scratchLength = 0
    this.#isUsual = line.end - line.start <= MAX_LINE_BYTES
    if (!this.#expect(TOPIC)) return undefined
    this.#unescape()
    const partition = this.#number(PARTITION)
    this.#number(OFFSET)
    const timestamp = this.#number(TIMESTAMP)
    const key = this.#field(KEY)
    const value = this.#field(VALUE)
    const headers =
      this.#expect(HEADERS) && !this.#skip(AFTER_NO_HEADERS) ? this.#headers() : undefined
    const isWhole = this.#isUsual && this.#position === this.#end
    return isWhole ? { partition, timestamp, key, value, headers } : undefined
  }

  #headers(): CopiedRecord['headers'] {
    const headers: CopiedRecord['headers'] = []
    for (let hasMore = this.#expect(FIRST_NAME); hasMore; hasMore = this.#skip(NEXT_NAME)) {
      const name = this.#scratch.toString('utf8', this.#unescape(), this.#scratchLength)
      headers.push([name, this.#field(VALUE)])
    }
    this.#expect(AFTER_HEADERS)
    return headers
  }

  /** Moves past `literal` if it comes next. None holds a line break, so none matches past the end. */
  #skip(literal: Buffer): boolean {
    const bytes = this.#bytes
    const start = this.#position
    const { length } = literal
    for (let index = 0; index < length; index++) {
      if (bytes[start + index] !== literal[index]) return false
    }
    this.#position = start + length
    return true
  }

  #expect(literal: Buffer): boolean {
    return (this.#isUsual &&= this.#skip(literal))
  }

  #number(label: Buffer): number {
    if (!this.#expect(label)) return 0
    const bytes = this.#bytes
    const start = this.#position
    let position = start
    let number = 0
    for (; position < this.#end; position++) {
      const digit = bytes[position]! - DIGIT_ZERO
      if (digit < 0 || digit > 9) break
      number = number * 10 + digit
    }
    const digits = position - start
    this.#isUsual =
      digits === 1 || (digits > 1 && digits <= MAX_SAFE_DIGITS && bytes[start] !== DIGIT_ZERO)
    this.#position = position
    return number
  }

  #field(label: Buffer): Uint8Array | null {
    if (!this.#expect(label) || this.#skip(NULL)) return null
    const start = this.#unescape()
    return new Uint8Array(this.#scratchMemory, start, this.#scratchLength - start)
  }

  /** Adds the bytes of the string that comes next to the scratch buffer, and returns where they start. */
  #unescape(): number {
    const bytes = this.#bytes
    const scratch = this.#scratch
    const start = this.#scratchLength
    const end = bytes[this.#position] === QUOTE ? this.#end : 0
    let length = start
    for (let position = this.#position + 1; position < end; position++) {
      let byte = bytes[position]!
      if (byte === QUOTE) {
        this.#position = position + 1
        this.#scratchLength = length
        return start
      }
      if (byte === BACKSLASH) {
        byte = UNESCAPED[bytes[++position] ?? 0]!
        if (byte === 0) break
      } else if (byte < SPACE) {
        break
      }
      scratch[length++] = byte
    }
    this.#isUsual = false
    return start
  }
}
