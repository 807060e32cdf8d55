import type { ProducerRecord } from '../../index.js'
import type { LineCursor } from './lines.js'

/** Makes a record of the current line, or throws what is wrong with it. */
export type LineParser = (line: LineCursor) => ProducerRecord

/** How to read lines of plain text. */
export interface TextFlags {
  readonly keySeparator?: string
  readonly null?: string
  readonly partition?: number
  readonly header?: readonly (readonly [string, string])[]
}

/** Reads each line as a value, or as a key and a value. */
export function textParser(topic: string, flags: TextFlags): LineParser {
  const { partition, header: headers, keySeparator } = flags
  const marker = flags.null === undefined ? undefined : Buffer.from(flags.null)
  const field = (line: LineCursor, start: number, end: number): Uint8Array | null => {
    const bytes = line.view(start, end)
    return marker !== undefined && marker.length === end - start && marker.equals(bytes)
      ? null
      : bytes
  }
  if (keySeparator === undefined) {
    return (line) => ({
      topic,
      partition,
      headers,
      key: null,
      value: field(line, line.start, line.end),
    })
  }
  const separator = Buffer.from(keySeparator)
  const needle = separator.length === 1 ? separator[0]! : separator
  return (line) => {
    const keyEnd = line.bytes.indexOf(needle, line.start)
    const valueStart = keyEnd + separator.length
    if (keyEnd < 0 || valueStart > line.end) {
      throw new Error(`There is no key separator ${JSON.stringify(keySeparator)}.`)
    }
    const key = field(line, line.start, keyEnd)
    return { topic, partition, headers, key, value: field(line, valueStart, line.end) }
  }
}
