import { join } from 'node:path'
import type { MetadataSnapshot } from '../../controller/metadata-image.js'
import { OdradekError } from '../../runtime/errors.js'
import type { DataDirectory } from '../../storage/data-directory.js'
import type { FileSystem } from '../../storage/file-system.js'
import { BackgroundFile } from './background-file.js'

const FILE = 'partitions.json'

/**
 * Remembers which partitions have had records in the data directory. One whose files have gone looks
 * like one that was never written to. If it led, its followers would delete their copies to match.
 */
export class HeldPartitions {
  readonly #directory: DataDirectory
  readonly #file: BackgroundFile<Record<string, number[]>>
  /** Indexes, by topic id. */
  readonly #held = new Map<string, Set<number>>()

  constructor(fileSystem: FileSystem, directory: DataDirectory) {
    this.#directory = directory
    this.#file = new BackgroundFile(fileSystem, join(directory.path, FILE), () => this.#content())
    for (const { topicId, partition } of directory.storedPartitions()) {
      if (topicId !== undefined) this.#add(topicId, partition)
    }
  }

  /** Throws if a partition's files are gone while it counts as in sync, and has other replicas. */
  async check({ topics }: MetadataSnapshot): Promise<void> {
    const stored = await this.#file.read()
    const { path, identity } = this.#directory
    for (const { id, name, partitions } of topics.values()) {
      for (const index of stored?.[id] ?? []) {
        const info = partitions[index]
        if (this.#held.get(id)?.has(index) || !info?.isr.includes(identity.nodeId)) continue
        if (info.replicas.length === 1) continue
        throw new OdradekError(
          'DATA_DAMAGED',
          `${join(path, `${name}-${index}`)} is gone, but still counts as in sync. Start the ` +
            'other replicas, and this broker once the partition has a leader among them. If it ' +
            `gets none, run: odradek cluster elect --unclean --topic ${name} --partition ${index}. ` +
            `To give up its records on every replica instead, delete ${this.#file.path}.`,
        )
      }
    }
    if (stored !== undefined || this.#held.size > 0) this.#file.update()
  }

  /** Stores in the background that a partition has records here, or that it has been deleted. */
  note(topicId: string, index: number, isHeld: boolean): void {
    if (isHeld) this.#add(topicId, index)
    else if (!this.#held.get(topicId)?.delete(index)) return
    if (this.#held.get(topicId)!.size === 0) this.#held.delete(topicId)
    this.#file.update()
  }

  /** Resolves when nothing is being written, or will be. */
  close(): Promise<void> {
    return this.#file.close()
  }

  #add(topicId: string, index: number): void {
    this.#held.set(topicId, (this.#held.get(topicId) ?? new Set<number>()).add(index))
  }

  #content(): Record<string, number[]> {
    return Object.fromEntries(Array.from(this.#held, ([id, indexes]) => [id, [...indexes]]))
  }
}
