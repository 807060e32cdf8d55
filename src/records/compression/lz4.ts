// The LZ4 frame format, with independent blocks: the only kind that the Java client reads.

import { KIB } from '../../runtime/byte-size.js'
import { lazyAddon } from '../load-addon.js'
import { piecewise, splitPieces, takePiece, type Codec, type Piece } from './codec.js'

const addon = lazyAddon<typeof import('lz4-napi')>('lz4-napi')

const FRAME_MAGIC = 0x184d2204
const FLAGS_POSITION = 4
const BLOCK_DESCRIPTOR_POSITION = 5
const MIN_HEADER_BYTES = 7
const Flag = { contentChecksum: 0x04, contentSize: 0x08, blockChecksum: 0x10, independent: 0x20 }
const UNCOMPRESSED_BLOCK = 0x80000000
const WORD_BYTES = 4
/** One byte of a block adds at most this much to a match's length. */
const MAX_EXPANSION = 255

function measureFrame(rest: Buffer): Piece {
  if (rest.readUInt32LE(0) !== FRAME_MAGIC) throw new Error('It is not an LZ4 frame.')
  const flags = rest.readUInt8(FLAGS_POSITION)
  if (!(flags & Flag.independent)) throw new Error('Its blocks depend on each other.')
  const maxBlockBytes = 2 ** (8 + 2 * ((rest.readUInt8(BLOCK_DESCRIPTOR_POSITION) >> 4) & 7))
  const blockChecksumBytes = flags & Flag.blockChecksum ? WORD_BYTES : 0

  let position = MIN_HEADER_BYTES + (flags & Flag.contentSize ? 8 : 0)
  let maxOutputBytes = 0
  for (let word = rest.readUInt32LE(position); word !== 0; word = rest.readUInt32LE(position)) {
    const size = word & ~UNCOMPRESSED_BLOCK
    maxOutputBytes +=
      word & UNCOMPRESSED_BLOCK ? size : Math.min(maxBlockBytes, size * MAX_EXPANSION)
    position += WORD_BYTES + size + blockChecksumBytes
  }
  const trailerBytes = WORD_BYTES + (flags & Flag.contentChecksum ? WORD_BYTES : 0)
  return takePiece(rest, position + trailerBytes, maxOutputBytes)
}

function soleFrame(bytes: Buffer, maxBytes: number): Buffer[] {
  const frame = measureFrame(bytes)
  // Java stops after one frame, so records in a second would be stored but unreadable.
  if (frame.bytes.length < bytes.length) throw new Error('There is data after its frame.')
  return splitPieces(bytes, maxBytes, () => frame)
}

export const lz4: Codec = {
  id: 3,
  offThreadFromBytes: 512 * KIB,
  compress: (bytes) => addon().compressFrameSync(bytes),
  compressOffThread: (bytes) => addon().compressFrame(bytes),
  ...piecewise(
    soleFrame,
    (frame) => addon().decompressFrameSync(frame),
    (frame) => addon().decompressFrame(frame),
  ),
}
