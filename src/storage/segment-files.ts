import { join } from 'node:path'
import { readFile, withFile, writeFully } from './file-access.js'
import type { File } from './file-system.js'
import type { LogContext } from './log-context.js'
import { stemOf, type SegmentName } from './segment-names.js'

/** The two files of a segment, which stay in place until the last who began to use them is done. */
export class SegmentFiles {
  readonly path: string
  readonly indexPath: string
  readonly #context: LogContext
  #users = 0
  #onUnused: (() => void) | undefined

  constructor(context: LogContext, directory: string, name: SegmentName) {
    const stem = join(directory, stemOf(name))
    this.#context = context
    this.path = `${stem}.log`
    this.indexPath = `${stem}.sparse`
  }

  /** Runs `action` on the `.log` file. It may use the index file too. */
  async use<Result>(action: (file: File) => Promise<Result>): Promise<Result> {
    const { openFiles, syncWrites } = this.#context
    this.#users++
    try {
      return await openFiles.use(this.path, { writeThrough: syncWrites }, action)
    } finally {
      if (--this.#users === 0) this.#onUnused?.()
    }
  }

  readIndex(): Promise<Buffer | undefined> {
    return readFile(this.#context.fileSystem, this.indexPath)
  }

  /** Durably stores the part of an index that starts at `from`. */
  async storeIndex(bytes: Buffer, from: number): Promise<void> {
    if (bytes.length === from) return
    const options = { create: true, writeThrough: true }
    await withFile(this.#context.fileSystem, this.indexPath, options, (file) =>
      writeFully(file, [bytes.subarray(from)], from),
    )
  }

  /** Waits for those who use the files, and closes them. Nobody may begin to use them again. */
  async close(): Promise<void> {
    if (this.#users > 0) await new Promise<void>((resolve) => (this.#onUnused = resolve))
    await this.#context.openFiles.forget(this.path)
  }

  /** Closes the files and removes them. */
  async remove(): Promise<void> {
    await this.close()
    await this.#context.fileSystem.remove(this.path)
    await this.#context.fileSystem.remove(this.indexPath)
  }
}
