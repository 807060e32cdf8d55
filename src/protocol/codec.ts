// Turns a table and a version into a pair of functions, so that no version is tested per message.

import { ProtocolError, type Reader } from './reader.js'
import type { Fields, FieldSpec, Primitive } from './schema.js'
import { Writer } from './writer.js'

/** Reads and writes one type. The tables' types vouch for the values, so these are untyped. */
export interface Codec<Value = unknown> {
  read(reader: Reader): Value
  write(writer: Writer, value: Value): void
}

/** One version of a message. Flexible versions (KIP-482) have compact lengths and tagged fields. */
export interface Dialect {
  readonly version: number
  readonly flexible: boolean
  /**
   * Whether an int64 beyond 2^53 is read as the nearest safe integer, and is no error. That suits
   * requests, in which Java's `Long.MAX_VALUE` is a way to say "after everything".
   */
  readonly clampsInt64?: boolean
}

type Struct = Record<string, unknown>

interface Member {
  readonly name: string
  readonly defaultValue: unknown
  readonly codec: Codec
}

const UUID_BYTES = 16
const NULL_LENGTH = -1
/** What a classic length can say. Compact lengths are held to it too. */
const MAX_STRING_BYTES = 2 ** 15 - 1

const fixedWidth: Record<Exclude<Primitive, 'string' | 'bytes' | 'records'>, Codec> = {
  bool: { read: (r) => r.int8() !== 0, write: (w, value: boolean) => w.int8(value ? 1 : 0) },
  int8: { read: (r) => r.int8(), write: (w, value: number) => w.int8(value) },
  int16: { read: (r) => r.int16(), write: (w, value: number) => w.int16(value) },
  int32: { read: (r) => r.int32(), write: (w, value: number) => w.int32(value) },
  int64: { read: (r) => r.int64(), write: (w, value: number) => w.int64(value) },
  bigInt64: { read: (r) => r.bigInt64(), write: (w, value: bigint) => w.bigInt64(value) },
  uuid: {
    read: (r) => r.text(UUID_BYTES, 'base64url'),
    write: (w, value: string) => w.text(value, UUID_BYTES, 'base64url'),
  },
}

const clampedInt64: Codec = { ...fixedWidth.int64, read: (reader) => reader.clampedInt64() }

const compactLength: Codec<number> = {
  read: (reader) => reader.unsignedVarint() - 1,
  write: (writer, length) => writer.unsignedVarint(length + 1),
}

/** The part of a variable-length type that follows its length. */
interface Content<Value> {
  lengthOf(value: Value): number
  read(reader: Reader, length: number): Value
  write(writer: Writer, value: Value, length: number): void
}

const textContent: Content<string> = {
  lengthOf: (value) => Buffer.byteLength(value),
  read(reader, length) {
    if (length <= MAX_STRING_BYTES) return reader.text(length)
    throw new ProtocolError(
      `A string has ${length} bytes, above the ${MAX_STRING_BYTES} that Kafka allows.`,
    )
  },
  write: (writer, value, length) => writer.text(value, length),
}

const bytesContent: Content<Uint8Array | readonly Uint8Array[]> = {
  lengthOf: (value) =>
    ArrayBuffer.isView(value) ? value.length : value.reduce((sum, part) => sum + part.length, 0),
  read: (reader, length) => reader.bytes(length),
  write(writer, value) {
    if (ArrayBuffer.isView(value)) writer.bytes(value)
    else for (const part of value) writer.bytes(part)
  },
}

function arrayContent(item: Codec): Content<readonly unknown[]> {
  return {
    lengthOf: (items) => items.length,
    read(reader, count) {
      reader.admitItems(count)
      const items: unknown[] = []
      for (let index = 0; index < count; index++) items.push(item.read(reader))
      return items
    },
    write(writer, items) {
      for (const each of items) item.write(writer, each)
    },
  }
}

