import type { ConnectionOptions } from 'node:tls'
import { parseAddress, type Address } from '../../../network/address.js'
import type { Network } from '../../../network/network.js'
import type { Clock } from '../../../runtime/clock.js'
import { ConfigError } from '../../../runtime/errors.js'
import type { Logger } from '../../../runtime/logger.js'
import type { Random } from '../../../runtime/random.js'

/** How to reach ZooKeeper. */
export interface ZooKeeperOptions {
  /** The servers of one ensemble, and the node under which all paths lie: `h1:2181,h2:2181/chroot`. */
  readonly connect: string
  /** What to ask for. The server grants from 2 to 20 of its ticks, unless it is set up otherwise. */
  readonly sessionTimeoutMs: number
  /** How long start-up waits for a server. A running broker never stops trying. */
  readonly connectionTimeoutMs: number
  /** `user:password`. Nodes are then created for these credentials alone. */
  readonly digest?: string
  readonly tls?: ConnectionOptions
  readonly network: Network
  readonly clock: Clock
  readonly random: Random
  readonly logger: Logger
}

/** The parts of a connect string. */
export interface Ensemble {
  readonly servers: readonly Address[]
  /** Empty, or a path that does not end in a slash. */
  readonly chroot: string
}

const MAX_TIMEOUT_MS = 2 ** 31 - 1
/** Names other than `.` and `..`, of the characters that ZooKeeper allows. */
const CHROOT = /^(?:\/(?!\.\.?(?:\/|$))[ -.0-~\u00a0-\ud7ff\uf900-\uffef]+)*$/

function invalidConnectString(text: string, problem: string): ConfigError {
  // Someone may have written credentials into it, as into a URL.
  const shown = text.includes('@') ? '' : ` ${JSON.stringify(text)}`
  return new ConfigError(
    `The ZooKeeper connect string${shown} ${problem}. Write it as host:port,host:port/chroot.`,
  )
}

/** Checks the options, and returns what their connect string says. */
export function ensembleOf(options: ZooKeeperOptions): Ensemble {
  const { connect, digest } = options
  for (const name of ['sessionTimeoutMs', 'connectionTimeoutMs'] as const) {
    const value = options[name]
    if (Number.isInteger(value) && value > 0 && value <= MAX_TIMEOUT_MS) continue
    throw new ConfigError(`ZooKeeper's ${name} must be from 1 to ${MAX_TIMEOUT_MS}, not ${value}.`)
  }
  if (digest !== undefined && !/^[^:]+:./s.test(digest)) {
    throw new ConfigError("ZooKeeper's digest credentials must have the form user:password.")
  }
  const [hosts = '', ...names] = connect.trim().replace(/\/$/, '').split('/')
  const chroot = names.map((name) => `/${name}`).join('')
  if (hosts.includes('@')) throw invalidConnectString(connect, 'may not hold credentials')
  const servers = hosts.split(',').map((host) => {
    try {
      return parseAddress(host)
    } catch {
      throw invalidConnectString(connect, 'has an invalid address')
    }
  })
  if (/,.*:\d/.test(chroot)) throw invalidConnectString(connect, 'must give the chroot once, last')
  if (!CHROOT.test(chroot)) throw invalidConnectString(connect, 'has an invalid chroot')
  return { servers, chroot }
}
