import { OdradekError } from '../../runtime/errors.js'
import { waitAtMost } from '../../runtime/wait-at-most.js'
import type { MetadataSnapshot } from '../metadata-image.js'
import type { MetadataStore } from '../metadata-store.js'
import { ZooKeeperClient } from './client/client.js'
import { isLoss } from './client/errors.js'
import type { ZooKeeperOptions } from './client/options.js'
import { checkCredentials, foundCluster, generateNodeId, inspectChroot } from './founding.js'
import type { Identity } from './layout.js'

/** A session with ZooKeeper, for a broker that has yet to settle its cluster and its id. */
export interface ZooKeeperConnection {
  /** Undefined if no cluster was there, until `found` has resolved. */
  readonly clusterId: string | undefined
  /**
   * Creates the cluster, atomically, with `snapshot` as its metadata at that snapshot's version.
   * Returns `clusterId`, or the id of the cluster that another broker has created first.
   */
  found(clusterId: string, snapshot: MetadataSnapshot): Promise<string>
  /** An id from 1001 up that has never been generated before. */
  generateNodeId(): Promise<number>
  /** Loads the metadata. The store takes over the session: closing either closes both. */
  open(): Promise<MetadataStore>
  close(): Promise<void>
}

/** The error for a start-up that has waited `waitedMs` in vain. */
export function unreachable(client: ZooKeeperClient, waitedMs: number): OdradekError {
  return new OdradekError(
    'ZOOKEEPER_UNREACHABLE',
    `Cannot reach ZooKeeper within ${waitedMs} ms: ${client.tree.session.trouble}.`,
    { retriable: true },
  )
}

async function inspectInTime(client: ZooKeeperClient): Promise<Identity | undefined> {
  const { clock, connectionTimeoutMs } = client.options
  const inspected = client.retrying(inspectChroot)
  const isInTime = await waitAtMost(clock, connectionTimeoutMs, inspected).catch(
    (error: unknown) => !isLoss(error),
  )
  if (isInTime) return inspected
  throw unreachable(client, connectionTimeoutMs)
}

/** Connects, and looks for a cluster. `openStore` makes the store for it. */
export async function connectToZooKeeper(
  options: ZooKeeperOptions,
  openStore: (client: ZooKeeperClient, identity: Identity) => Promise<MetadataStore>,
): Promise<ZooKeeperConnection> {
  const client = new ZooKeeperClient(options)
  let identity = await inspectInTime(client).catch((error: unknown) => {
    // Not awaited, so that the deadline holds. The session has no nodes yet.
    void client.close()
    throw error
  })
  let store: Promise<MetadataStore> | undefined

  async function open(): Promise<MetadataStore> {
    if (identity === undefined) throw new Error('There is no cluster to open. Call found() first.')
    await checkCredentials(client)
    return openStore(client, identity)
  }

  return {
    get clusterId() {
      return identity?.clusterId
    },
    async found(clusterId, snapshot) {
      identity ??= await foundCluster(client, clusterId, snapshot)
      return identity.clusterId
    },
    generateNodeId: () => client.retrying(generateNodeId),
    open: () => (store ??= open()),
    async close() {
      const closed = client.close()
      await store?.then((opened) => opened.close()).catch(() => {})
      await closed
    },
  }
}
