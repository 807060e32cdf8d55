// Java writes snappy in xerial framing: a header, then blocks that each follow their length.
// librdkafka writes one raw block. So do we, because every client reads that, and not all read both.

import { Reader } from '../../protocol/reader.js'
import { KIB } from '../../runtime/byte-size.js'
import { lazyAddon } from '../load-addon.js'
import { piecewise, splitPieces, takePiece, type Codec, type Piece } from './codec.js'

const addon = lazyAddon<typeof import('snappy')>('snappy')

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16
const BLOCK_LENGTH_BYTES = 4

/** A raw block starts with its decompressed length, which the library holds it to. */
function declaredLength(block: Buffer): number {
  return new Reader(block).unsignedVarint()
}

function measureRaw(rest: Buffer): Piece {
  return takePiece(rest, rest.length, declaredLength(rest))
}

function measureFramed(rest: Buffer): Piece {
  const length = BLOCK_LENGTH_BYTES + rest.readUInt32BE(0)
  return takePiece(rest, length, declaredLength(rest.subarray(BLOCK_LENGTH_BYTES)))
}

function rawBlocks(bytes: Buffer, maxBytes: number): Buffer[] {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) {
    return splitPieces(bytes, maxBytes, measureRaw)
  }
  const framed = splitPieces(bytes.subarray(XERIAL_HEADER_BYTES), maxBytes, measureFramed)
  return framed.map((piece) => piece.subarray(BLOCK_LENGTH_BYTES))
}

export const snappy: Codec = {
  id: 2,
  offThreadFromBytes: 512 * KIB,
  compress: (bytes) => addon().compressSync(bytes),
  compressOffThread: (bytes) => addon().compress(bytes),
  ...piecewise(
    rawBlocks,
    (block) => addon().uncompressSync(block, { asBuffer: true }) as Buffer,
    (block) => addon().uncompress(block, { asBuffer: true }) as Promise<Buffer>,
  ),
}
