import type { Timer } from '../../runtime/clock.js'
import { OdradekError, toOdradekError } from '../../runtime/errors.js'
import { TaskLimiter } from '../../runtime/task-limiter.js'
import type { BrokerInfo, MetadataChange, MetadataSnapshot } from '../metadata-image.js'
import type {
  Candidate,
  CommitOutcome,
  ControllerInfo,
  Fence,
  MetadataStore,
  StoreListener,
} from '../metadata-store.js'
import { Candidacy, TIMEOUTS_TO_WAIT_FOR_ID } from './candidacy.js'
import { historyLost, type ZooKeeperClient } from './client/client.js'
import { isLoss } from './client/errors.js'
import type { ZooKeeperOptions } from './client/options.js'
import type { Session } from './client/session.js'
import type { Tree } from './client/tree.js'
import { readIdentity } from './founding.js'
import type { Identity } from './layout.js'
import { LogFollower } from './log-follower.js'
import { LogWriter } from './log-writer.js'
import { readElection, readRoster, type Election, type Roster } from './membership.js'
import {
  connectToZooKeeper,
  unreachable,
  type ZooKeeperConnection,
} from './zookeeper-connection.js'

/** What the store shows. All of it is replaced in one step. */
type View = Pick<MetadataStore, 'snapshot' | 'members' | 'self' | 'controller'>

interface Joining {
  readonly resolve: () => void
  readonly reject: (cause: Error) => void
  deadline?: Timer
}

/**
 * The metadata store of a cluster. Whatever happens, be it a watch, a new connection or a failed
 * write, it answers in one way: it reads how things stand, shows that, and takes the next step.
 */
export class ZooKeeperStore implements MetadataStore {
  readonly clusterId: string
  readonly secret: string
  readonly #client: ZooKeeperClient
  readonly #log = new LogFollower()
  readonly #writer: LogWriter
  readonly #passes = new TaskLimiter(1)
  /** The pass that has not begun yet. All who ask before it does share it. */
  #nextPass: Promise<void> | undefined
  /** Whether the cluster has been recognized since the last connection was made. */
  #isRecognized = false
  #roster: Roster | undefined
  #election: Election | undefined
  /** The session that read those two. */
  #reader: Session | undefined
  #view: View
  #candidacy: Candidacy | undefined
  #joining: Joining | undefined
  #listener: StoreListener | undefined
  #stopCause: Error | undefined

