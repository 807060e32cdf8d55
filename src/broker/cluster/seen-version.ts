import { join } from 'node:path'
import { OdradekError } from '../../runtime/errors.js'
import type { FileSystem } from '../../storage/file-system.js'
import { readState, writeState } from '../../storage/state-file.js'

const FILE = 'metadata-version.json'

/**
 * Remembers in the data directory how far the cluster's metadata had come. On a ZooKeeper that was
 * restored from an older copy, leader epochs and producer ids would be used a second time.
 */
export class SeenVersion {
  readonly #fileSystem: FileSystem
  readonly #path: string
  #seen = 0
  #stored = 0
  #writing: Promise<void> | undefined

  constructor(fileSystem: FileSystem, directory: string) {
    this.#fileSystem = fileSystem
    this.#path = join(directory, FILE)
  }

  /** Throws if this directory has known a later version than the store's current one. */
  async check(version: number): Promise<void> {
    const stored = await readState<{ version: number }>(this.#fileSystem, this.#path, 'Delete it.')
    if (stored === undefined || stored.version <= version) return
    throw new OdradekError(
      'ZOOKEEPER_DATA_LOST',
      `ZooKeeper has version ${version} of the metadata, but this broker has seen ${stored.version}. ` +
        `Bring back ZooKeeper's latest data. To risk losing records instead, delete ${this.#path}.`,
    )
  }

  /** Stores `version` in the background. */
  note(version: number): void {
    this.#seen = version
    if (version > this.#stored) this.#writing ??= this.#write()
  }

  /** Resolves when nothing is being written. */
  async settle(): Promise<void> {
    await this.#writing
  }

  async #write(): Promise<void> {
    do {
      const version = (this.#stored = this.#seen)
      // On a full disk the older version stands until the next change.
      await writeState(this.#fileSystem, this.#path, { version }).catch(() => {})
    } while (this.#seen > this.#stored)
    this.#writing = undefined
  }
}
