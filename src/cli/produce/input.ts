import { close, fstat, open, read } from 'node:fs'
import { addAbortSignal } from 'node:stream'
import { promisify } from 'node:util'
import type { Host } from '../terminal.js'
import { openNamedPipe } from './named-pipe.js'

/** A file, or standard input. */
export interface Input extends AsyncDisposable {
  /** In bytes, if that is known. */
  readonly size: number | undefined
  /** Whether someone is typing it. */
  readonly isTyped: boolean
  /** Each chunk is valid until the next one is asked for. */
  chunks(signal: AbortSignal): AsyncIterable<Buffer>
}

const CHUNK_BYTES = 1024 * 1024

/** Opens the file or pipe at `path` or, without one or for `-`, standard input. */
export async function openInput(path: string | undefined, host: Host): Promise<Input> {
  const pipe = path === undefined || path === '-' ? undefined : await openNamedPipe(path)
  if (pipe === undefined) return openFile(path, host)
  return {
    size: undefined,
    isTyped: false,
    chunks: (signal) => addAbortSignal(signal, pipe),
    [Symbol.asyncDispose]: () => Promise.resolve(void pipe.destroy()),
  }
}

async function openFile(path: string | undefined, host: Host): Promise<Input> {
  const isStandard = path === undefined || path === '-'
  const fd = isStandard ? host.stdin.fd : await promisify(open)(path, 'r')
  const stats = fd === undefined ? undefined : await promisify(fstat)(fd)
  const closeFile = (): Promise<void> => (isStandard ? Promise.resolve() : promisify(close)(fd!))
  if (stats?.isDirectory()) {
    await closeFile()
    throw new Error(`${path ?? 'The input'} is a directory.`)
  }
  return {
    size: stats?.isFile() ? stats.size : undefined,
    isTyped: isStandard && host.stdin.isTTY === true,
    chunks: (signal) =>
      isStandard && !stats?.isFile() ? addAbortSignal(signal, host.stdin) : readChunks(fd!, signal),
    [Symbol.asyncDispose]: closeFile,
  }
}

/** One buffer serves throughout: a stream's fresh ones cost page faults and collections. */
async function* readChunks(fd: number, signal: AbortSignal): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES)
  for (;;) {
    signal.throwIfAborted()
    const { bytesRead } = await promisify(read)(fd, buffer, 0, buffer.length, null)
    if (bytesRead === 0) return
    yield buffer.subarray(0, bytesRead)
  }
}
