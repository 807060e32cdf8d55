import { OdradekError } from '../../../runtime/errors.js'
import { isLoss } from './errors.js'
import { ensembleOf, type Ensemble, type ZooKeeperOptions } from './options.js'
import { Session } from './session.js'
import { Tree } from './tree.js'
import { CREATOR_ACL, OPEN_ACL, type WatchEvent } from './wire.js'

/** What happens to a client. Nothing does after `onFailure` or `close`. */
export interface ClientListener {
  /** A server has accepted the current session, for the first time or again. */
  onConnected?(): void
  /** A watch has fired, and will not again unless it is set anew. The path is within the chroot. */
  onWatch?(event: WatchEvent): void
  onLeaseChange?(): void
  /** The session's ephemeral nodes and watches are gone, and `tree` has been replaced. */
  onExpired?(): void
  /** The client has stopped for good. */
  onFailure?(cause: Error): void
}

/** The error for a ZooKeeper that has lost writes. `evidence` says how that shows. */
export function historyLost(evidence: string): OdradekError {
  return new OdradekError(
    'ZOOKEEPER_DATA_LOST',
    `ZooKeeper has been wiped, replaced or restored from a backup: ${evidence}. ` +
      'Bring back its latest data before you start this broker again.',
  )
}

/** Keeps a session with ZooKeeper: when one expires, it opens the next. */
export class ZooKeeperClient {
  listener: ClientListener = {}
  readonly options: ZooKeeperOptions
  readonly #ensemble: Ensemble
  #tree: Tree
  /** The newest write that any earlier session has seen. */
  #lastZxid = 0
  #stopCause: Error | undefined

  /** Starts to connect. Throws if an option is invalid. */
  constructor(options: ZooKeeperOptions) {
    this.options = options
    this.#ensemble = ensembleOf(options)
    this.#tree = this.#openSession()
  }

  /** The nodes, through the current session. Work that must not span sessions holds on to one. */
  get tree(): Tree {
    return this.#tree
  }

  /** Runs `work`, and again after each loss, until the connection timeout has passed since the first. */
  async retrying<Result>(work: (tree: Tree) => Promise<Result>): Promise<Result> {
    const { clock, connectionTimeoutMs } = this.options
    let deadline: number | undefined
    for (;;) {
      try {
        return await work(this.#tree)
      } catch (error) {
        deadline ??= clock.monotonic() + connectionTimeoutMs
        if (this.#stopCause !== undefined) throw this.#stopCause
        if (!isLoss(error) || clock.monotonic() >= deadline) throw error
      }
    }
  }

  close(): Promise<void> {
    this.#stopCause ??= new OdradekError('CLOSED', 'The connection to ZooKeeper is closed.')
    return this.#tree.session.close()
  }

  #openSession(): Tree {
    const { servers, chroot } = this.#ensemble
    const session: Session = new Session(servers, this.options, {
      onConnected: () => {
        // Opening a session is a write, so this server is not merely lagging.
        if (session.lastZxid >= this.#lastZxid) return this.listener.onConnected?.()
        this.#fail(historyLost(`its zxid has gone from ${this.#lastZxid} to ${session.lastZxid}`))
      },
      onWatch: (event) => {
        this.listener.onWatch?.({ ...event, path: event.path.slice(chroot.length) || '/' })
      },
      onLeaseChange: () => this.listener.onLeaseChange?.(),
      onEnd: (cause) => (isLoss(cause) ? this.#replaceSession(cause) : this.#fail(cause)),
    })
    return new Tree(session, chroot, this.options.digest === undefined ? OPEN_ACL : CREATOR_ACL)
  }

  #replaceSession({ message }: Error): void {
    this.options.logger.warn({ reason: message }, 'Lost the ZooKeeper session; opening another')
    this.#lastZxid = Math.max(this.#lastZxid, this.#tree.session.lastZxid)
    this.#tree = this.#openSession()
    this.listener.onExpired?.()
  }

  #fail(cause: Error): void {
    this.#stopCause = cause
    void this.close()
    this.listener.onFailure?.(cause)
  }
}
