import { once } from 'node:events'
import { destination, pino } from 'pino'
import { startBroker, type BrokerOptions } from '../broker/index.js'
import { readProperties } from './properties-file.js'
import { escapeControls } from './terminal.js'

const DEFAULT_PORT = 9092
const DEFAULT_DATA_DIR = './odradek-data'

/** The flags of `odradek broker`. They have no defaults, so that settings can fill the gaps. */
export interface BrokerFlags {
  readonly host?: string
  readonly port?: number
  readonly dataDir?: string
  readonly memory?: boolean
  readonly id?: number
  readonly zookeeper?: string
  readonly config?: string
  readonly set?: Record<string, string>
  readonly insecure?: boolean
}

/** Runs a broker until a signal stops it, or it has to stop itself. */
export async function runBroker(flags: BrokerFlags): Promise<void> {
  const options = await brokerOptions(flags)
  // JSON leaves some controls as they are, and clients choose the names that are logged.
  const logger = pino(
    { hooks: { streamWrite: escapeControls } },
    destination({ fd: process.stderr.fd, sync: true }),
  )
  const signalled = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])
  await using broker = await startBroker({ ...options, logger })
  process.stdout.write(`listening on ${broker.address}\n`)
  await Promise.race([signalled, broker.stopped])
}

/** Flags win over `--set`, that over the file, and that over the command's defaults. */
export async function brokerOptions(flags: BrokerFlags): Promise<BrokerOptions> {
  const { host, insecure, memory, zookeeper } = flags
  const config: Record<string, string> = {
    ...(flags.config === undefined ? {} : await readProperties(flags.config)),
    ...flags.set,
    ...(flags.id === undefined ? {} : { 'node.id': String(flags.id) }),
    ...(memory ? { 'log.dirs': '' } : {}),
  }
  const port = flags.port ?? (isBlank(config.listeners) ? DEFAULT_PORT : undefined)
  const hasDirectory = !isBlank(config['log.dirs'] ?? config['log.dir'])
  const dataDir = flags.dataDir ?? (hasDirectory ? undefined : DEFAULT_DATA_DIR)
  return { host, port, dataDir: memory ? undefined : dataDir, config, insecure, zookeeper }
}

function isBlank(list = ''): boolean {
  return /^[\s,]*$/.test(list)
}
