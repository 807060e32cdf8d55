import { KIB } from '../../runtime/byte-size.js'
import { messageOf, OdradekError } from '../../runtime/errors.js'
import { invalidRecord } from '../errors.js'
import type { Codec } from './codec.js'
import { gzip } from './gzip.js'
import { lz4 } from './lz4.js'
import { snappy } from './snappy.js'
import { zstd } from './zstd.js'

/** Kafka's compression formats by name. Each loads its library when first used. */
export const codecs = { gzip, snappy, lz4, zstd } as const

/** How a batch's records are compressed. */
export type Compression = 'none' | keyof typeof codecs

const NO_COMPRESSION_ID = 0
/** Less than this seldom takes a millisecond to decompress. */
const LARGE_PAYLOAD_BYTES = 16 * KIB

const codecsById = new Map<number, [name: string, codec: Codec]>(
  Object.entries(codecs).map(([name, codec]) => [codec.id, [name, codec]]),
)

function codecOf(codecId: number): [name: string, codec: Codec] {
  const found = codecsById.get(codecId)
  if (found === undefined) throw invalidRecord(`A batch has the unknown compression ${codecId}.`)
  return found
}

function rethrow(error: unknown, name: string): never {
  if (error instanceof OdradekError) throw error
  throw invalidRecord(`A batch is not valid ${name}. ${messageOf(error)}`, error)
}

/** A batch's records in their plain form. */
export function decompressPayload(codecId: number, payload: Buffer, maxBytes: number): Buffer {
  if (codecId === NO_COMPRESSION_ID) return payload
  const [name, codec] = codecOf(codecId)
  try {
    return codec.decompress(payload, maxBytes)
  } catch (error) {
    return rethrow(error, name)
  }
}

/** The same, but on another thread if the payload is large. */
export function decompressLargePayload(
  codecId: number,
  payload: Buffer,
  maxBytes: number,
): Buffer | Promise<Buffer> {
  if (codecId === NO_COMPRESSION_ID || payload.length < LARGE_PAYLOAD_BYTES) {
    return decompressPayload(codecId, payload, maxBytes)
  }
  const [name, codec] = codecOf(codecId)
  return codec
    .decompressOffThread(payload, maxBytes)
    .catch((error: unknown) => rethrow(error, name))
}

/** Compresses records with the codec that has `codecId`, on another thread if they are large. */
export function compressPayload(codecId: number, records: Buffer): Buffer | Promise<Buffer> {
  const [, codec] = codecOf(codecId)
  const isLarge = records.length >= codec.offThreadFromBytes
  return isLarge ? codec.compressOffThread(records) : codec.compress(records)
}
