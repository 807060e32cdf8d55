// The ephemeral nodes: who is registered, and who is the controller.

import type { BrokerInfo } from '../metadata-image.js'
import type { Candidate, ControllerInfo } from '../metadata-store.js'
import { historyLost } from './client/client.js'
import { Status, tolerate } from './client/errors.js'
import type { Tree } from './client/tree.js'
import { decodeNode, encodeNode, Path } from './layout.js'

/** What an ephemeral node says, and whose it is. */
export interface Held<Info> {
  readonly info: Info
  readonly sessionId: bigint
}

/** The registered brokers, by rising id. */
export interface Roster {
  readonly members: readonly Held<BrokerInfo>[]
  /** When the last one came or went. */
  readonly zxid: number
}

/** How the last election stands. */
export interface Election {
  readonly epoch: number
  readonly winner: Held<ControllerInfo> | undefined
}

/** Reads and watches the members. If they are still those of `known`, it returns that. */
export async function readRoster(tree: Tree, known: Roster | undefined): Promise<Roster> {
  const listing = await tree.list(Path.MEMBERS, true)
  if (listing === undefined) throw historyLost(`${Path.MEMBERS} is gone`)
  const zxid = listing.stat.pzxid
  if (zxid === known?.zxid) return known
  const reads = listing.children.map(async (name) => {
    const path = `${Path.MEMBERS}/${name}`
    const node = await tree.read(path)
    if (node === undefined) return []
    const { czxid: epoch, ephemeralOwner: sessionId } = node.stat
    const unchanged = known?.members.find(({ info }) => info.epoch === epoch)
    return [unchanged ?? { info: { ...decodeNode<Candidate>(path, node.data), epoch }, sessionId }]
  })
  const members = (await Promise.all(reads)).flat()
  return { members: members.sort((left, right) => left.info.id - right.info.id), zxid }
}

/** Reads and watches the election. */
export async function readElection(tree: Tree): Promise<Election> {
  // The epoch's watch fires when a controller comes, and the controller's when it goes.
  const [epoch, node] = await Promise.all([
    tree.read(Path.EPOCH, true),
    tree.read(Path.CONTROLLER, true),
  ])
  if (epoch === undefined) throw historyLost(`${Path.EPOCH} is gone`)
  const winner = node && {
    info: decodeNode<ControllerInfo>(Path.CONTROLLER, node.data),
    sessionId: node.stat.ephemeralOwner,
  }
  return { epoch: epoch.stat.version, winner }
}

/** Tries to register. As with the two below, only the next read tells what came of it. */
export async function register(tree: Tree, candidate: Candidate): Promise<void> {
  const { id, address, rack, directoryId } = candidate
  const data = encodeNode({ id, address, rack, directoryId })
  await tree
    .write({ create: `${Path.MEMBERS}/${id}`, data, isEphemeral: true })
    .catch(tolerate(Status.NODE_EXISTS))
}

/** Tries to win the election that follows `last`. */
export async function stand(tree: Tree, id: number, last: Election): Promise<void> {
  const epoch = last.epoch + 1
  await tree
    .write(
      { create: Path.CONTROLLER, data: encodeNode({ id, epoch }), isEphemeral: true },
      { set: Path.EPOCH, data: encodeNode({ epoch }), version: last.epoch },
    )
    .catch(tolerate(Status.NODE_EXISTS, Status.BAD_VERSION))
}

/** Deletes the controller's node, unless there has been an election since `last`. */
export async function resign(tree: Tree, last: Election): Promise<void> {
  await tree
    .write({ check: Path.EPOCH, version: last.epoch }, { delete: Path.CONTROLLER })
    .catch(tolerate(Status.NO_NODE, Status.BAD_VERSION))
}
