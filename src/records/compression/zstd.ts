// Zstandard frames, as RFC 8878 describes them.

import type { Decoder, Encoder } from '@toondepauw/node-zstd'
import { KIB } from '../../runtime/byte-size.js'
import { lazyAddon } from '../load-addon.js'
import { piecewise, splitPieces, takePiece, type Codec, type Piece } from './codec.js'

const addon = lazyAddon<typeof import('@toondepauw/node-zstd')>('@toondepauw/node-zstd')

const KAFKA_DEFAULT_LEVEL = 3
const FRAME_MAGIC = 0xfd2fb528
const MAGIC_BYTES = 4
const CHECKSUM_BYTES = 4
const BLOCK_HEADER_BYTES = 3
const MAX_BLOCK_BYTES = 128 * KIB
const Flag = { checksum: 0x04, singleSegment: 0x20 }
const BlockType = { raw: 0, repeatedByte: 1, compressed: 2 }

function frameHeaderBytes(descriptor: number): number {
  const singleSegment = (descriptor & Flag.singleSegment) !== 0
  const contentSizeBytes = [singleSegment ? 1 : 0, 2, 4, 8][descriptor >> 6]!
  const dictionaryIdBytes = [0, 1, 2, 4][descriptor & 3]!
  return MAGIC_BYTES + 1 + (singleSegment ? 0 : 1) + dictionaryIdBytes + contentSizeBytes
}

function measureFrame(rest: Buffer): Piece {
  if (rest.readUInt32LE(0) !== FRAME_MAGIC) throw new Error('It is not a zstd frame.')
  const descriptor = rest.readUInt8(MAGIC_BYTES)
  let position = frameHeaderBytes(descriptor)
  let maxOutputBytes = 0
  for (let isLast = false; !isLast;) {
    const header = rest.readUIntLE(position, BLOCK_HEADER_BYTES)
    const type = (header >> 1) & 3
    const size = header >> 3
    isLast = (header & 1) === 1
    maxOutputBytes += type === BlockType.compressed ? MAX_BLOCK_BYTES : size
    position += BLOCK_HEADER_BYTES + (type === BlockType.repeatedByte ? 1 : size)
  }
  const checksumBytes = descriptor & Flag.checksum ? CHECKSUM_BYTES : 0
  return takePiece(rest, position + checksumBytes, maxOutputBytes)
}

let sharedEncoder: Encoder | undefined
let sharedDecoder: Decoder | undefined
const encoder = (): Encoder => (sharedEncoder ??= new (addon().Encoder)(KAFKA_DEFAULT_LEVEL))
const decoder = (): Decoder => (sharedDecoder ??= new (addon().Decoder)())

export const zstd: Codec = {
  id: 4,
  offThreadFromBytes: 256 * KIB,
  compress: (bytes) => encoder().encodeSync(bytes),
  compressOffThread: (bytes) => encoder().encode(bytes),
  ...piecewise(
    (bytes, maxBytes) => splitPieces(bytes, maxBytes, measureFrame),
    (frame) => decoder().decodeSync(frame),
    (frame) => decoder().decode(frame),
  ),
}
