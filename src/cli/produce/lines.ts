import { isUtf8 } from 'node:buffer'

const NEWLINE = 0x0a
const RETURN = 0x0d
const SPACE = 0x20
const TAB = 0x09
const BYTE_ORDER_MARK = Buffer.from('\ufeff')
const NOTHING = Buffer.alloc(0)

/** A line cannot become a record, or its record was not stored. */
export class LineError extends Error {
  readonly line: number

  constructor(line: number, cause: unknown) {
    super(`Line ${line}: ${(cause as Error).message}`, { cause })
    this.line = line
  }
}

/**
 * Steps through the lines of UTF-8 text without decoding them, whatever their endings and with or
 * without a byte-order mark. It skips blank lines, but counts them.
 */
export class LineCursor {
  /** The current line is in here, from `start` to before `end`. */
  bytes: Buffer = NOTHING
  start = 0
  end = 0
  /** The current line's number, from 1. */
  number = 0
  /** How much of the input has been taken. */
  bytesRead = 0
  readonly #maxLineBytes: number
  #memory: ArrayBufferLike = NOTHING.buffer
  #memoryOffset = 0
  #position = 0
  #nextNewline = -1
  #nextReturn = -1
  #followsReturn = false
  #isText = true

  constructor(maxLineBytes: number) {
    this.#maxLineBytes = maxLineBytes
  }

  /** Yields whenever there are more whole lines for {@link next}. */
  async *read(input: AsyncIterable<Buffer>): AsyncGenerator<void> {
    let unfinished: Buffer[] = []
    let unfinishedBytes = 0
    for await (const chunk of input) {
      this.bytesRead += chunk.length
      const end = afterLastLineBreak(chunk)
      if (end > 0) {
        // Only the line that spans chunks is copied.
        const split = unfinishedBytes === 0 ? 0 : chunk.indexOf(NEWLINE) + 1 || end
        if (split > 0) yield this.#load(Buffer.concat([...unfinished, chunk.subarray(0, split)]))
        yield this.#load(chunk.subarray(split, end))
        unfinished = []
        unfinishedBytes = 0
      }
      unfinished.push(Buffer.from(chunk.subarray(end)))
      unfinishedBytes += chunk.length - end
      if (unfinishedBytes > this.#maxLineBytes) {
        const cause = new Error(`It is longer than ${this.#maxLineBytes} bytes.`)
        throw new LineError(this.number + 1, cause)
      }
    }
    yield this.#load(Buffer.concat(unfinished))
  }

  /** Moves to the next line that is not blank. Throws rather than pass on what is not UTF-8. */
  next(): boolean {
    const { bytes } = this
    for (let start = this.#position; start < bytes.length; start = this.#position) {
      if (this.#followsReturn && bytes[start] === NEWLINE) {
        this.#followsReturn = false
        this.#position++
        continue
      }
      if (this.#nextNewline < start) this.#nextNewline = this.#find(NEWLINE, start)
      if (this.#nextReturn < start) this.#nextReturn = this.#find(RETURN, start)
      const end = Math.min(this.#nextNewline, this.#nextReturn)
      this.#followsReturn = bytes[end] === RETURN
      this.#position = end + 1
      this.number++
      if (isBlank(bytes, start, end)) continue
      this.start = start
      this.end = end
      if (this.#isText || isUtf8(this.view(start, end))) return true
      throw new Error(
        'It is not UTF-8 text. Save it as UTF-8, or send bytes as base64 with --json.',
      )
    }
    return false
  }

  /** A part of {@link bytes}. It costs half of what `subarray` does. */
  view(start: number, end: number): Uint8Array {
    return new Uint8Array(this.#memory, this.#memoryOffset + start, end - start)
  }

  #load(bytes: Buffer): void {
    const hasMark =
      this.number === 0 && BYTE_ORDER_MARK.equals(bytes.subarray(0, BYTE_ORDER_MARK.length))
    this.bytes = bytes
    this.#memory = bytes.buffer
    this.#memoryOffset = bytes.byteOffset
    this.#position = hasMark ? BYTE_ORDER_MARK.length : 0
    this.#nextNewline = -1
    this.#nextReturn = -1
    this.#isText = isUtf8(bytes)
  }

  #find(byte: number, start: number): number {
    const index = this.bytes.indexOf(byte, start)
    return index < 0 ? this.bytes.length : index
  }
}

function afterLastLineBreak(chunk: Buffer): number {
  const afterNewline = chunk.lastIndexOf(NEWLINE) + 1
  return afterNewline + chunk.subarray(afterNewline).lastIndexOf(RETURN) + 1
}

function isBlank(bytes: Buffer, start: number, end: number): boolean {
  let index = start
  while (index < end && (bytes[index] === SPACE || bytes[index] === TAB)) index++
  return index === end
}
