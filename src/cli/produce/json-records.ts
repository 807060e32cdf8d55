/// <reference lib="es2024.string" />

import { closest, distance } from 'fastest-levenshtein'
import type { Bytes, ProducerRecord } from '../../index.js'
import { isoTime } from '../arguments.js'
import { CopiedLineReader } from './copied-lines.js'
import { itemsOf, membersOf } from './json-source.js'
import type { LineParser } from './text-records.js'

/** How to read JSON Lines. */
export interface JsonFlags {
  readonly partition?: number
  readonly repartition?: boolean
  readonly header?: readonly Header[]
}

type Header = readonly [name: string, value: Bytes | null]
type Fields = Readonly<Record<string, unknown>>

/** `topic` and `offset` say where a copied record came from, and are not used. */
const RECORD_FIELDS = new Set([
  'key',
  'keyBase64',
  'value',
  'valueBase64',
  'headers',
  'timestamp',
  'partition',
  'topic',
  'offset',
])
const HEADER_FIELDS = new Set(['name', 'value', 'valueBase64'])
const MAX_TYPO_DISTANCE = 2
const NO_TIMESTAMP = -1

/** Reads each line as an object with the fields that `consume --json` prints. */
export function jsonParser(topic: string, flags: JsonFlags): LineParser {
  const copies = new CopiedLineReader()
  return (line) => {
    const { partition, timestamp, key, value, headers } =
      copies.read(line) ?? recordOf(line.bytes.toString('utf8', line.start, line.end))
    return {
      topic,
      partition: flags.partition ?? (flags.repartition ? undefined : partition),
      timestamp,
      key,
      value,
      headers: flags.header === undefined ? headers : [...(headers ?? []), ...flags.header],
    }
  }
}

/** The record that any line of JSON stands for. */
export function recordOf(
  source: string,
): Omit<ProducerRecord, 'topic' | 'headers'> & { readonly headers?: Header[] } {
  const fields = checkFields(parse(source), RECORD_FIELDS, 'record')
  const value = bytesOf(fields.value, fields.valueBase64, 'value', source)
  // A forgotten value must not become a tombstone, which deletes data.
  if (value === undefined) throw new Error('It has no "value". For a tombstone, write null.')
  return {
    partition: partitionOf(fields.partition),
    timestamp: timestampOf(fields.timestamp),
    key: bytesOf(fields.key, fields.keyBase64, 'key', source),
    value,
    headers: headersOf(fields.headers, source),
  }
}

function parse(source: string): unknown {
  try {
    return JSON.parse(source)
  } catch (cause) {
    const message = `It is not JSON (${(cause as Error).message}). Write one object on each line.`
    throw new Error(message, { cause })
  }
}

function checkFields(parsed: unknown, known: ReadonlySet<string>, owner: string): Fields {
  if (typeof parsed !== 'object' || parsed === null || Array.isArray(parsed)) {
    const example = owner === 'record' ? '{"key":"a","value":"b"}' : '{"name":"a","value":"b"}'
    throw new Error(`A ${owner} is an object, such as ${example}.`)
  }
  for (const name in parsed) {
    if (known.has(name)) continue
    const nearest = closest(name.toLowerCase(), [...known])
    const isTypo = distance(name.toLowerCase(), nearest.toLowerCase()) <= MAX_TYPO_DISTANCE
    const advice = isTypo
      ? `Did you mean "${nearest}"?`
      : `It has ${[...known].join(', ')}. To send each line as it is, leave out --json.`
    throw new Error(`A ${owner} has no field ${JSON.stringify(name)}. ${advice}`)
  }
  return parsed as Fields
}

/** A field that is given as `name`, as `nameBase64`, or not at all. */
function bytesOf(
  plain: unknown,
  base64: unknown,
  name: string,
  ownerSource: string,
): Bytes | null | undefined {
  if (base64 === undefined) {
    if (plain === undefined || plain === null) return plain
    return typeof plain === 'string' ? wellFormed(plain) : sourceOf(name, ownerSource)
  }
  if (plain !== undefined) throw new Error(`It has both "${name}" and "${name}Base64".`)
  const bytes = typeof base64 === 'string' ? Buffer.from(base64, 'base64') : undefined
  // Node's decoder skips what it does not understand.
  if (bytes?.toString('base64') !== base64) throw new Error(`Its "${name}Base64" is not base64.`)
  return bytes
}

function sourceOf(wanted: string, ownerSource: string): string {
  return membersOf(ownerSource).findLast(([name]) => name === wanted)![1]
}

function wellFormed(text: string): string {
  if (text.isWellFormed()) return text
  throw new Error('A string has half of a surrogate pair, which UTF-8 cannot hold.')
}

function headersOf(headers: unknown, recordSource: string): Header[] | undefined {
  if (headers === undefined || headers === null) return undefined
  if (typeof headers !== 'object') throw new Error('Its "headers" are not an object or an array.')
  if (!Array.isArray(headers)) return headersOfObject(sourceOf('headers', recordSource))
  let sources: string[] | undefined
  return headers.map((header, index): Header => {
    const { name, value, valueBase64 } = checkFields(header, HEADER_FIELDS, 'header')
    // Finding a header's source is slow, and text and bytes do not need it.
    const needsSource = value !== undefined && value !== null && typeof value !== 'string'
    const source = needsSource
      ? (sources ??= itemsOf(sourceOf('headers', recordSource)))[index]!
      : ''
    const bytes = bytesOf(value, valueBase64, 'value', source)
    if (typeof name === 'string' && bytes !== undefined) return [wellFormed(name), bytes]
    throw new Error('A header needs a "name" that is a string, and a "value".')
  })
}

/** An array repeats its name, as in the producer's own API. */
function headersOfObject(source: string): Header[] {
  return membersOf(source).flatMap(([name, values]) =>
    (values.startsWith('[') ? itemsOf(values) : [values]).map((value): Header => {
      const parsed: unknown = JSON.parse(value)
      const text = typeof parsed === 'string' ? wellFormed(parsed) : value
      return [wellFormed(name), parsed === null ? null : text]
    }),
  )
}

function isWholeNumber(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0
}

function partitionOf(partition: unknown): number | undefined {
  if (partition === undefined || partition === null) return undefined
  if (isWholeNumber(partition)) return partition
  throw new Error('Its "partition" is not a whole number.')
}

function timestampOf(timestamp: unknown): number | undefined {
  if (timestamp === undefined || timestamp === null || timestamp === NO_TIMESTAMP) return undefined
  const ms = typeof timestamp === 'string' ? isoTime(timestamp) : timestamp
  if (isWholeNumber(ms)) return ms
  throw new Error('Its "timestamp" is neither whole milliseconds nor like "2026-03-01T12:00:00Z".')
}
