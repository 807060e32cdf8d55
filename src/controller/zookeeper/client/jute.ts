// Jute, ZooKeeper's encoding: big-endian numbers, and a 32-bit length before all that varies in size.

import type { Codec } from '../../../protocol/codec.js'
import { ProtocolError } from '../../../protocol/reader.js'
import { Writer } from '../../../protocol/writer.js'

const NULL_LENGTH = -1

/** What a codec reads and writes. */
export type ValueOf<Type> = Type extends Codec<infer Value> ? Value : never

/** One byte. */
export const bool: Codec<boolean> = {
  read: (reader) => reader.int8() !== 0,
  write: (writer, value) => writer.int8(value ? 1 : 0),
}

/** Jute's `int`. */
export const int32: Codec<number> = {
  read: (reader) => reader.int32(),
  write: (writer, value) => writer.int32(value),
}

/** A time or a zxid. A zxid stays below 2^53 for two million elections of ZooKeeper's leader. */
export const int64: Codec<number> = {
  read: (reader) => reader.int64(),
  write: (writer, value) => writer.int64(value),
}

/** A session id, which uses all of its bits. */
export const bigInt64: Codec<bigint> = {
  read: (reader) => reader.bigInt64(),
  write: (writer, value) => writer.bigInt64(value),
}

/** Bytes. Null is read as none. */
export const buffer: Codec<Buffer> = {
  read(reader) {
    const length = reader.int32()
    return reader.bytes(length === NULL_LENGTH ? 0 : length)
  },
  write(writer, value) {
    writer.int32(value.length)
    writer.bytes(value)
  },
}

/** Text in UTF-8. */
export const string: Codec<string> = {
  read: (reader) => buffer.read(reader).toString(),
  write: (writer, value) => buffer.write(writer, Buffer.from(value)),
}

/** A list. Null is read as an empty one. */
export function vector<Item>(item: Codec<Item>): Codec<readonly Item[]> {
  return {
    read(reader) {
      const count = reader.int32()
      if (count === NULL_LENGTH) return []
      if (count < 0) throw new ProtocolError(`An array declares ${count} items.`)
      reader.admitItems(count)
      return Array.from({ length: count }, () => item.read(reader))
    },
    write(writer, items) {
      writer.int32(items.length)
      for (const each of items) item.write(writer, each)
    },
  }
}

/** A structure, with its fields in wire order. */
export function record<Value extends object>(fields: {
  readonly [Name in keyof Value]: Codec<Value[Name]>
}): Codec<Readonly<Value>> {
  const names = Object.keys(fields) as (keyof Value)[]
  return {
    read(reader) {
      const value = {} as Value
      for (const name of names) value[name] = fields[name].read(reader)
      return value
    },
    write(writer, value) {
      for (const name of names) fields[name].write(writer, value[name])
    },
  }
}

/** What `write` writes, behind its size, and that size. */
export function frame(write: (writer: Writer) => void): { chunks: Uint8Array[]; size: number } {
  const writer = new Writer()
  write(writer)
  const size = writer.byteLength
  const prefix = Buffer.allocUnsafe(4)
  prefix.writeInt32BE(size)
  return { chunks: [prefix, ...writer.finish()], size }
}
