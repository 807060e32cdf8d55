import type { File, FileSystem, OpenOptions } from './file-system.js'

interface Entry {
  readonly file: Promise<File>
  users: number
}

/** Keeps the most recently used files open, so that descriptors do not grow with the data. */
export class OpenFiles {
  readonly #fileSystem: FileSystem
  /** The least recently used comes first. */
  readonly #entries = new Map<string, Entry>()
  readonly #closing = new Set<Promise<void>>()
  #maxOpen: number
  #onEmpty = (): void => {}

  constructor(fileSystem: FileSystem, maxOpen: number) {
    this.#fileSystem = fileSystem
    this.#maxOpen = maxOpen
  }

  /** Runs `action` on the file, which stays open meanwhile. A path always takes the same options. */
  async use<Result>(
    path: string,
    options: OpenOptions,
    action: (file: File) => Promise<Result>,
  ): Promise<Result> {
    const entry = this.#entries.get(path) ?? this.#open(path, options)
    this.#entries.delete(path)
    this.#entries.set(path, entry)
    entry.users++
    try {
      return await action(await entry.file)
    } finally {
      entry.users--
      this.#closeSurplus()
    }
  }

  /** Closes a file that is not in use, so that its space is freed and its path can be another's. */
  async forget(path: string): Promise<void> {
    const entry = this.#entries.get(path)
    if (entry !== undefined) await this.#close(path, entry)
  }

  /** Closes every file, each once it is no longer in use. */
  async close(): Promise<void> {
    this.#maxOpen = 0
    this.#closeSurplus()
    if (this.#entries.size > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve))
    await Promise.all(this.#closing)
  }

  #open(path: string, options: OpenOptions): Entry {
    const file = this.#fileSystem.open(path, options)
    file.catch(() => this.#entries.delete(path))
    return { file, users: 0 }
  }

  #closeSurplus(): void {
    if (this.#entries.size > this.#maxOpen) {
      for (const [path, entry] of this.#entries) {
        if (entry.users === 0) void this.#close(path, entry)
        if (this.#entries.size <= this.#maxOpen) break
      }
    }
    if (this.#entries.size === 0) this.#onEmpty()
  }

  #close(path: string, entry: Entry): Promise<void> {
    this.#entries.delete(path)
    const closing: Promise<void> = entry.file
      .then((file) => file.close())
      // Durability rests on syncs, so a failed close takes back no promise.
      .catch(() => {})
      .finally(() => this.#closing.delete(closing))
    this.#closing.add(closing)
    return closing
  }
}
