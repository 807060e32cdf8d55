import { messageOf } from '../../runtime/errors.js'
import { randomId } from '../../runtime/random-id.js'
import { TaskLimiter } from '../../runtime/task-limiter.js'
import { planCommit } from '../commit-log.js'
import type { MetadataChange } from '../metadata-image.js'
import type { CommitOutcome, Fence } from '../metadata-store.js'
import type { ZooKeeperClient } from './client/client.js'
import { isLoss } from './client/errors.js'
import type { Tree, Write } from './client/tree.js'
import { commitId, readCommitId, sweepLog, writePart, writesOf } from './commit-nodes.js'
import { encodeNode, Path, type Head } from './layout.js'
import type { LogFollower } from './log-follower.js'

/** How often one commit goes on after a lost connection. */
const MAX_LOSSES = 5

/** What a writer needs of its store. */
export interface WriterHost {
  /** The epoch in which this broker is the controller, if it is. */
  ownEpoch(): number | undefined
  /** Brings the store up to date with every write that ZooKeeper has committed. */
  readBack(): Promise<void>
}

/** Appends the controller's commits to the log, and clears away what they make needless. */
export class LogWriter {
  readonly #client: ZooKeeperClient
  readonly #log: LogFollower
  readonly #host: WriterHost
  readonly #sweeps = new TaskLimiter(1)
  /** The epoch in which the log is known to hold no garbage, or is about to be swept. */
  #tidyEpoch: number | undefined

  constructor(client: ZooKeeperClient, log: LogFollower, host: WriterHost) {
    this.#client = client
    this.#log = log
    this.#host = host
  }

  /** As `MetadataStore.commit`. */
  async commit(changes: readonly MetadataChange[], fence: Fence): Promise<CommitOutcome> {
    const refused = this.#refusalOf(fence)
    if (refused !== undefined) return refused
    const { head: before, snapshot, sizes } = this.#log
    if (fence.version !== before.version) {
      throw new RangeError(`There is no version ${fence.version} of the metadata yet.`)
    }
    const { after, ...stored } = planCommit(snapshot, changes, sizes)
    const { version } = after
    const id = commitId(fence.controllerEpoch, randomId(this.#client.options.random))
    const commit = { ...stored, version, id, parent: before.id }
    const head = { version, id, base: stored.isWhole ? version : before.base }
    let outcome: CommitOutcome | undefined
    try {
      outcome = await this.#store(writesOf(commit), head, fence)
      if (outcome === 'applied') {
        this.#log.advance({ ...head, nodeVersion: this.#nextNodeVersion }, [commit], after)
        if (stored.isWhole || this.#tidyEpoch !== fence.controllerEpoch) this.#sweep(fence)
      }
      return outcome
    } finally {
      if (outcome !== 'applied') this.#tidyEpoch = undefined
    }
  }

  get #nextNodeVersion(): number {
    return this.#log.head.nodeVersion + 1
  }

  #refusalOf({ controllerEpoch, version }: Fence): 'fenced' | 'conflict' | undefined {
    if (this.#host.ownEpoch() !== controllerEpoch) return 'fenced'
    return this.#log.head.version > version ? 'conflict' : undefined
  }

  async #store(
    { parts, last }: ReturnType<typeof writesOf>,
    head: Head,
    fence: Fence,
  ): Promise<CommitOutcome> {
    // The session that won the election. No other may write in its name.
    const { tree } = this.#client
    const check: Write = { check: Path.EPOCH, version: fence.controllerEpoch }
    let isInDoubt = false
    for (let losses = 0; ; losses++) {
      const move = { set: Path.HEAD, data: encodeNode(head), version: this.#log.head.nodeVersion }
      let failure: unknown
      try {
        for (; parts.length > 0; parts.shift()) await writePart(tree, check, parts[0]!)
        // The head's version lets only one attempt through, however late an earlier one arrives.
        await tree.write(check, move, last)
        return 'applied'
      } catch (error) {
        failure = error
        isInDoubt ||= isLoss(error) && parts.length === 0
      }
      try {
        const outcome = await this.#readBack(head, fence, isInDoubt)
        if (outcome !== undefined) return outcome
      } catch (error) {
        failure = error
        losses = MAX_LOSSES
      }
      if (isLoss(failure) && losses < MAX_LOSSES) continue
      if (isInDoubt) return 'unknown'
      throw failure
    }
  }

  /** What became of a commit that was not confirmed, or undefined if it can still be applied. */
  #readBack(head: Head, fence: Fence, isInDoubt: boolean): Promise<CommitOutcome | undefined> {
    return this.#client.retrying(async (tree: Tree) => {
      await this.#host.readBack()
      if (isInDoubt && this.#log.head.version >= head.version) {
        const id = await readCommitId(tree, head.version)
        if (id === head.id) return 'applied'
        if (id === undefined) return 'unknown'
      }
      return this.#refusalOf(fence)
    })
  }

  #sweep({ controllerEpoch }: Fence): void {
    this.#tidyEpoch = controllerEpoch
    const { tree, options } = this.#client
    this.#sweeps
      .run(() => sweepLog(tree, this.#log.head, controllerEpoch))
      .catch((error: unknown) => {
        // The next commit tries again.
        this.#tidyEpoch = undefined
        options.logger.debug({ reason: messageOf(error) }, 'Could not trim the log in ZooKeeper')
      })
  }
}
