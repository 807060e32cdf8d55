import type { ConnectionOptions } from 'node:tls'
import { ConfigError } from '../runtime/errors.js'
import { silentLogger, type Logger } from '../runtime/logger.js'
import {
  anObject,
  boolean,
  checkOptions,
  integer,
  text,
  withMethods,
  type Rules,
} from '../runtime/options.js'
import { resolveBrokerSettings, type BrokerConfig, type BrokerSettings } from './settings.js'
import { keysWithoutEffect } from './settings/broker-settings.js'
import { planListening } from './settings/listeners.js'

/** How to reach a cluster's ZooKeeper. */
export interface ZooKeeperOptions {
  /** As `host:port,host:port/chroot`. Defaults to the setting `zookeeper.connect`. */
  readonly connect?: string
  /** As `user:password`. The cluster's nodes are then closed to everyone else. */
  readonly digest?: string
  /** Connects with TLS, and verifies the server. */
  readonly tls?: ConnectionOptions
}

/** How to start a broker. */
export interface BrokerOptions {
  /** Where to keep the data. It is made if it is missing. Without it or `log.dirs`, all is in memory. */
  readonly dataDir?: string
  /** The address to listen on. Defaults to that of `listeners`, or `127.0.0.1`. */
  readonly host?: string
  /** Defaults to that of `listeners`, or 0, which picks a free port. */
  readonly port?: number
  /** Joins the cluster at this ZooKeeper: `host:port,host:port/chroot`, alone or with credentials. */
  readonly zookeeper?: string | ZooKeeperOptions
  /** Settings under Kafka's keys, such as `{ 'num.partitions': 3 }`. */
  readonly config?: BrokerConfig
  /** A pino-shaped logger. Without it, nothing is printed. */
  readonly logger?: Logger
  /** Allows a `host` that other machines can reach. Whoever can connect can read and write all. */
  readonly insecure?: boolean
}

/** {@link BrokerOptions}, checked and with their defaults. */
export interface ResolvedOptions {
  readonly dataDir: string | undefined
  readonly host: string
  readonly port: number
  /** Their `advertised.listeners` is the one `host:port` for clients, if not the bound one. */
  readonly settings: BrokerSettings
  readonly zookeeper: Omit<ZooKeeperOptions, 'connect'>
  readonly logger: Logger
}

const rules: Rules<BrokerOptions> = {
  dataDir: text,
  host: text,
  port: integer(0, 65_535),
  zookeeper: {
    expected: 'an address or an object',
    accepts: (value) => text.accepts(value) || anObject.accepts(value),
  },
  config: anObject,
  logger: withMethods('debug', 'info', 'warn', 'error'),
  insecure: boolean,
}

const zooKeeperRules: Rules<ZooKeeperOptions> = { connect: text, digest: text, tls: anObject }

function dataDirOf({ 'log.dirs': directories }: BrokerSettings): string | undefined {
  if (directories.length <= 1) return directories[0]
  throw new ConfigError(
    `The setting 'log.dirs' names ${directories.length} directories, but the broker uses one.`,
  )
}

/**
 * Throws a {@link ConfigError} for an option that is unknown, invalid or unsafe. Logs where the
 * broker will not do what the settings would make Kafka do.
 */
export function resolveOptions(options: BrokerOptions): ResolvedOptions {
  const checked = checkOptions('startBroker', options, rules)
  const { config = {}, logger = silentLogger } = checked
  const { connect, ...zookeeper } =
    typeof checked.zookeeper === 'string'
      ? { connect: checked.zookeeper }
      : checkOptions('zookeeper', checked.zookeeper ?? {}, zooKeeperRules)
  const settings = resolveBrokerSettings({
    ...config,
    ...(checked.dataDir === undefined ? {} : { 'log.dirs': [checked.dataDir] }),
    ...(connect === undefined ? {} : { 'zookeeper.connect': connect }),
  })
  const dataDir = dataDirOf(settings)
  const { host, port, advertised, warnings } = planListening(settings, checked)
  const keys = keysWithoutEffect(config)
  if (keys.length > 0) logger.info({ keys }, 'These settings do not apply to this broker')
  for (const warning of warnings) logger.warn({}, warning)
  return {
    dataDir,
    host,
    port,
    settings: { ...settings, 'advertised.listeners': advertised },
    zookeeper,
    logger,
  }
}
