import { isUtf8 } from 'node:buffer'
import type { OutputBuffer, RecordFormat } from './output-buffer.js'

/** What comes before a field of bytes: as text, as base64, and in its place if it is null. */
interface Labels {
  readonly text: Buffer
  readonly base64: Buffer
  readonly null: Buffer
}

const labelsOf = (name: string): Labels => ({
  text: Buffer.from(`,"${name}":"`),
  base64: Buffer.from(`,"${name}Base64":"`),
  null: Buffer.from(`,"${name}":null`),
})

const KEY = labelsOf('key')
const VALUE = labelsOf('value')
const TIMESTAMP = Buffer.from(',"timestamp":')
const NO_HEADERS = Buffer.from(',"headers":[]}\n')
const QUOTE = 0x22
const BACKSLASH = 0x5c
const FIRST_NON_ASCII = 0x80
const LONGEST_ESCAPE = 6

/** How each ASCII byte is written inside a JSON string. */
const ESCAPES = Array.from({ length: FIRST_NON_ASCII }, (_, byte) =>
  Buffer.from(JSON.stringify(String.fromCharCode(byte)).slice(1, -1)),
)
const IS_PLAIN = Uint8Array.from({ length: 256 }, (_, byte) => Number(ESCAPES[byte]?.length === 1))

/** Prints each record as one JSON object, from which `produce --json` makes the same record. */
export function jsonFormat(topic: string): RecordFormat {
  const openings: Buffer[] = []
  return (record, output) => {
    const { partition, headers } = record
    output.bytes(
      (openings[partition] ??= Buffer.from(
        `{"topic":${JSON.stringify(topic)},"partition":${partition},"offset":`,
      )),
    )
    output.number(record.offset)
    output.bytes(TIMESTAMP)
    output.number(record.timestamp)
    writeField(KEY, record.key, output)
    writeField(VALUE, record.value, output)
    if (headers.length === 0) return output.bytes(NO_HEADERS)
    headers.forEach(([name, value], index) => {
      output.text(`${index === 0 ? ',"headers":[' : '},'}{"name":${JSON.stringify(name)}`)
      writeField(VALUE, value, output)
    })
    output.text('}]}\n')
  }
}

function writeField(labels: Labels, bytes: Buffer | null, output: OutputBuffer): void {
  if (bytes === null) return output.bytes(labels.null)
  const start = output.length
  output.bytes(labels.text)
  if (!writeEscaped(bytes, output)) {
    output.length = start
    output.bytes(labels.base64)
    output.text(bytes.toString('base64'))
  }
  output.byte(QUOTE)
}

/** Writes the inside of a JSON string without decoding it, or returns false if it is not UTF-8. */
function writeEscaped(bytes: Buffer, output: OutputBuffer): boolean {
  const { length } = bytes
  const buffer = output.reserve(length * LONGEST_ESCAPE)
  let position = output.length
  let isKnownText = false
  for (let index = 0; index < length; index++) {
    const byte = bytes[index]!
    if (IS_PLAIN[byte] === 1) {
      buffer[position++] = byte
    } else if (byte === QUOTE) {
      buffer[position++] = BACKSLASH
      buffer[position++] = QUOTE
    } else if (byte >= FIRST_NON_ASCII) {
      if (!(isKnownText ||= isUtf8(bytes))) return false
      buffer[position++] = byte
    } else {
      const escape = ESCAPES[byte]!
      for (let each = 0; each < escape.length; each++) buffer[position++] = escape[each]!
    }
  }
  output.length = position
  return true
}
