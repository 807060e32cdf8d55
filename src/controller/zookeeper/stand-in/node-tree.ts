import { Status } from '../client/errors.js'
import {
  ANY_VERSION,
  CreateMode,
  EventType,
  type Stat,
  type Step,
  type StepResult,
} from '../client/wire.js'

/** A node. A change replaces the object, but for the set of children. */
export interface StoredNode {
  readonly data: Buffer
  readonly stat: Stat
  readonly children: Set<string>
  /** The only credentials that may use the node, unless all may. */
  readonly owner: string | undefined
}

/** Who sends a request. */
export interface Caller {
  readonly sessionId: bigint
  readonly credentials: string | undefined
}

/** Something that fires watches. */
export interface NodeEvent {
  readonly type: number
  readonly path: string
}

interface Transaction {
  readonly caller: Caller
  readonly now: number
  readonly events: NodeEvent[]
  readonly undo: (() => void)[]
}

const NODE_PATH = /^(?:\/(?!\.\.?(?:\/|$))[^/]+)+$/

function newStat(zxid: number, now: number, ephemeralOwner: bigint, dataLength: number): Stat {
  const zxids = { czxid: zxid, mzxid: zxid, pzxid: zxid }
  const versions = { version: 0, cversion: 0, aversion: 0 }
  const times = { ctime: now, mtime: now }
  return { ...zxids, ...versions, ...times, ephemeralOwner, dataLength, numChildren: 0 }
}

function split(path: string): { parentPath: string; name: string } {
  const slash = path.lastIndexOf('/')
  return { parentPath: path.slice(0, slash) || '/', name: path.slice(slash + 1) }
}

/** Whether the node's ACL admits `caller`. */
export function mayUse({ owner }: StoredNode, caller: Caller): boolean {
  return owner === undefined || owner === caller.credentials
}

/** The stand-in's nodes, and transactions on them. */
export class NodeTree {
  /** That of the last write. As in ZooKeeper, one that fails has a zxid too. */
  zxid = 0
  readonly #nodes = new Map<string, StoredNode>([
    [
      '/',
      { data: Buffer.alloc(0), stat: newStat(0, 0, 0n, 0), children: new Set(), owner: undefined },
    ],
  ])

  get(path: string): StoredNode | undefined {
    return this.#nodes.get(path)
  }

  ephemeralsOf(sessionId: bigint): string[] {
    const owned = [...this.#nodes].filter(([, { stat }]) => stat.ephemeralOwner === sessionId)
    return owned.map(([path]) => path)
  }

  /** Applies all of `steps` under one zxid, or none. */
  transact(
    steps: readonly Step[],
    caller: Caller,
    now: number,
  ): { results: StepResult[]; events: NodeEvent[] } {
    this.zxid++
    const transaction: Transaction = { caller, now, events: [], undo: [] }
    const results: StepResult[] = []
    for (const step of steps) {
      const result = this.#apply(step, transaction)
      if (typeof result !== 'number') {
        results.push(result)
        continue
      }
      for (const undo of transaction.undo.reverse()) undo()
      const errors = steps.map((_, index): number =>
        index < results.length ? Status.OK : Status.NOT_ATTEMPTED,
      )
      errors[results.length] = result
      return { results: errors.map((error) => ({ kind: 'error', error })), events: [] }
    }
    return { results, events: transaction.events }
  }

  /** Deletes a session's ephemeral nodes. */
  endSession(sessionId: bigint): NodeEvent[] {
    this.zxid++
    const caller = { sessionId, credentials: undefined }
    const transaction: Transaction = { caller, now: 0, events: [], undo: [] }
    for (const path of this.ephemeralsOf(sessionId)) this.#setChild(path, undefined, transaction)
    return transaction.events
  }

  /** Returns the result, or the status of a refusal. */
  #apply(step: Step, transaction: Transaction): StepResult | number {
    const { path, kind } = step
    if (kind === 'create') return this.#create(step, transaction)
    const node = this.#nodes.get(path)
    if (node === undefined) return Status.NO_NODE
    const guard = kind === 'delete' ? this.#nodes.get(split(path).parentPath)! : node
    if (!mayUse(guard, transaction.caller)) return Status.NO_AUTH
    const { version } = node.stat
    if (step.version !== ANY_VERSION && step.version !== version) return Status.BAD_VERSION
    if (kind === 'check') return { kind }
    if (kind === 'delete') {
      if (path === '/') return Status.BAD_ARGUMENTS
      if (node.children.size > 0) return Status.NOT_EMPTY
      this.#setChild(path, undefined, transaction)
      return { kind }
    }
    const { data } = step
    const changed = { mzxid: this.zxid, mtime: transaction.now, dataLength: data.length }
    const stat = { ...node.stat, ...changed, version: version + 1 }
    this.#put(path, { ...node, data, stat }, transaction)
    transaction.events.push({ type: EventType.DATA_CHANGED, path })
    return { kind, stat }
  }

  #create(step: Step & { kind: 'create' }, transaction: Transaction): StepResult | number {
    const { path, data, acl, flags } = step
    const { caller, now } = transaction
    if (!NODE_PATH.test(path)) return Status.BAD_ARGUMENTS
    const isPrivate = acl.every(({ scheme }) => scheme === 'auth')
    if (isPrivate && caller.credentials === undefined) return Status.INVALID_ACL
    const parent = this.#nodes.get(split(path).parentPath)
    if (parent === undefined) return Status.NO_NODE
    if (!mayUse(parent, caller)) return Status.NO_AUTH
    if (this.#nodes.has(path)) return Status.NODE_EXISTS
    if (parent.stat.ephemeralOwner !== 0n) return Status.NO_CHILDREN_FOR_EPHEMERALS
    const ephemeralOwner = flags === CreateMode.EPHEMERAL ? caller.sessionId : 0n
    const stat = newStat(this.zxid, now, ephemeralOwner, data.length)
    const owner = isPrivate ? caller.credentials : undefined
    this.#setChild(path, { data, stat, children: new Set(), owner }, transaction)
    return { kind: 'create', path }
  }

  /** Adds a node to its parent, or removes it. */
  #setChild(path: string, node: StoredNode | undefined, transaction: Transaction): void {
    const { parentPath, name } = split(path)
    const parent = this.#nodes.get(parentPath)!
    const { children } = parent
    const toggle = (): unknown => children.delete(name) || children.add(name)
    toggle()
    transaction.undo.push(toggle)
    const cversion = parent.stat.cversion + 1
    const stat = { ...parent.stat, cversion, pzxid: this.zxid, numChildren: children.size }
    this.#put(parentPath, { ...parent, stat }, transaction)
    this.#put(path, node, transaction)
    transaction.events.push(
      { type: node === undefined ? EventType.DELETED : EventType.CREATED, path },
      { type: EventType.CHILDREN_CHANGED, path: parentPath },
    )
  }

  #put(path: string, node: StoredNode | undefined, transaction?: Transaction): void {
    const before = this.#nodes.get(path)
    transaction?.undo.push(() => this.#put(path, before))
    if (node === undefined) this.#nodes.delete(path)
    else this.#nodes.set(path, node)
  }
}
