import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { formatBytes } from '../../runtime/byte-size.js'

/** One of Kafka's compression formats. */
export interface Codec {
  /** What a batch's attributes call it. */
  readonly id: number
  /** From this size on, compressing takes long enough to be worth another thread. */
  readonly offThreadFromBytes: number
  compress(bytes: Buffer): Buffer
  /** Compresses on Node's thread pool. `bytes` must stay unchanged until it is done. */
  compressOffThread(bytes: Buffer): Promise<Buffer>
  /** Throws rather than produce more than `maxBytes`. */
  decompress(bytes: Buffer, maxBytes: number): Buffer
  /** The same, on Node's thread pool. */
  decompressOffThread(bytes: Buffer, maxBytes: number): Promise<Buffer>
}

/** The error for data that would decompress to more than is allowed. */
export function decompressedTooLarge(maxBytes: number): KafkaError {
  return new KafkaError(
    ErrorCode.MESSAGE_TOO_LARGE,
    `A batch may decompress to more than the limit of ${formatBytes(maxBytes)}.`,
  )
}

/** A self-contained piece of compressed data, and the most that it can decompress to. */
export interface Piece {
  readonly bytes: Buffer
  readonly maxOutputBytes: number
}

/**
 * Splits data for a library that has no output cap of its own, and throws if the pieces could
 * pass `maxBytes`. `measure` returns the piece that starts a buffer.
 */
export function splitPieces(
  bytes: Buffer,
  maxBytes: number,
  measure: (rest: Buffer) => Piece,
): Buffer[] {
  const pieces: Buffer[] = []
  let outputBytes = 0
  for (let position = 0; position < bytes.length;) {
    const piece = measure(bytes.subarray(position))
    // Each piece costs memory even when it is empty, so it counts for at least a little.
    outputBytes += Math.max(piece.maxOutputBytes, MIN_PIECE_COST_BYTES)
    if (outputBytes > maxBytes) throw decompressedTooLarge(maxBytes)
    pieces.push(piece.bytes)
    position += piece.bytes.length
  }
  return pieces
}

function joined(parts: readonly Buffer[]): Buffer {
  return parts.length === 1 ? parts[0]! : Buffer.concat(parts)
}

/** Both ways to decompress a format that `split` cuts into pieces which a library takes. */
export function piecewise(
  split: (bytes: Buffer, maxBytes: number) => Buffer[],
  decompress: (piece: Buffer) => Buffer,
  decompressOffThread: (piece: Buffer) => Promise<Buffer>,
): Pick<Codec, 'decompress' | 'decompressOffThread'> {
  return {
    decompress: (bytes, maxBytes) => joined(split(bytes, maxBytes).map(decompress)),
    async decompressOffThread(bytes, maxBytes) {
      const parts: Buffer[] = []
      for (const piece of split(bytes, maxBytes)) parts.push(await decompressOffThread(piece))
      return joined(parts)
    },
  }
}

const MIN_PIECE_COST_BYTES = 1024

/** The first `length` bytes of `rest`, which must have that many. */
export function takePiece(rest: Buffer, length: number, maxOutputBytes: number): Piece {
  if (length > rest.length) throw new Error('The data is cut short.')
  return { bytes: rest.subarray(0, length), maxOutputBytes }
}