  /** Connects, creates the chroot if it is missing, and looks for a cluster there. */
  static connect(options: ZooKeeperOptions): Promise<ZooKeeperConnection> {
    return connectToZooKeeper(options, async (client, identity) => {
      const store = new ZooKeeperStore(client, identity)
      await client.retrying(() => store.#refresh())
      return store
    })
  }

  private constructor(client: ZooKeeperClient, { clusterId, secret }: Identity) {
    this.clusterId = clusterId
    this.secret = secret
    this.#client = client
    const { snapshot } = this.#log
    this.#view = { snapshot, members: [], self: undefined, controller: undefined }
    this.#writer = new LogWriter(client, this.#log, {
      ownEpoch: () => (this.#isOwn(this.#election?.winner) ? this.controller?.epoch : undefined),
      readBack: () => client.tree.sync().then(() => this.#refresh()),
    })
    client.listener = {
      onConnected: () => {
        this.#isRecognized = false
        // If ZooKeeper was down, it has given every session its whole timeout again.
        this.#candidacy?.stopWaiting()
        this.#wake()
      },
      onWatch: () => this.#wake(),
      onLeaseChange: () => this.#tell(),
      onExpired: () => {
        this.#isRecognized = false
        this.#show()
      },
      onFailure: (cause) => this.#fail(cause),
    }
  }

  get snapshot(): MetadataSnapshot {
    return this.#view.snapshot
  }

  get members(): readonly BrokerInfo[] {
    return this.#view.members
  }

  get self(): BrokerInfo | undefined {
    return this.#view.self
  }

  get controller(): ControllerInfo | undefined {
    return this.#view.controller
  }

  hasLease(): boolean {
    return this.self !== undefined && this.#client.tree.session.hasLease
  }

  /** Resolves once this broker is registered and there is a controller. A rejection closes the store. */
  join(candidate: Candidate, listener: StoreListener): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#stopCause !== undefined) throw this.#stopCause
      if (this.#candidacy !== undefined) throw new Error('This store has been joined already.')
      const { options, tree } = this.#client
      this.#candidacy = new Candidacy(candidate, options, () => this.#wake())
      this.#listener = listener
      const limitMs =
        (TIMEOUTS_TO_WAIT_FOR_ID + 1) * tree.session.timeoutMs + options.connectionTimeoutMs
      const giveUp = (): void => this.#fail(unreachable(this.#client, limitMs))
      this.#joining = { resolve, reject, deadline: options.clock.after(limitMs, giveUp) }
      this.#show()
      this.#wake()
    })
  }

  async commit(changes: readonly MetadataChange[], fence: Fence): Promise<CommitOutcome> {
    if (this.#stopCause !== undefined) throw this.#stopCause
    const outcome = await this.#writer.commit(changes, fence)
    this.#show()
    return outcome
  }

  close(): Promise<void> {
    this.#stop(new OdradekError('CLOSED', 'The metadata store is closed.'))
    return this.#client.close()
  }

  #stop(cause: Error): void {
    this.#stopCause ??= cause
    this.#listener = undefined
    this.#candidacy?.stopWaiting()
    this.#endJoining()?.reject(cause)
    this.#show()
  }

  #fail(thrown: unknown): void {
    if (this.#stopCause !== undefined) return
    const cause = toOdradekError(thrown, 'METADATA_STORE_FAILED')
    const listener = this.#joining === undefined ? this.#listener : undefined
    this.#stop(cause)
    void this.#client.close()
    listener?.onFailure(cause)
  }

  #endJoining(): Joining | undefined {
    const joining = this.#joining
    joining?.deadline?.cancel()
    this.#joining = undefined
    return joining
  }

  /** After a loss, the next connection wakes the store again. */
  #wake(): void {
    if (this.#nextPass === undefined) this.#refresh().catch(() => {})
  }

  /** Resolves once the store shows how things stood at some time after this call. */
  #refresh(): Promise<void> {
    this.#nextPass ??= this.#passes.run(async () => {
      // Lets the assignment above come first, and a burst of watches share one pass.
      await Promise.resolve()
      this.#nextPass = undefined
      try {
        await this.#pass(this.#client.tree)
      } catch (error) {
        if (!isLoss(error)) this.#fail(error)
        throw this.#stopCause ?? error
      }
    })
    return this.#nextPass
  }

  async #pass(tree: Tree): Promise<void> {
    if (this.#stopCause !== undefined) throw this.#stopCause
    if (!this.#isRecognized) await this.#recognize(tree)
    // A session's reads run in order, so the rest is at least as new as the election.
    const reads = [
      readElection(tree),
      this.#log.catchUp(tree),
      readRoster(tree, this.#roster),
    ] as const
    // No read may outlast its pass, even if another has failed.
    await Promise.allSettled(reads)
    const [election, , roster] = await Promise.all(reads)
    this.#election = election
    this.#roster = roster
    this.#reader = tree.session
    this.#show()
    if (this.#stopCause !== undefined) return
    if (await this.#candidacy?.pursue(tree, roster, election)) this.#wake()
    else if (this.self !== undefined) this.#endJoining()?.resolve()
  }

  async #recognize(tree: Tree): Promise<void> {
    const identity = await readIdentity(tree)
    if (identity === undefined) throw historyLost(`cluster ${this.clusterId} is gone`)
    if (identity.clusterId !== this.clusterId || identity.secret !== this.secret) {
      throw historyLost(`a cluster ${identity.clusterId} was founded in place of ${this.clusterId}`)
    }
    this.#isRecognized = true
  }

  #isOwn(node: { readonly sessionId: bigint } | undefined): boolean {
    return node !== undefined && node.sessionId === this.#client.tree.session.id
  }

  /** Works out the view from what was last read, and tells the listener if it has changed. */
  #show(): void {
    const old = this.#view
    const hasReaderEnded =
      this.#stopCause !== undefined || this.#reader !== this.#client.tree.session
    const isGone = (node: { readonly sessionId: bigint }): boolean =>
      hasReaderEnded && node.sessionId === this.#reader?.id
    const standing = this.#roster?.members.filter((member) => !isGone(member)) ?? []
    const members = standing.map(({ info }) => info)
    const { winner, epoch = 0 } = this.#election ?? {}
    // A predecessor's victory is not this broker's, although it bears the same id.
    const isInherited = winner?.info.id === this.#candidacy?.candidate.id && !this.#isOwn(winner)
    const isValid = winner && winner.info.epoch >= epoch && !isGone(winner) && !isInherited
    const controller = isValid ? winner.info : undefined
    const areSame =
      members.length === old.members.length &&
      members.every((member, index) => member === old.members[index])
    const view: View = {
      snapshot: this.#log.snapshot,
      members: areSame ? old.members : members,
      self: standing.find((member) => this.#isOwn(member))?.info,
      controller: controller?.epoch === old.controller?.epoch ? old.controller : controller,
    }
    this.#view = view
    if ((Object.keys(view) as (keyof View)[]).some((key) => view[key] !== old[key])) this.#tell()
  }

  #tell(): void {
    try {
      this.#listener?.onChange()
    } catch (error) {
      this.#fail(error)
    }
  }
}
