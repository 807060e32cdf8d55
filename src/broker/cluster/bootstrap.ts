// Opens a broker's data directory and its metadata store, which must agree on whose data that is.

import { resolve } from 'node:path'
import { LocalMetadataStore } from '../../controller/local-metadata-store.js'
import { EMPTY_SNAPSHOT } from '../../controller/metadata-image.js'
import type { MetadataStore } from '../../controller/metadata-store.js'
import { messageOf, OdradekError } from '../../runtime/errors.js'
import { randomId } from '../../runtime/random-id.js'
import { DataDirectory, type DataDirectoryOptions } from '../../storage/data-directory.js'
import type { DirectoryIdentity } from '../../storage/directory-identity.js'
import type { Environment } from '../environment.js'
import type { ResolvedOptions } from '../options.js'
import { givenNodeId } from '../settings/broker-settings.js'
import { HeldPartitions } from './held-partitions.js'
import { SeenVersion } from './seen-version.js'
import { zooKeeperAccess } from './zookeeper-access.js'

const MEMORY_DATA_DIR = '/data'
const DEFAULT_POOL_THREADS = 4

/** What a broker keeps its state in. */
export interface Stores {
  readonly directory: DataDirectory
  readonly store: MetadataStore
  /** Only in a cluster, where the metadata can be lost apart from the directory. */
  readonly seenVersion?: SeenVersion
  /** Only in a cluster, where other replicas would follow this one in a loss. */
  readonly heldPartitions?: HeldPartitions
}

/** Opens both, for a single node or for a member of a cluster. */
export function openStores(options: ResolvedOptions, environment: Environment): Promise<Stores> {
  return (options.settings['zookeeper.connect'] ? openInCluster : openAlone)(options, environment)
}

async function openAlone(options: ResolvedOptions, environment: Environment): Promise<Stores> {
  const { clock, random } = environment
  const directory = await openDirectory(options, environment, (stored) => {
    if (stored?.isClustered) {
      throw mismatch(
        options,
        `belongs to the cluster ${stored.clusterId}. Give that one's ZooKeeper.`,
      )
    }
    const nodeId = options.settings['node.id']
    return (
      stored ?? {
        clusterId: randomId(random),
        nodeId,
        directoryId: randomId(random),
        isClustered: false,
      }
    )
  })
  try {
    return { directory, store: await LocalMetadataStore.open(directory, clock, random) }
  } catch (error) {
    await directory.close()
    throw error
  }
}

async function openInCluster(options: ResolvedOptions, environment: Environment): Promise<Stores> {
  const { settings, logger } = options
  const { network, clock, random } = environment
  const connect = settings['zookeeper.connect']!
  // Most brokers are single, and need not load it.
  const { ZooKeeperStore } = await import('../../controller/zookeeper/zookeeper-store.js')
  const zookeeper = await ZooKeeperStore.connect({
    ...(await zooKeeperAccess(options)),
    connect,
    sessionTimeoutMs: settings['zookeeper.session.timeout.ms'],
    connectionTimeoutMs: settings['zookeeper.connection.timeout.ms'],
    ...{ network, clock, random, logger },
  })
  let { clusterId } = zookeeper
  const checkCluster = (identity: DirectoryIdentity): void => {
    if (identity.clusterId === (clusterId ?? identity.clusterId)) return
    throw mismatch(
      options,
      `belongs to the cluster ${identity.clusterId}, but ${connect} has the cluster ${clusterId}.`,
    )
  }
  let directory: DataDirectory | undefined
  try {
    directory = await openDirectory(options, environment, async (stored) => {
      if (stored !== undefined) checkCluster(stored)
      // Marked first, so that a single node's metadata cannot change once ZooKeeper has it.
      if (stored !== undefined) return { ...stored, isClustered: true }
      clusterId ??= await zookeeper.found(randomId(random), EMPTY_SNAPSHOT)
      const nodeId = givenNodeId(settings) ?? (await zookeeper.generateNodeId())
      return { clusterId, nodeId, directoryId: randomId(random), isClustered: true }
    })
    if (clusterId === undefined) {
      const { snapshot } = await LocalMetadataStore.open(directory, clock, random)
      if (snapshot.version === 0) {
        throw mismatch(
          options,
          `belongs to the cluster ${directory.identity.clusterId}, but ${connect} has none. Check the chroot, or restore ZooKeeper.`,
        )
      }
      clusterId = await zookeeper.found(directory.identity.clusterId, snapshot)
      checkCluster(directory.identity)
      logger.info({ topics: snapshot.topics.size }, "This node's metadata has moved to ZooKeeper")
    }
    await directory.deleteMetadataLog()
    const store = await zookeeper.open()
    const seenVersion = new SeenVersion(environment.fileSystem, directory.path)
    await seenVersion.check(store.snapshot.version)
    const heldPartitions = new HeldPartitions(environment.fileSystem, directory)
    await heldPartitions.check(store.snapshot)
    return { directory, store, seenVersion, heldPartitions }
  } catch (error) {
    await Promise.all([zookeeper.close(), directory?.close()])
    throw error
  }
}

function pathOf({ dataDir }: ResolvedOptions): string {
  return dataDir === undefined ? MEMORY_DATA_DIR : resolve(dataDir)
}

function mismatch(options: ResolvedOptions, problem: string): OdradekError {
  return new OdradekError(
    'DATA_DIRECTORY_MISMATCH',
    `The data directory ${pathOf(options)} ${problem}`,
  )
}

/** One of libuv's threads stays free for reads and checkpoints. */
function maxConcurrentWrites(): number {
  const threads = Number.parseInt(process.env.UV_THREADPOOL_SIZE ?? '') || DEFAULT_POOL_THREADS
  return Math.max(1, threads - 1)
}

async function openDirectory(
  options: ResolvedOptions,
  { fileSystem, clock }: Environment,
  identify: DataDirectoryOptions['identify'],
): Promise<DataDirectory> {
  const { settings, logger } = options
  const path = pathOf(options)
  const nodeId = givenNodeId(settings)
  try {
    return await DataDirectory.open({
      fileSystem,
      clock,
      logger,
      path,
      identify(stored) {
        if (stored === undefined || stored.nodeId === (nodeId ?? stored.nodeId))
          return identify(stored)
        throw mismatch(
          options,
          `belongs to node ${stored.nodeId}, not ${nodeId}. Set node.id=${stored.nodeId}.`,
        )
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
