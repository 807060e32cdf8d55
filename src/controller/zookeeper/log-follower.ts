import { KIB } from '../../runtime/byte-size.js'
import { EMPTY_LOG, replayCommits, sizesAfter, type LogSizes } from '../commit-log.js'
import { EMPTY_SNAPSHOT, type MetadataSnapshot } from '../metadata-image.js'
import { historyLost } from './client/client.js'
import type { Tree } from './client/tree.js'
import { readCommits, type LoggedCommit } from './commit-nodes.js'
import { damaged, decodeNode, Path, type Head } from './layout.js'

/** A small commit counts as this much, which bounds the number of nodes between whole ones. */
const MIN_COMMIT_BYTES = KIB

/** A head, and the version of its node. */
export interface ReadHead extends Head {
  readonly nodeVersion: number
}

/** One broker's copy of the metadata, and how far into the log it is. It only moves forward. */
export class LogFollower {
  #head: ReadHead = { version: -1, id: '', base: -1, nodeVersion: -1 }
  #snapshot = EMPTY_SNAPSHOT
  #sizes = EMPTY_LOG

  get head(): ReadHead {
    return this.#head
  }

  get snapshot(): MetadataSnapshot {
    return this.#snapshot
  }

  get sizes(): LogSizes {
    return this.#sizes
  }

  /** Reads and watches the head, and then reads the commits up to it. */
  async catchUp(tree: Tree): Promise<void> {
    let head = await this.#readHead(tree)
    while (head.version > this.#head.version) {
      const { version, id } = this.#head
      const first = Math.max(version + 1, head.base)
      const commits = await readCommits(tree, first, head.version)
      if (commits === undefined) {
        const { base } = head
        head = await this.#readHead(tree)
        // Only a later whole commit explains a missing node.
        if (head.base === base) throw damaged(`a commit from version ${first} on is missing`)
      } else if (version >= 0 && first === version + 1 && commits[0]!.parent !== id) {
        throw historyLost(`version ${version} of the metadata is not the one that was seen`)
      } else {
        // This broker's own commit may have been noted meanwhile.
        const news = commits.filter((commit) => commit.version > this.#head.version)
        this.advance(head, news, this.#replay(news, head.version))
      }
    }
  }

  /** Moves to `head`, which `commits` lead to, unless it is there already. */
  advance(head: ReadHead, commits: readonly LoggedCommit[], snapshot: MetadataSnapshot): void {
    if (head.version <= this.#head.version) return
    this.#head = head
    this.#snapshot = snapshot
    for (const { isWhole, payload } of commits) {
      this.#sizes = sizesAfter(this.#sizes, isWhole, Math.max(payload.length, MIN_COMMIT_BYTES))
    }
  }

  #replay(commits: readonly LoggedCommit[], version: number): MetadataSnapshot {
    try {
      return replayCommits(this.#snapshot, commits, version)
    } catch {
      throw damaged(`a commit up to version ${version} cannot be applied`)
    }
  }

  async #readHead(tree: Tree): Promise<ReadHead> {
    const known = this.#head
    const node = await tree.read(Path.HEAD, true)
    if (node === undefined) throw historyLost(`${Path.HEAD} is gone`)
    const head = decodeNode<Head>(Path.HEAD, node.data)
    if (!(head.base >= 0 && head.base <= head.version)) throw damaged(`${Path.HEAD} is invalid`)
    if (head.version < known.version) {
      throw historyLost(`the metadata has gone from version ${known.version} to ${head.version}`)
    }
    if (head.version === known.version && head.id !== known.id) {
      throw historyLost(`version ${known.version} of the metadata is not the one that was seen`)
    }
    const read = { ...head, nodeVersion: node.stat.version }
    // A node that was written again with the same data would otherwise refuse every commit.
    if (head.version === this.#head.version) this.#head = read
    return read
  }
}
