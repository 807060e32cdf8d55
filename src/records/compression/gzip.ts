import { promisify } from 'node:util'
import zlib from 'node:zlib'
import { KIB } from '../../runtime/byte-size.js'
import { decompressedTooLarge, type Codec } from './codec.js'

const gzipOffThread = promisify(zlib.gzip)
const gunzipOffThread = promisify(zlib.gunzip)
/** Each chunk of output is a round trip to the thread pool. */
const GUNZIP_CHUNK_BYTES = 256 * KIB

function rethrow(error: unknown, maxBytes: number): never {
  const { code } = error as NodeJS.ErrnoException
  throw code === 'ERR_BUFFER_TOO_LARGE' ? decompressedTooLarge(maxBytes) : error
}

export const gzip: Codec = {
  id: 1,
  offThreadFromBytes: 64 * KIB,
  compress: (bytes) => zlib.gzipSync(bytes),
  // One large chunk, because each one is a round trip to the thread pool.
  compressOffThread: (bytes) =>
    gzipOffThread(bytes, { chunkSize: Math.max(bytes.length, zlib.constants.Z_MIN_CHUNK) }),
  decompress(bytes, maxBytes) {
    try {
      return zlib.gunzipSync(bytes, { maxOutputLength: maxBytes })
    } catch (error) {
      return rethrow(error, maxBytes)
    }
  },
  decompressOffThread: (bytes, maxBytes) =>
    gunzipOffThread(bytes, { maxOutputLength: maxBytes, chunkSize: GUNZIP_CHUNK_BYTES }).catch(
      (error: unknown) => rethrow(error, maxBytes),
    ),
}
