// What happens once in a cluster's life, or before a broker follows it.

import { randomBytes } from 'node:crypto'
import { ConfigError, OdradekError } from '../../runtime/errors.js'
import { randomId } from '../../runtime/random-id.js'
import { wholeCommit } from '../commit-log.js'
import type { MetadataSnapshot } from '../metadata-image.js'
import type { ZooKeeperClient } from './client/client.js'
import { Status, tolerate } from './client/errors.js'
import type { Tree } from './client/tree.js'
import { commitId, writePart, writesOf } from './commit-nodes.js'
import { damaged, decodeNode, encodeNode, Path, type Identity } from './layout.js'

const SECRET_BYTES = 32
/** Generated ids start above this, as Kafka's do, which leaves the low ones to be configured. */
const LAST_RESERVED_NODE_ID = 1000
const APACHE_KAFKA_PATHS = ['/brokers/ids', '/cluster/id', '/controller_epoch']

/** The cluster under the chroot, if there is one. */
export async function readIdentity(tree: Tree): Promise<Identity | undefined> {
  const node = await tree.read(Path.IDENTITY)
  if (node === undefined) return undefined
  const identity = decodeNode<Partial<Identity>>(Path.IDENTITY, node.data)
  const { clusterId, secret } = identity
  if (typeof clusterId === 'string' && typeof secret === 'string') return { clusterId, secret }
  throw damaged(`${Path.IDENTITY} is incomplete`)
}

/** Creates the chroot if it is missing, refuses one that is Kafka's, and finds the cluster in it. */
export async function inspectChroot(tree: Tree): Promise<Identity | undefined> {
  await tree.ensureChroot()
  const signs = await Promise.all(APACHE_KAFKA_PATHS.map((path) => tree.stat(path)))
  if (signs.every((stat) => stat === undefined)) return readIdentity(tree)
  throw new OdradekError(
    'ZOOKEEPER_CHROOT_IN_USE',
    'An Apache Kafka cluster uses this path in ZooKeeper, and the two kinds of broker cannot be ' +
      'mixed. End the connect string with a chroot of its own, such as /odradek.',
  )
}

/** Refuses credentials for a cluster that has none: its brokers could not read this one's nodes. */
export async function checkCredentials(client: ZooKeeperClient): Promise<void> {
  if (client.options.digest === undefined) return
  if (!(await client.retrying((tree) => tree.isPublic(Path.IDENTITY)))) return
  throw new ConfigError(
    "This broker has digest credentials, but the cluster's nodes in ZooKeeper are open to all. " +
      'Remove the credentials, or stop the cluster and restrict its nodes with `setAcl -R`.',
  )
}

/** Creates a cluster that starts at `snapshot`, unless there is one. Returns the one that stands. */
export async function foundCluster(
  client: ZooKeeperClient,
  clusterId: string,
  snapshot: MetadataSnapshot,
): Promise<Identity> {
  const { version } = snapshot
  // The injected randomness is not for secrets, and nothing depends on this value but equality.
  const secret = randomBytes(SECRET_BYTES).toString('base64url')
  const id = commitId(0, randomId(client.options.random))
  const { parts, last } = writesOf({ ...wholeCommit(snapshot), version, id, parent: undefined })
  await client.retrying((tree) => tree.ensure(Path.LOG))
  for (const part of parts) await client.retrying((tree) => writePart(tree, part))
  const winner = await client.retrying(async (tree) => {
    await tree
      .write(
        { create: Path.IDENTITY, data: encodeNode({ clusterId, secret }) },
        { create: Path.HEAD, data: encodeNode({ version, id, base: version }) },
        { create: Path.EPOCH, data: encodeNode({ epoch: 0 }) },
        { create: Path.MEMBERS },
        last,
      )
      .catch(tolerate(Status.NODE_EXISTS))
    return readIdentity(tree)
  })
  if (winner === undefined) throw damaged(`some of its nodes are there, but not ${Path.IDENTITY}`)
  if (winner.secret === secret) return winner
  for (const { create: path } of parts) {
    await client.retrying((tree) => tree.write({ delete: path }).catch(tolerate(Status.NO_NODE)))
  }
  return winner
}

/** An id that no other call has returned. One whose answer is lost is skipped. */
export async function generateNodeId(tree: Tree): Promise<number> {
  await tree.ensure(Path.NODE_IDS)
  const [result] = await tree.write({ set: Path.NODE_IDS, data: encodeNode({}) })
  if (result?.kind !== 'setData') throw damaged(`${Path.NODE_IDS} has no version`)
  return LAST_RESERVED_NODE_ID + result.stat.version
}
