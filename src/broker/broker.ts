import { hostname } from 'node:os'
import { resolve } from 'node:path'
import { Controller } from '../controller/controller.js'
import { LocalMetadataStore } from '../controller/local-metadata-store.js'
import { formatAddress, parseAddress, type Address } from '../network/address.js'
import type { Network } from '../network/network.js'
import { tcpNetwork } from '../network/tcp-network.js'
import { systemClock, type Clock } from '../runtime/clock.js'
import { messageOf, OdradekError } from '../runtime/errors.js'
import type { Logger } from '../runtime/logger.js'
import { randomId } from '../runtime/random-id.js'
import { systemRandom, type Random } from '../runtime/random.js'
import { DataDirectory } from '../storage/data-directory.js'
import { diskFileSystem } from '../storage/disk-file-system.js'
import type { FileSystem } from '../storage/file-system.js'
import { MemoryFileSystem } from '../storage/memory-file-system.js'
import { ByteBudget } from './byte-budget.js'
import { FetchSessionCache } from './fetch/session-cache.js'
import { newGroupCoordinator, type GroupCoordinator } from './groups/group-coordinator.js'
import { resolveOptions, type BrokerOptions, type ResolvedOptions } from './options.js'
import { ProducerIds } from './producer-ids.js'
import { Replicas } from './replicas.js'
import { Server } from './server.js'
import type { BrokerSettings } from './settings.js'

const MEMORY_DATA_DIR = '/data'
const DEFAULT_POOL_THREADS = 4
const ALL_ADDRESSES = ['0.0.0.0', '::']

/** All that a broker takes from the world around it, so that a simulation can stand in. */
export interface Environment {
  readonly clock: Clock
  readonly random: Random
  readonly network: Network
  readonly fileSystem: FileSystem
}

function advertisedAddress(bound: Address, settings: BrokerSettings): Address {
  const configured = settings['advertised.listeners']
  if (configured !== undefined) return parseAddress(configured)
  return ALL_ADDRESSES.includes(bound.host) ? { ...bound, host: hostname() } : bound
}

/** One of libuv's threads stays free for reads and checkpoints. */
function maxConcurrentWrites(): number {
  const threads = Number.parseInt(process.env.UV_THREADPOOL_SIZE ?? '') || DEFAULT_POOL_THREADS
  return Math.max(1, threads - 1)
}

async function openDataDirectory(
  { dataDir, settings, logger }: ResolvedOptions,
  { fileSystem, clock, random }: Environment,
): Promise<DataDirectory> {
  const path = dataDir === undefined ? MEMORY_DATA_DIR : resolve(dataDir)
  try {
    return await DataDirectory.open({
      fileSystem,
      clock,
      logger,
      path,
      freshIdentity: {
        clusterId: randomId(random),
        nodeId: settings['node.id'],
        directoryId: randomId(random),
      },
      syncWrites: settings['log.sync.enable'],
      producerExpirationMs: settings['producer.id.expiration.ms'],
      maxConcurrentWrites: maxConcurrentWrites(),
      retentionCheckIntervalMs: settings['log.retention.check.interval.ms'],
      cleanerBufferBytes: settings['log.cleaner.dedupe.buffer.size'],
      checkpointIntervalMs: settings['log.flush.offset.checkpoint.interval.ms'],
    })
  } catch (cause) {
    if (cause instanceof OdradekError) throw cause
    const message = `Could not use the data directory ${path}: ${messageOf(cause)}`
    throw new OdradekError('DATA_DIRECTORY_UNUSABLE', message, { cause })
  }
}

/** A running broker. */
export class Broker implements AsyncDisposable {
  /**
   * Resolves once the broker is closed. Rejects with the reason if it had to stop itself, which
   * is no unhandled rejection if nobody is listening.
   */
  readonly stopped: Promise<void>
  readonly #directory: DataDirectory
  readonly #logger: Logger
  #server: Server | undefined
  #groups: GroupCoordinator | undefined
  #closing: Promise<void> | undefined
  #failure: Error | undefined
  #reportStopped: (closing: Promise<void>) => void = () => {}

  private constructor(directory: DataDirectory, logger: Logger) {
    this.#directory = directory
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
    const broker = new Broker(await openDataDirectory(resolved, environment), resolved.logger)
    try {
      await broker.#serve(resolved, environment)
    } catch (error) {
      await broker.close()
      throw error
    }
    return broker
  }

  /** Where the broker listens, as `host:port`. */
  get address(): string {
    return formatAddress(this.#server!.address)
  }

  /** Answers the requests at work, makes all durable, and frees the port and the directory. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown()
    this.#reportStopped(this.#closing)
    return this.#closing
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #serve(
    { host, port, settings, logger }: ResolvedOptions,
    { clock, random, network }: Environment,
  ): Promise<void> {
    const { clusterId, nodeId, directoryId } = this.#directory.identity
    const store = new LocalMetadataStore(
      clusterId,
      this.#directory.metadataLog(),
      clock,
      this.#directory.reserve,
    )
    const replicas = new Replicas(settings, this.#directory, clock)
    const controller = new Controller({
      nodeId,
      store,
      random,
      publish: (image) => {
        replicas.apply(image)
        this.#groups?.reconcile()
      },
    })
    const groups = newGroupCoordinator({ clock, random, settings, logger, replicas, controller })
    this.#groups = groups
    replicas.onTopicsDeleted = () => groups.onTopicsDeleted()
    // Before listening, so that no client is told that its topics do not exist.
    await controller.start()

    const producerIds = new ProducerIds(controller)
    const maxSessions = settings['max.incremental.fetch.session.cache.slots']
    const fetchSessions = new FetchSessionCache(maxSessions, clock, random)
    const services = { clock, settings, replicas, controller, producerIds, groups, fetchSessions }
    const budget = new ByteBudget(settings['queued.max.request.bytes'])
    this.#server = await Server.listen(network, { host, port }, { services, logger, budget })
    await store.register(
      { id: nodeId, address: advertisedAddress(this.#server.address, settings), directoryId },
      {
        onBrokersChanged: () => controller.onBrokersChanged(),
        onSessionLost: (cause) => this.#stopItself(cause),
      },
    )
    logger.info({ address: this.address, nodeId, clusterId }, 'The broker has started')
  }

  #stopItself(cause: Error): void {
    this.#failure ??= cause
    this.#logger.error({ err: cause }, 'The broker is stopping, because it lost its metadata store')
    // `stopped` reports the outcome.
    this.close().catch(() => {})
  }

  async #shutDown(): Promise<void> {
    await this.#server?.close()
    await this.#groups?.close()
    await this.#directory.close()
  }
}
