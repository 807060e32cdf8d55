// How commits are stored. `/log/<version>` holds a line about the commit and the end of its payload.
// What does not fit is written before it, as `/log/<version>.<id>.<index>`, and means nothing alone.

import { KIB } from '../../runtime/byte-size.js'
import type { StoredCommit } from '../commit-log.js'
import { Status, tolerate } from './client/errors.js'
import type { Tree, Write } from './client/tree.js'
import { decodeNode, encodeNode, Path, type Head } from './layout.js'

/** Half of what a request may hold. */
const PART_BYTES = 512 * KIB
/** Few enough that a heartbeat does not wait long behind their answers. */
const READS_IN_FLIGHT = 32
const DELETES_PER_REQUEST = 200
const LOG_NODE_NAME = /^(\d+)(?:\.((\d+)-[^.]+)\.\d+)?$/

/** A commit in the log. */
export interface LoggedCommit extends StoredCommit {
  readonly version: number
  /** From {@link commitId}. */
  readonly id: string
  /** The id of the commit before it, if there is one. */
  readonly parent: string | undefined
}

interface CommitHeader extends Omit<LoggedCommit, 'version' | 'payload'> {
  readonly parts: number
}

/** Names one attempt to commit. `unique` must be so within the epoch, which is 0 for a founder. */
export function commitId(controllerEpoch: number, unique: string): string {
  return `${controllerEpoch}-${unique}`
}

function partPath(version: number, id: string, index: number): string {
  return `${Path.LOG}/${version}.${id}.${index}`
}

/** The writes that store `commit`: each of `parts` in a request of its own, and then `last`. */
export function writesOf({ version, id, parent, isWhole, payload }: LoggedCommit): {
  parts: { create: string; data: Buffer }[]
  last: Write
} {
  const parts = Array.from({ length: Math.floor(payload.length / PART_BYTES) }, (_, index) => ({
    create: partPath(version, id, index),
    data: payload.subarray(index * PART_BYTES, (index + 1) * PART_BYTES),
  }))
  const header: CommitHeader = { id, parent, isWhole, parts: parts.length }
  const data = Buffer.concat([encodeNode(header), payload.subarray(parts.length * PART_BYTES)])
  return { parts, last: { create: `${Path.LOG}/${version}`, data } }
}

/** The data of `count` nodes, or undefined if any is missing. */
async function readAll(
  tree: Tree,
  count: number,
  pathOf: (index: number) => string,
): Promise<Buffer[] | undefined> {
  const all: Buffer[] = []
  while (all.length < count) {
    const length = Math.min(READS_IN_FLIGHT, count - all.length)
    const reads = Array.from({ length }, (_, index) => tree.read(pathOf(all.length + index)))
    for (const node of await Promise.all(reads)) {
      if (node === undefined) return undefined
      all.push(node.data)
    }
  }
  return all
}

function parseCommitNode(version: number, data: Buffer): CommitHeader & { readonly end: Buffer } {
  const lineLength = data.indexOf('\n') + 1
  const header = decodeNode<CommitHeader>(`${Path.LOG}/${version}`, data.subarray(0, lineLength))
  return { ...header, end: data.subarray(lineLength) }
}

/** The commits from version `first` to `last`, or undefined if any has been trimmed. */
export async function readCommits(
  tree: Tree,
  first: number,
  last: number,
): Promise<LoggedCommit[] | undefined> {
  const nodes = await readAll(tree, last - first + 1, (index) => `${Path.LOG}/${first + index}`)
  if (nodes === undefined) return undefined
  const commits: LoggedCommit[] = []
  for (const data of nodes) {
    const version = first + commits.length
    const { parts: count, end, ...header } = parseCommitNode(version, data)
    const parts = await readAll(tree, count, (index) => partPath(version, header.id, index))
    if (parts === undefined) return undefined
    commits.push({ ...header, version, payload: Buffer.concat([...parts, end]) })
  }
  return commits
}

/** The id of the commit at `version`, unless there is none yet or it has been trimmed. */
export async function readCommitId(tree: Tree, version: number): Promise<string | undefined> {
  const node = await tree.read(`${Path.LOG}/${version}`)
  return node && parseCommitNode(version, node.data).id
}

/**
 * Deletes the commits before the last whole one, and the parts of commits that can never be applied.
 * Commits may go on meanwhile. It rejects once another controller has been elected.
 */
export async function sweepLog(tree: Tree, head: Head, controllerEpoch: number): Promise<void> {
  const appliedIds = new Map<number, string | undefined>()
  async function isGarbage(name: string): Promise<boolean> {
    const [, digits, id, epoch] = LOG_NODE_NAME.exec(name) ?? []
    const version = Number(digits)
    if (version < head.base) return true
    if (id === undefined) return false
    if (version > head.version) return Number(epoch) < controllerEpoch
    if (!appliedIds.has(version)) appliedIds.set(version, await readCommitId(tree, version))
    return id !== appliedIds.get(version)
  }

  const garbage: Write[] = []
  for (const name of (await tree.list(Path.LOG))?.children ?? []) {
    if (await isGarbage(name)) garbage.push({ delete: `${Path.LOG}/${name}` })
  }
  const fence = { check: Path.EPOCH, version: controllerEpoch }
  while (garbage.length > 0) await tree.write(fence, ...garbage.splice(0, DELETES_PER_REQUEST))
}

/** Writes a part, unless an attempt whose answer was lost has done so. */
export async function writePart(tree: Tree, ...writes: Write[]): Promise<void> {
  await tree.write(...writes).catch(tolerate(Status.NODE_EXISTS))
}
