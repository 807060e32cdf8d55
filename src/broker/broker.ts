import { formatAddress } from '../network/address.js'
import { tcpNetwork } from '../network/tcp-network.js'
import { systemClock } from '../runtime/clock.js'
import type { Logger } from '../runtime/logger.js'
import { systemRandom } from '../runtime/random.js'
import { diskFileSystem } from '../storage/disk-file-system.js'
import { MemoryFileSystem } from '../storage/memory-file-system.js'
import { openStores } from './cluster/bootstrap.js'
import type { Environment } from './environment.js'
import { BrokerNode } from './node.js'
import { resolveOptions, type BrokerOptions } from './options.js'

/** A running broker. */
export class Broker implements AsyncDisposable {
  /**
   * Resolves once the broker is closed. Rejects with the reason if it had to stop itself, which
   * is no unhandled rejection if nobody is listening.
   */
  readonly stopped: Promise<void>
  /** @internal */
  readonly node: BrokerNode
  readonly #logger: Logger
  #hasStarted = false
  #closing: Promise<void> | undefined
  #failure: Error | undefined
  #reportStopped: (closing: Promise<void>) => void = () => {}

  private constructor(node: BrokerNode, logger: Logger) {
    this.node = node
    this.#logger = logger
    this.stopped = new Promise<void>((resolve) => (this.#reportStopped = resolve)).then(() => {
      if (this.#failure !== undefined) throw this.#failure
    })
    this.stopped.catch(() => {})
  }

  /** Starts a broker. What `overrides` leaves out is the process's own. */
  static async start(
    options: BrokerOptions = {},
    overrides: Partial<Environment> = {},
  ): Promise<Broker> {
    const resolved = resolveOptions(options)
    const environment: Environment = {
      clock: systemClock,
      random: systemRandom,
      network: tcpNetwork,
      fileSystem: resolved.dataDir === undefined ? new MemoryFileSystem() : diskFileSystem,
      ...overrides,
    }
    const { logger, host, port } = resolved
    const node = new BrokerNode(await openStores(resolved, environment), resolved, environment)
    const broker = new Broker(node, logger)
    try {
      await node.start({ host, port }, (cause) => broker.#stopItself(cause))
      if (broker.#failure !== undefined) throw broker.#failure
    } catch (error) {
      await broker.close()
      throw broker.#failure ?? error
    }
    broker.#hasStarted = true
    logger.info(
      { address: broker.address, nodeId: node.id, clusterId: node.image.clusterId },
      'The broker has started',
    )
    return broker
  }

  /** Its `node.id`. */
  get id(): number {
    return this.node.id
  }

  /** Where the broker listens, as `host:port`. */
  get address(): string {
    return formatAddress(this.node.address)
  }

  /**
   * Hands its partitions to other brokers, answers the requests at work, makes all durable, and
   * frees the port and the directory.
   */
  close(): Promise<void> {
    this.#closing ??= this.node.stop()
    this.#reportStopped(this.#closing)
    return this.#closing
  }

  /** @internal Closes without a handover, and without answering what is at work. */
  kill(): Promise<void> {
    this.#closing ??= this.node.stop({ isAbrupt: true })
    return this.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #stopItself(cause: Error): void {
    this.#failure ??= cause
    if (this.#hasStarted)
      this.#logger.error({ err: cause }, 'The broker cannot go on, and is stopping')
    // `stopped` reports the outcome.
    this.close().catch(() => {})
  }
}
