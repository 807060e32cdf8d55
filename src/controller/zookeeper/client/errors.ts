import { OdradekError } from '../../../runtime/errors.js'

/** ZooKeeper's error codes, as far as we tell them apart. */
export const Status = {
  OK: 0,
  NOT_ATTEMPTED: -2,
  CONNECTION_LOSS: -4,
  UNIMPLEMENTED: -6,
  OPERATION_TIMEOUT: -7,
  BAD_ARGUMENTS: -8,
  NO_NODE: -101,
  NO_AUTH: -102,
  BAD_VERSION: -103,
  NO_CHILDREN_FOR_EPHEMERALS: -108,
  NODE_EXISTS: -110,
  NOT_EMPTY: -111,
  SESSION_EXPIRED: -112,
  INVALID_ACL: -114,
  AUTH_FAILED: -115,
  SESSION_MOVED: -118,
  REQUEST_TIMEOUT: -122,
  CLOSED_FOR_LACK_OF_AUTH: -124,
  QUOTA_EXCEEDED: -125,
  THROTTLED: -127,
} as const

/** These say nothing of the request, only that this connection is of no more use. */
const LOSSES: ReadonlySet<number> = new Set([
  Status.CONNECTION_LOSS,
  Status.OPERATION_TIMEOUT,
  Status.SESSION_EXPIRED,
  Status.SESSION_MOVED,
  Status.REQUEST_TIMEOUT,
  Status.THROTTLED,
])

const ADVICE: Readonly<Record<number, string>> = {
  [Status.NO_AUTH]: ' The digest credentials are missing, or are not those that created the node.',
  [Status.CLOSED_FOR_LACK_OF_AUTH]: ' The server demands authentication.',
}

function nameOf(status: number): string {
  return Object.entries(Status).find(([, value]) => value === status)?.[0] ?? `ERROR_${-status}`
}

/** A call that ZooKeeper refused or did not answer. A retriable one may have taken effect. */
export class ZooKeeperError extends OdradekError {
  override name = 'ZooKeeperError'
  readonly status: number

  constructor(status: number, message: string) {
    super(`ZOOKEEPER_${nameOf(status)}`, message, { retriable: LOSSES.has(status) })
    this.status = status
  }
}

/** The error for a server's answer of `status` to what `subject` names. */
export function refusal(status: number, subject: string): ZooKeeperError {
  const message = `ZooKeeper answered ${nameOf(status)} for ${subject}.${ADVICE[status] ?? ''}`
  return new ZooKeeperError(status, message)
}

/** Whether `error` is a lost connection or session, which leaves a write's outcome open. */
export function isLoss(error: unknown): error is ZooKeeperError {
  return error instanceof ZooKeeperError && error.retriable
}

/** A rejection handler that lets the given refusals pass. */
export function tolerate(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ZooKeeperError && statuses.includes(error.status)) return undefined
    throw error
  }
}
