// The nodes under a cluster's chroot, and what they hold.

import { OdradekError } from '../../runtime/errors.js'

/** Raised when an older broker could misread what a newer one writes. */
const FORMAT = 1

/** Where things are. */
export const Path = {
  /** An {@link Identity}. The cluster exists once this does. */
  IDENTITY: '/identity',
  /** A {@link Head}. */
  HEAD: '/head',
  /** The commits, and the parts of large ones. */
  LOG: '/log',
  /** An ephemeral node for each registered broker, named by its id. */
  MEMBERS: '/members',
  /** Ephemeral. The winner of the last election. */
  CONTROLLER: '/controller',
  /** The version of this node is the controller epoch. */
  EPOCH: '/epoch',
  /** The version of this node counts the ids that were generated. */
  NODE_IDS: '/node-ids',
} as const

/** What never changes about a cluster. */
export interface Identity {
  readonly clusterId: string
  readonly secret: string
}

/** The end of the log. */
export interface Head {
  readonly version: number
  /** Of the commit at `version`. */
  readonly id: string
  /** The version of the last whole commit. Nothing before it is needed. */
  readonly base: number
}

/** The error for nodes that are not as brokers leave them. */
export function damaged(problem: string): OdradekError {
  return new OdradekError(
    'ZOOKEEPER_DATA_DAMAGED',
    `The cluster's data in ZooKeeper is damaged: ${problem}. Something else may use its chroot.`,
  )
}

/** A node's data: one line of JSON, with the format. */
export function encodeNode(value: object): Buffer {
  return Buffer.from(`${JSON.stringify({ format: FORMAT, ...value })}\n`)
}

/** The inverse of {@link encodeNode}. Its errors never quote the data, which may be the secret. */
export function decodeNode<Value>(path: string, data: Buffer): Value {
  let parsed: { format?: unknown }
  try {
    parsed = { ...(JSON.parse(data.toString()) as object) }
  } catch {
    throw damaged(`${path} is not JSON`)
  }
  const { format, ...value } = parsed
  if (format === FORMAT) return value as Value
  if (typeof format !== 'number' || format < FORMAT) throw damaged(`${path} has no known format`)
  throw new OdradekError(
    'UNSUPPORTED_FORMAT',
    `${path} in ZooKeeper has format ${format}, and this broker reads format ${FORMAT}. Upgrade it.`,
  )
}
