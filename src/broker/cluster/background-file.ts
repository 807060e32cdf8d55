import type { FileSystem } from '../../storage/file-system.js'
import { readState, writeState } from '../../storage/state-file.js'

/** A state file that follows what is in memory, with one write at a time that nobody waits for. */
export class BackgroundFile<Content extends object> {
  readonly path: string
  readonly #fileSystem: FileSystem
  readonly #content: () => Content
  #isBehind = false
  #isClosed = false
  #writing: Promise<void> | undefined

  constructor(fileSystem: FileSystem, path: string, content: () => Content) {
    this.#fileSystem = fileSystem
    this.path = path
    this.#content = content
  }

  /** What is stored, if anything. */
  read(): Promise<Content | undefined> {
    return readState<Content>(this.#fileSystem, this.path, 'Delete it.')
  }

  /** Notes that the content has changed. */
  update(): void {
    if (this.#isClosed) return
    this.#isBehind = true
    this.#writing ??= this.#write()
  }

  /** Takes no more changes, and resolves when nothing is being written. */
  async close(): Promise<void> {
    this.#isClosed = true
    await this.#writing
  }

  async #write(): Promise<void> {
    do {
      this.#isBehind = false
      // On a full disk the older content stands until the next change.
      await writeState(this.#fileSystem, this.path, this.#content()).catch(() => {})
    } while (this.#isBehind)
    this.#writing = undefined
  }
}
