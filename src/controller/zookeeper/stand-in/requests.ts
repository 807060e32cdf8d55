import { Status } from '../client/errors.js'
import type { ValueOf } from '../client/jute.js'
import type { Watches } from '../client/watches.js'
import { EventType, OPEN_ACL, operations, type Operation } from '../client/wire.js'
import { mayUse, type NodeEvent, type NodeTree, type StoredNode } from './node-tree.js'

/** What a request may use: its connection's state, and the server around it. */
export interface RequestContext {
  readonly tree: NodeTree
  readonly sessionId: bigint
  readonly watches: Watches
  credentials: string | undefined
  now(): number
  /** Fires this connection's watches. */
  notify(event: NodeEvent): void
  /** Fires everyone's. */
  publish(events: readonly NodeEvent[]): void
  endSession(): void
}

type Operations = typeof operations

/** Each returns its response, or the status of a refusal. */
type Handlers = {
  readonly [Name in keyof Operations]: (
    request: ValueOf<Operations[Name]['request']>,
    context: RequestContext,
  ) => ValueOf<Operations[Name]['response']> | number
}

function read<Response>(
  operation: Operation,
  respond: (node: StoredNode) => Response,
): (request: { path: string; watch?: boolean }, context: RequestContext) => Response | number {
  return ({ path, watch }, context) => {
    const node = context.tree.get(path)
    if (node !== undefined && !mayUse(node, context)) return Status.NO_AUTH
    if (watch) context.watches.add(operation, path, node ? Status.OK : Status.NO_NODE)
    return node === undefined ? Status.NO_NODE : respond(node)
  }
}

/** Sets a client's watches again, and fires those whose event it has missed. */
const setWatches: Handlers['setWatches'] = ({ sinceZxid, data, creation, children }, context) => {
  const { tree, watches } = context
  for (const path of data) watches.add(operations.getData, path, Status.OK)
  for (const path of creation) watches.add(operations.exists, path, Status.NO_NODE)
  for (const path of children) watches.add(operations.getChildren, path, Status.OK)
  const fireMissed = (paths: readonly string[], zxid: 'mzxid' | 'pzxid', type: number): void => {
    for (const path of paths) {
      const node = tree.get(path)
      if (node === undefined) context.notify({ type: EventType.DELETED, path })
      else if (node.stat[zxid] > sinceZxid) context.notify({ type, path })
    }
  }
  fireMissed(data, 'mzxid', EventType.DATA_CHANGED)
  for (const path of creation) if (tree.get(path)) context.notify({ type: EventType.CREATED, path })
  fireMissed(children, 'pzxid', EventType.CHILDREN_CHANGED)
  return {}
}

const handlers: Handlers = {
  exists: read(operations.exists, ({ stat }) => stat),
  getData: read(operations.getData, (node) => node),
  getChildren: read(operations.getChildren, ({ children, stat }) => ({
    children: [...children],
    stat,
  })),
  getAcl: read(operations.getAcl, ({ owner, stat }) => ({
    acl: OPEN_ACL.map((entry) => (owner ? { ...entry, scheme: 'digest', id: '' } : entry)),
    stat,
  })),
  sync: (request) => request,
  multi(steps, context) {
    const { results, events } = context.tree.transact(steps, context, context.now())
    context.publish(events)
    return results
  },
  auth({ scheme, credentials }, context) {
    if (scheme !== 'digest') return Status.AUTH_FAILED
    context.credentials = credentials
    return {}
  },
  setWatches,
  closeSession(_, context) {
    context.endSession()
    return {}
  },
}

/** An operation, and how the stand-in answers it. */
export interface Route {
  readonly operation: Operation
  readonly handle: (request: unknown, context: RequestContext) => object | number
}

/** By the type in a request's header. */
export const routes: ReadonlyMap<number, Route> = new Map(
  Object.entries(operations).map(([name, operation]) => [
    operation.type,
    { operation, handle: handlers[name as keyof Operations] as Route['handle'] },
  ]),
)
