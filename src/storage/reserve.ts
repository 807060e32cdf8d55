import { KIB, MIB } from '../runtime/byte-size.js'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { withFile, writeFully } from './file-access.js'
import type { File, FileSystem } from './file-system.js'

const RESERVE_BYTES = MIB
/** Waiting producers may take what is freed, so it is not all freed at once. */
const SLICE_BYTES = 128 * KIB

/**
 * A file that only holds room. On a full disk, that room lets the operator store the change that
 * ends it: a topic's deletion, or a shorter retention.
 */
export class Reserve {
  readonly #fileSystem: FileSystem
  readonly #path: string
  readonly #turns = new TaskLimiter(1)
  #isFull = false

  constructor(fileSystem: FileSystem, path: string) {
    this.#fileSystem = fileSystem
    this.#path = path
  }

  /** Takes what room is missing, as far as there is any. Never rejects. */
  async fill(): Promise<void> {
    if (this.#isFull) return
    await this.#use(async (file, size) => {
      if (size < RESERVE_BYTES) await writeFully(file, [Buffer.alloc(RESERVE_BYTES - size)], size)
      return (this.#isFull = true)
    })
  }

  /** Frees some room, and says whether it had any. Never rejects. */
  release(): Promise<boolean> {
    return this.#use(async (file, size) => {
      this.#isFull = false
      await file.truncate(Math.max(0, size - SLICE_BYTES))
      // Some file systems reuse blocks only once their release is durable.
      await file.sync()
      return size > 0
    })
  }

  /** Resolves when the file is no longer in use. */
  settle(): Promise<void> {
    return this.#turns.run(async () => {})
  }

  #use(action: (file: File, size: number) => Promise<boolean>): Promise<boolean> {
    const use = async (file: File): Promise<boolean> => action(file, await file.size())
    return this.#turns
      .run(() => withFile(this.#fileSystem, this.#path, { create: true }, use))
      .catch(() => false)
  }
}
