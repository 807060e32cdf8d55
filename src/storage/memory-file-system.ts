import { basename, dirname } from 'node:path'
import { MIB } from '../runtime/byte-size.js'
import type { DirectoryLock, File, FileSystem, OpenOptions } from './file-system.js'

/** A file is a list of pages, so growing never copies more than one. */
const PAGE_BYTES = MIB

type Directory = Map<string, Directory | MemoryFile>

function failure(code: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${path}`), { code })
}

/** Reports the outcome of `action` as the disk would: later, and never by throwing. */
function later<Result>(action: () => Result): Promise<Result> {
  return Promise.resolve().then(action)
}

class MemoryFile implements File {
  readonly #pages: Buffer[] = []
  #size = 0

  read(buffer: Buffer, position: number): Promise<number> {
    const length = Math.max(0, Math.min(buffer.length, this.#size - position))
    for (let done = 0; done < length;) {
      const start = (position + done) % PAGE_BYTES
      done += this.#pageAt(position + done).copy(buffer, done, start, start + length - done)
    }
    return Promise.resolve(length)
  }

  write(chunks: readonly Uint8Array[], start: number): Promise<number> {
    let position = start
    for (const chunk of chunks) {
      this.#growTo(position + chunk.length)
      for (let done = 0; done < chunk.length;) {
        const part = chunk.subarray(done, done + PAGE_BYTES - (position % PAGE_BYTES))
        this.#pageAt(position).set(part, position % PAGE_BYTES)
        done += part.length
        position += part.length
      }
    }
    return Promise.resolve(position - start)
  }

  truncate(size: number): Promise<void> {
    this.#growTo(size)
    this.#pages.length = Math.ceil(size / PAGE_BYTES)
    if (size % PAGE_BYTES > 0) this.#pageAt(size).fill(0, size % PAGE_BYTES)
    this.#size = size
    return Promise.resolve()
  }

  size(): Promise<number> {
    return Promise.resolve(this.#size)
  }

  async sync(): Promise<void> {}

  async close(): Promise<void> {}

  #pageAt(position: number): Buffer {
    return this.#pages[Math.floor(position / PAGE_BYTES)]!
  }

  #growTo(size: number): void {
    for (let index = Math.floor(this.#size / PAGE_BYTES); index * PAGE_BYTES < size; index++) {
      const page = this.#pages[index]
      const neededBytes = Math.min(PAGE_BYTES, size - index * PAGE_BYTES)
      if (page !== undefined && page.length >= neededBytes) continue
      // Only the first page grows by doubling, so that a small file stays small.
      const grown = Buffer.alloc(index === 0 ? Math.min(PAGE_BYTES, 2 * neededBytes) : PAGE_BYTES)
      page?.copy(grown)
      this.#pages[index] = grown
    }
    this.#size = Math.max(this.#size, size)
  }
}

/** A file system that lives and ends with this object. Paths are absolute. */
export class MemoryFileSystem implements FileSystem {
  readonly #root: Directory = new Map()
  readonly #locked = new Set<Directory>()

  open(path: string, { create = false }: OpenOptions = {}): Promise<File> {
    return later(() => {
      const parent = this.#directory(dirname(path))
      if (create && !parent.has(basename(path))) parent.set(basename(path), new MemoryFile())
      const file = parent.get(basename(path))
      if (file instanceof MemoryFile) return file
      throw failure(file === undefined ? 'ENOENT' : 'EISDIR', path)
    })
  }

  list(path: string): Promise<string[]> {
    return later(() => [...this.#directory(path).keys()])
  }

  makeDirectory(path: string): Promise<void> {
    return later(() => {
      const parent = this.#directory(dirname(path))
      if (parent.has(basename(path))) throw failure('EEXIST', path)
      parent.set(basename(path), new Map())
    })
  }

  async syncDirectory(): Promise<void> {}

  rename(from: string, to: string): Promise<void> {
    return later(() => {
      const source = this.#directory(dirname(from))
      const target = this.#directory(dirname(to))
      const entry = source.get(basename(from))
      if (entry === undefined) throw failure('ENOENT', from)
      source.delete(basename(from))
      target.set(basename(to), entry)
    })
  }

  remove(path: string): Promise<void> {
    return later(() => void this.#directory(dirname(path)).delete(basename(path)))
  }

  tryLock(path: string): Promise<DirectoryLock | undefined> {
    return later(() => {
      const directory = this.#directory(path)
      if (this.#locked.has(directory)) return undefined
      this.#locked.add(directory)
      return { release: () => later(() => void this.#locked.delete(directory)) }
    })
  }

  #directory(path: string): Directory {
    if (dirname(path) === path) return this.#root
    const entry = this.#directory(dirname(path)).get(basename(path))
    if (entry instanceof Map) return entry
    throw failure(entry === undefined ? 'ENOENT' : 'ENOTDIR', path)
  }
}