function lengthPrefixed<Value>(
  name: string,
  spec: FieldSpec,
  { version, flexible }: Dialect,
  content: Content<Value>,
): Codec<Value | null> {
  const classicLength = spec.type.kind === 'string' ? fixedWidth.int16 : fixedWidth.int32
  const prefix = flexible ? compactLength : (classicLength as Codec<number>)
  const nullable = version >= spec.nullableFrom
  return {
    read(reader) {
      const length = prefix.read(reader)
      if (length >= 0) return content.read(reader, length)
      if (nullable) return null
      throw new ProtocolError(`The field ${name} is null, which version ${version} forbids.`)
    },
    write(writer, value) {
      if (value === null) {
        if (!nullable) throw new ProtocolError(`${name} cannot be null in version ${version}.`)
        prefix.write(writer, NULL_LENGTH)
        return
      }
      const length = content.lengthOf(value)
      prefix.write(writer, length)
      content.write(writer, value, length)
    },
  }
}

function compileField(name: string, spec: FieldSpec, dialect: Dialect): Codec {
  const { type } = spec
  switch (type.kind) {
    case 'struct':
      return compileStruct(type.fields, dialect)
    case 'array':
      return lengthPrefixed(
        name,
        spec,
        dialect,
        arrayContent(compileField(name, type.item, dialect)),
      )
    case 'string':
      return lengthPrefixed(name, spec, dialect, textContent)
    case 'bytes':
    case 'records':
      return lengthPrefixed(name, spec, dialect, bytesContent)
    case 'int64':
      return dialect.clampsInt64 ? clampedInt64 : fixedWidth.int64
    default:
      return fixedWidth[type.kind]
  }
}

/** The tagged fields that end every structure in a flexible version. Unknown tags are skipped. */
class TaggedFields {
  readonly #members: ReadonlyMap<number, Member>

  constructor(members: [tag: number, member: Member][]) {
    this.#members = new Map(members.sort(([first], [second]) => first - second))
  }

  read(reader: Reader, target: Struct): void {
    const count = reader.unsignedVarint()
    reader.admitItems(count)
    for (let index = 0; index < count; index++) {
      const member = this.#members.get(reader.unsignedVarint())
      const size = reader.unsignedVarint()
      const remainingAfter = reader.remaining - size
      if (member !== undefined) target[member.name] = member.codec.read(reader)
      reader.skip(reader.remaining - remainingAfter)
    }
  }

  write(writer: Writer, source: Struct): void {
    let count = 0
    for (const member of this.#members.values()) if (isSet(member, source)) count++
    writer.unsignedVarint(count)
    if (count === 0) return
    for (const [tag, member] of this.#members) {
      if (!isSet(member, source)) continue
      const content = new Writer()
      member.codec.write(content, source[member.name])
      writer.unsignedVarint(tag)
      writer.unsignedVarint(content.byteLength)
      for (const chunk of content.finish()) writer.bytes(chunk)
    }
  }
}

function isSet({ name, defaultValue }: Member, source: Struct): boolean {
  return source[name] !== undefined && source[name] !== defaultValue
}

/** The codec of a message, or of a structure in one. */
export function compileStruct(fields: Fields, dialect: Dialect): Codec<Struct> {
  const ordered: Member[] = []
  const byTag: [number, Member][] = []
  for (const [name, { spec }] of Object.entries(fields)) {
    if (dialect.version < spec.firstVersion || dialect.version > spec.lastVersion) continue
    const codec = compileField(name, spec, dialect)
    const member = { name, defaultValue: spec.defaultValue, codec }
    if (spec.tag === undefined) ordered.push(member)
    else byTag.push([spec.tag, member])
  }
  const tagged = dialect.flexible ? new TaggedFields(byTag) : undefined
  const defaults = Object.fromEntries(
    Object.entries(fields).map(([name, { spec }]) => [name, spec.defaultValue]),
  )
  return {
    read(reader) {
      const value = { ...defaults }
      for (const { name, codec } of ordered) value[name] = codec.read(reader)
      tagged?.read(reader, value)
      return value
    },
    write(writer, value) {
      for (const { name, defaultValue, codec } of ordered) {
        const given = value[name]
        codec.write(writer, given === undefined ? defaultValue : given)
      }
      tagged?.write(writer, value)
    },
  }
}
