import { join } from 'node:path'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { renameMakingRoom } from './file-access.js'
import { CHECKPOINT_FILE } from './log-checkpoint.js'
import type { LogContext } from './log-context.js'

/** No partition has such a name, because it has no dash. */
const TRASH_NAME = /^\.deleted\.(\d+)$/

/** Resolves once a directory's name is free. After a failure, each call tries again. */
export type Vacate = () => Promise<void>

/** Deletes logs' directories: first out of the way in one step, and then file by file. */
export class Trash {
  readonly #context: LogContext
  readonly #root: string
  /** By the name of each directory that has yet to be moved. */
  readonly #occupied = new Map<string, Vacate>()
  // One at a time, because each holds a thread that reads and writes need too.
  readonly #moves = new TaskLimiter(1)
  readonly #removals = new TaskLimiter(1)
  readonly #pending = new Set<Promise<void>>()
  #nextNumber = 0

  constructor(context: LogContext, root: string) {
    this.#context = context
    this.#root = root
  }

  /** Begins to remove what an earlier process left among the root's `names`. */
  resume(names: readonly string[]): void {
    for (const name of names) {
      const number = TRASH_NAME.exec(name)?.[1]
      if (number === undefined) continue
      this.#nextNumber = Math.max(this.#nextNumber, Number(number) + 1)
      void this.#track(name, this.#remove(join(this.#root, name)))
    }
  }

  /** What a log that is made now must wait for before it takes `name`, if anything. */
  vacancyOf(name: string): Vacate | undefined {
    return this.#occupied.get(name)
  }

  /**
   * Deletes the directory `name` once its log is `abandoned`, which says whether it made one.
   * Resolves when the files are gone or the failure is logged.
   */
  async discard(name: string, abandoned: Promise<boolean>): Promise<void> {
    const earlier = this.#occupied.get(name)
    const target = join(this.#root, `.deleted.${this.#nextNumber++}`)
    let isMoved = false
    let removal: Promise<void> | undefined
    const move = async (): Promise<void> => {
      const exists = await abandoned
      await earlier?.()
      if (exists) {
        await this.#moves.run(async () => {
          if (!isMoved) await this.#rename(join(this.#root, name), target)
          isMoved = true
          // Or a power cut could bring back the old name with only some of its files.
          await this.#context.fileSystem.syncDirectory(this.#root)
        })
        removal = this.#track(name, this.#remove(target))
      }
      if (this.#occupied.get(name) === vacate) this.#occupied.delete(name)
    }
    let attempt: Promise<void> | undefined
    const vacate: Vacate = () =>
      (attempt ??= move().catch((error: unknown) => {
        attempt = undefined
        throw error
      }))
    this.#occupied.set(name, vacate)
    await this.#track(name, vacate())
    await removal
  }

  /** Resolves when nothing is being deleted. */
  async settle(): Promise<void> {
    while (this.#pending.size > 0) await Promise.all(this.#pending)
  }

  #rename(path: string, target: string): Promise<void> {
    const { fileSystem } = this.#context
    return renameMakingRoom(fileSystem, path, target, async () =>
      (await fileSystem.list(path))
        .filter((name) => name.endsWith('.sparse') || name.startsWith(CHECKPOINT_FILE))
        .map((name) => join(path, name)),
    )
  }

  #remove(path: string): Promise<void> {
    const { fileSystem } = this.#context
    return this.#removals.run(async () => {
      for (const name of await fileSystem.list(path)) await fileSystem.remove(join(path, name))
      await fileSystem.remove(path)
    })
  }

  #track(name: string, step: Promise<void>): Promise<void> {
    const tracked: Promise<void> = step
      .catch((err: unknown) => {
        const fields = { path: join(this.#root, name), err }
        this.#context.logger.error(fields, 'Could not delete a log. The next start tries again')
      })
      .finally(() => this.#pending.delete(tracked))
    this.#pending.add(tracked)
    return tracked
  }
}
