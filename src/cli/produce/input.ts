import { fstatSync, read } from 'node:fs'
import { open } from 'node:fs/promises'
import { addAbortSignal } from 'node:stream'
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
  const file = path === undefined || path === '-' ? undefined : await open(path)
  const fd = file?.fd ?? host.stdin.fd
  const stats = fd === undefined ? undefined : fstatSync(fd)
  if (stats?.isDirectory()) {
    await file?.close()
    throw new Error(`${path ?? 'The input'} is a directory.`)
  }
  return {
    size: stats?.isFile() ? stats.size : undefined,
    isTyped: file === undefined && host.stdin.isTTY === true,
    chunks: (signal) =>
      stats?.isFile()
        ? readAhead(fd!, signal)
        : addAbortSignal(signal, file?.createReadStream() ?? host.stdin),
    [Symbol.asyncDispose]: async () => file?.close(),
  }
}

/** Two buffers take turns, because a stream's fresh ones cost page faults and collections. */
async function* readAhead(fd: number, signal: AbortSignal): AsyncGenerator<Buffer> {
  const buffers = [Buffer.allocUnsafe(CHUNK_BYTES), Buffer.allocUnsafe(CHUNK_BYTES)]
  const fill = (buffer: Buffer): Promise<Buffer | Error> =>
    new Promise((resolve) =>
      read(fd, buffer, 0, buffer.length, null, (error, length) =>
        resolve(error ?? buffer.subarray(0, length)),
      ),
    )
  for (let next = fill(buffers[0]!); ;) {
    const chunk = await next
    signal.throwIfAborted()
    if (chunk instanceof Error) throw chunk
    if (chunk.length === 0) return
    next = fill(buffers.reverse()[0]!)
    yield chunk
  }
}
