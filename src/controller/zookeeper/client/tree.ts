import { refusal, Status, tolerate } from './errors.js'
import type { Session } from './session.js'
import {
  ANY_VERSION,
  CreateMode,
  operations,
  type Acl,
  type Stat,
  type Step,
  type StepResult,
} from './wire.js'

const NO_DATA = Buffer.alloc(0)

/** A node that was read. */
export interface ZNode {
  readonly data: Buffer
  readonly stat: Stat
}

/** One step of a transaction. Without a version, any will do. */
export type Write =
  | { readonly create: string; readonly data?: Buffer; readonly isEphemeral?: boolean }
  | { readonly set: string; readonly data: Buffer; readonly version?: number }
  | { readonly delete: string; readonly version?: number }
  | { readonly check: string; readonly version: number }

/** The nodes under a chroot, as one session sees them. A read of a missing node gives undefined. */
export class Tree {
  readonly session: Session
  readonly #chroot: string
  readonly #acl: Acl

  /** `acl` is for the nodes that are created. */
  constructor(session: Session, chroot: string, acl: Acl) {
    this.session = session
    this.#chroot = chroot
    this.#acl = acl
  }

  /** A watch fires when the node is created, changed or deleted. */
  stat(path: string, watch = false): Promise<Stat | undefined> {
    return this.session
      .call(operations.exists, { path: this.#resolve(path), watch })
      .catch(tolerate(Status.NO_NODE))
  }

  /** A watch is left only on a node that exists. */
  read(path: string, watch = false): Promise<ZNode | undefined> {
    return this.session
      .call(operations.getData, { path: this.#resolve(path), watch })
      .catch(tolerate(Status.NO_NODE))
  }

  /** A watch fires when a child comes or goes. */
  list(
    path: string,
    watch = false,
  ): Promise<{ readonly children: readonly string[]; readonly stat: Stat } | undefined> {
    return this.session
      .call(operations.getChildren, { path: this.#resolve(path), watch })
      .catch(tolerate(Status.NO_NODE))
  }

  /** Whether the node's ACL has an entry for everyone. */
  async isPublic(path: string): Promise<boolean> {
    const { acl } = await this.session.call(operations.getAcl, { path: this.#resolve(path) })
    return acl.some(({ scheme }) => scheme === 'world')
  }

  /** Later reads see every write that had been committed by now, through any server. */
  async sync(): Promise<void> {
    await this.session.call(operations.sync, { path: '/' })
  }

  /** Applies all of `writes` or none, and rejects with the refusal of the first that fails. */
  async write(...writes: Write[]): Promise<readonly StepResult[]> {
    const steps = writes.map((write) => this.#stepOf(write))
    const results = await this.session.call(operations.multi, steps)
    for (const [index, result] of results.entries()) {
      if (result.kind !== 'error' || result.error === Status.OK) continue
      throw refusal(result.error, steps[index]?.path ?? 'a request')
    }
    return results
  }

  /** Creates a node, unless it is there. It asks first, as it may have no right to create it. */
  async ensure(path: string): Promise<void> {
    if ((await this.stat(path)) !== undefined) return
    await this.write({ create: path }).catch(tolerate(Status.NODE_EXISTS))
  }

  /** Creates the chroot and its ancestors, as far as they are missing. */
  async ensureChroot(): Promise<void> {
    if ((await this.stat('/')) !== undefined) return
    const root = new Tree(this.session, '', this.#acl)
    let path = ''
    for (const name of this.#chroot.split('/').slice(1)) await root.ensure((path += `/${name}`))
  }

  #resolve(path: string): string {
    return path === '/' ? this.#chroot || path : this.#chroot + path
  }

  #stepOf(write: Write): Step {
    if ('create' in write) {
      const { create, data = NO_DATA, isEphemeral } = write
      const flags = isEphemeral ? CreateMode.EPHEMERAL : CreateMode.PERSISTENT
      return { kind: 'create', path: this.#resolve(create), data, acl: this.#acl, flags }
    }
    const { version = ANY_VERSION } = write
    if ('check' in write) return { kind: 'check', path: this.#resolve(write.check), version }
    if ('delete' in write) return { kind: 'delete', path: this.#resolve(write.delete), version }
    return { kind: 'setData', path: this.#resolve(write.set), data: write.data, version }
  }
}
