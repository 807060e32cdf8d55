import { join } from 'node:path'
import { OdradekError } from '../../runtime/errors.js'
import type { FileSystem } from '../../storage/file-system.js'
import { BackgroundFile } from './background-file.js'

const FILE = 'metadata-version.json'

/**
 * Remembers in the data directory how far the cluster's metadata had come. On a ZooKeeper that was
 * restored from an older copy, leader epochs and producer ids would be used a second time.
 */
export class SeenVersion {
  readonly #file: BackgroundFile<{ version: number }>
  #version = 0

  constructor(fileSystem: FileSystem, directory: string) {
    const path = join(directory, FILE)
    this.#file = new BackgroundFile(fileSystem, path, () => ({ version: this.#version }))
  }

  /** Throws if this directory has known a later version than the store's current one. */
  async check(version: number): Promise<void> {
    const stored = await this.#file.read()
    if (stored === undefined || stored.version <= version) return
    throw new OdradekError(
      'ZOOKEEPER_DATA_LOST',
      `ZooKeeper has version ${version} of the metadata, but this broker has seen ${stored.version}. ` +
        `Bring back ZooKeeper's latest data. To risk losing records instead, delete ${this.#file.path}.`,
    )
  }

  /** Stores `version` in the background. */
  note(version: number): void {
    if (version <= this.#version) return
    this.#version = version
    this.#file.update()
  }

  /** Resolves when nothing is being written, or will be. */
  close(): Promise<void> {
    return this.#file.close()
  }
}
