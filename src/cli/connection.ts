import type { Command } from 'commander'
import type { Admin, ClientOptions, Consumer, Producer } from '../index.js'
import { duration, keyValuePair, repeated, UsageError } from './arguments.js'
import { optionsFrom, type OptionsByKind } from './client-properties.js'
import type { Terminal } from './terminal.js'

/** The flags of every command that talks to a cluster. */
export interface ConnectionFlags {
  readonly brokers?: string
  readonly config?: string
  readonly clientProperty?: readonly string[]
  /** In milliseconds. */
  readonly timeout?: number
}

const DEFAULT_BROKERS = '127.0.0.1:9092'
const DEFAULT_TIMEOUT_MS = 30_000
const CONNECTION_SETUP_MS = 3000
/** Beyond one attempt at each address, for a broker that is just starting. */
const FIRST_CONTACT_GRACE_MS = 2000

/** Adds a command with the {@link ConnectionFlags}. */
export function clientCommand(parent: Command, name: string): Command {
  return parent
    .command(name)
    .option('-b, --brokers <host:port,...>', `where the cluster is (default: ${DEFAULT_BROKERS})`)
    .option('--config <file>', 'a Kafka client.properties')
    .option('-X, --client-property <key=value>', 'overrides that file; may be repeated', repeated)
    .option('--timeout <duration>', 'how long to keep trying (default: 30s)', duration)
}

/** What {@link clientOptions} always fills in. */
export type ConnectionOptions = Required<
  Pick<ClientOptions, 'defaultApiTimeoutMs' | 'socketConnectionSetupTimeoutMs'>
> & { readonly brokers: string }

/** A client's options: from the flags, or else from the properties. */
export async function clientOptions<Kind extends keyof OptionsByKind>(
  kind: Kind,
  flags: ConnectionFlags,
  terminal: Terminal,
): Promise<Partial<OptionsByKind[Kind]> & ConnectionOptions> {
  const { options, ignored } = optionsFrom(kind, await propertiesOf(flags))
  if (ignored.length > 0) {
    terminal.notice(`Ignoring client properties that do not apply: ${ignored.join(', ')}.`)
  }
  const timeouts = (ms: number): Pick<ConnectionOptions, 'defaultApiTimeoutMs'> => ({
    defaultApiTimeoutMs: ms,
    ...(kind === 'producer' && { maxBlockMs: ms, deliveryTimeoutMs: ms }),
  })
  return {
    socketConnectionSetupTimeoutMs: flags.timeout ?? CONNECTION_SETUP_MS,
    ...timeouts(DEFAULT_TIMEOUT_MS),
    ...options,
    ...(flags.timeout !== undefined && timeouts(flags.timeout)),
    brokers: flags.brokers ?? (options.brokers as string | undefined) ?? DEFAULT_BROKERS,
  }
}

async function propertiesOf(flags: ConnectionFlags): Promise<Record<string, string>> {
  const { config, clientProperty = [] } = flags
  // Checked here, because the parser would quote the argument, which may be a secret.
  if (clientProperty.some((pair) => pair.indexOf('=') < 1)) {
    throw new UsageError('Write a client property as key=value.')
  }
  if (config !== undefined && /^[a-z\d.]+=/.test(config)) {
    throw new UsageError('--config takes a file. For one client property, type -X key=value.')
  }
  const inFile =
    config === undefined ? {} : await (await import('./properties-file.js')).readProperties(config)
  return clientProperty.reduce((earlier, pair) => keyValuePair(pair, earlier), inFile)
}

/**
 * Resolves when a broker has answered `client`, and tells of lost connections from then on. A
 * wrong address is the usual cause of silence at the start, so this gives up sooner than the client.
 */
export async function reach(
  anyClient: Admin | Consumer | Producer,
  { brokers, socketConnectionSetupTimeoutMs }: ConnectionOptions,
  flags: ConnectionFlags,
  terminal: Terminal,
): Promise<void> {
  const client = anyClient as Admin
  const attemptsMs = brokers.split(',').length * socketConnectionSetupTimeoutMs
  const waitMs = flags.timeout ?? attemptsMs + FIRST_CONTACT_GRACE_MS
  const contact = new AbortController()
  const timer = setTimeout(() => contact.abort(), waitMs)
  let isReached = false
  let problem = ''
  client.on('disconnect', ({ error }) => {
    if (isReached) terminal.notice(`${error.message} Trying again.`)
    else problem = ` ${error.message}`
  })
  // A consumer's `connect` would also wait for its group, which may rightly take long.
  client.once('connect', () => {
    isReached = true
    contact.abort()
  })
  try {
    await client.connect({ signal: contact.signal })
  } catch (cause) {
    if (isReached) return
    const message =
      `No broker answered at ${brokers} within ${waitMs / 1000} s.${problem} ` +
      'Name another with --brokers, or wait longer with --timeout.'
    throw new Error(message, { cause })
  } finally {
    clearTimeout(timer)
  }
}
