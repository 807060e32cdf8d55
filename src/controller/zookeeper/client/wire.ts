// The part of ZooKeeper's protocol that we use, for the client and the stand-in alike.

import type { Codec } from '../../../protocol/codec.js'
import { ProtocolError } from '../../../protocol/reader.js'
import {
  bigInt64,
  bool,
  buffer,
  int32,
  int64,
  record,
  string,
  vector,
  type ValueOf,
} from './jute.js'

/** A server drops the connection of a larger request, unless its `jute.maxbuffer` was raised. */
export const MAX_REQUEST_BYTES = 0xfffff
/** In the place of a node's version: whichever it has. */
export const ANY_VERSION = -1
/** The flags of a node that stays, and of one that ends with its session. */
export const CreateMode = { PERSISTENT: 0, EPHEMERAL: 1 } as const
/** The xid of a frame that answers no request, but reports a watch. */
export const NOTIFICATION_XID = -1
/** What a watch reports. */
export const EventType = { CREATED: 1, DELETED: 2, DATA_CHANGED: 3, CHILDREN_CHANGED: 4 } as const
/** The password of a session that does not exist yet. */
export const NO_PASSWORD = Buffer.alloc(16)

/** The first frame of a connection. A session id of 0 asks for a new session. */
export const connectRequest = record({
  protocolVersion: int32,
  lastZxid: int64,
  timeoutMs: int32,
  sessionId: bigInt64,
  password: buffer,
  acceptsReadOnly: bool,
})
/** Its answer. A timeout of 0 says that the session has expired. */
export const connectResponse = record({
  protocolVersion: int32,
  timeoutMs: int32,
  sessionId: bigInt64,
  password: buffer,
})
/** Starts every later request. */
export const requestHeader = record({ xid: int32, type: int32 })
/** Starts every later frame of the server. A body follows only if `error` is 0. */
export const replyHeader = record({ xid: int32, zxid: int64, error: int32 })
/** The body of a notification. */
export const watchEvent = record({ type: int32, state: int32, path: string })

const stat = record({
  czxid: int64,
  mzxid: int64,
  ctime: int64,
  mtime: int64,
  version: int32,
  cversion: int32,
  aversion: int32,
  ephemeralOwner: bigInt64,
  dataLength: int32,
  numChildren: int32,
  pzxid: int64,
})
const acl = vector(record({ permissions: int32, scheme: string, id: string }))
const nothing = record({})
const pathOnly = record({ path: string })
const pathAndWatch = record({ path: string, watch: bool })
const pathAndVersion = record({ path: string, version: int32 })

/** A node's versions, and the zxids of its creation and its last changes of data and children. */
export type Stat = ValueOf<typeof stat>
/** Who may do what to a node. */
export type Acl = ValueOf<typeof acl>
/** A watch that has fired. */
export type WatchEvent = ValueOf<typeof watchEvent>

const ALL_PERMISSIONS = 31
/** Anyone may do anything. */
export const OPEN_ACL: Acl = [{ permissions: ALL_PERMISSIONS, scheme: 'world', id: 'anyone' }]
/** Only those with the creator's credentials may. */
export const CREATOR_ACL: Acl = [{ permissions: ALL_PERMISSIONS, scheme: 'auth', id: '' }]

/** A kind of request. */
export interface Operation<Request = unknown, Response = unknown> {
  readonly type: number
  readonly request: Codec<Request>
  readonly response: Codec<Response>
  /** Set where the protocol reserves one. */
  readonly xid?: number
}

function operation<Request, Response>(
  type: number,
  request: Codec<Request>,
  response: Codec<Response>,
  xid?: number,
): Operation<Request, Response> {
  return { type, request, response, xid }
}

/** The operations that a multi can hold. */
const writes = {
  create: operation(1, record({ path: string, data: buffer, acl, flags: int32 }), pathOnly),
  delete: operation(2, pathAndVersion, nothing),
  setData: operation(5, record({ path: string, data: buffer, version: int32 }), record({ stat })),
  check: operation(13, pathAndVersion, nothing),
}
type Writes = typeof writes

/** One step of a multi. */
export type Step = {
  [Kind in keyof Writes]: { readonly kind: Kind } & ValueOf<Writes[Kind]['request']>
}[keyof Writes]

/** What became of a step. If any failed, those before it have error 0 and those after it -2. */
export type StepResult =
  | { readonly kind: 'error'; readonly error: number }
  | {
      [Kind in keyof Writes]: { readonly kind: Kind } & ValueOf<Writes[Kind]['response']>
    }[keyof Writes]

const stepHeader = record({ type: int32, isEnd: bool, error: int32 })

/** A list in which a header tells each item's kind, and a last header ends it. */
function steps<Item extends { readonly kind: string; readonly error?: number }>(
  side: 'request' | 'response',
  kinds: Readonly<Record<Item['kind'], Operation>>,
): Codec<readonly Item[]> {
  const entries = Object.entries<Operation>(kinds)
  return {
    read(reader) {
      const items: Item[] = []
      for (let header = stepHeader.read(reader); !header.isEnd; header = stepHeader.read(reader)) {
        const entry = entries.find(([, { type }]) => type === header.type)
        if (entry === undefined)
          throw new ProtocolError(`A multi has a step of type ${header.type}.`)
        items.push({ ...(entry[1][side].read(reader) as Item), kind: entry[0] })
      }
      return items
    },
    write(writer, items) {
      for (const item of items) {
        const { type, [side]: body } = kinds[item.kind as Item['kind']]
        stepHeader.write(writer, { type, isEnd: false, error: item.error ?? 0 })
        body.write(writer, item)
      }
      stepHeader.write(writer, { type: -1, isEnd: true, error: -1 })
    },
  }
}

const failedStep = operation(-1, nothing, record({ error: int32 }))
const paths = vector(string)

/** The requests that follow the handshake. Every write is a multi. */
export const operations = {
  exists: operation(3, pathAndWatch, stat),
  getData: operation(4, pathAndWatch, record({ data: buffer, stat })),
  getAcl: operation(6, pathOnly, record({ acl, stat })),
  sync: operation(9, pathOnly, pathOnly),
  getChildren: operation(12, pathAndWatch, record({ children: paths, stat })),
  multi: operation(
    14,
    steps<Step>('request', writes),
    steps<StepResult>('response', { ...writes, error: failedStep }),
  ),
  auth: operation(100, record({ type: int32, scheme: string, credentials: string }), nothing, -4),
  setWatches: operation(
    101,
    record({ sinceZxid: int64, data: paths, creation: paths, children: paths }),
    nothing,
    -8,
  ),
  closeSession: operation(-11, nothing, nothing),
}
