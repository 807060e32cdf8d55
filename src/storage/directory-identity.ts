import { dirname, join } from 'node:path'
import { OdradekError } from '../runtime/errors.js'
import { hasCode, type FileSystem } from './file-system.js'
import { readState, writeState } from './state-file.js'

const IDENTITY_FILE = 'odradek.json'
/** Raised by any change to the files that an older broker would misread. */
const FORMAT_VERSION = 2

/** Whose data a directory holds. It is fixed when the directory is first used. */
export interface DirectoryIdentity {
  readonly clusterId: string
  readonly nodeId: number
  /** Tells a wiped directory from the one that a node had before. */
  readonly directoryId: string
}

/** Any part of the path may be new: made by the user, or by a start that was killed. */
async function syncAncestors(fileSystem: FileSystem, directory: string): Promise<void> {
  for (let path = directory; dirname(path) !== path; path = dirname(path)) {
    await fileSystem.syncDirectory(dirname(path)).catch((error: unknown) => {
      // Where the broker may not even look, or nothing can be written, it has made nothing.
      if (!hasCode(error, 'EACCES', 'EPERM', 'EROFS', 'EINVAL')) throw error
    })
  }
}

/**
 * Reads a directory's identity, or gives it `fresh` if it has none. Refuses a directory of another
 * format or node, and one that has no identity although it `holdsData`.
 */
export async function establishIdentity(
  fileSystem: FileSystem,
  directory: string,
  fresh: DirectoryIdentity,
  holdsData: boolean,
): Promise<DirectoryIdentity> {
  const path = join(directory, IDENTITY_FILE)
  const refuse = (problem: string): OdradekError =>
    new OdradekError('DATA_DIRECTORY_MISMATCH', `The data directory ${directory} ${problem}`)
  const stored = await readState<DirectoryIdentity & { formatVersion: number }>(
    fileSystem,
    path,
    'Restore it from a copy.',
  )
  if (stored === undefined) {
    if (holdsData) {
      throw refuse(`holds data, but no ${IDENTITY_FILE}. Use an empty directory of its own.`)
    }
    await syncAncestors(fileSystem, directory)
    await writeState(fileSystem, path, { formatVersion: FORMAT_VERSION, ...fresh })
    return fresh
  }
  const { formatVersion, ...identity } = stored
  if (formatVersion !== FORMAT_VERSION) {
    const remedy = formatVersion > FORMAT_VERSION ? 'Upgrade Odradek.' : 'Use a new directory.'
    throw refuse(`has format ${formatVersion}, but this broker reads ${FORMAT_VERSION}. ${remedy}`)
  }
  if (identity.nodeId !== fresh.nodeId) {
    throw refuse(
      `belongs to node ${identity.nodeId}, not ${fresh.nodeId}. Set node.id=${identity.nodeId}.`,
    )
  }
  // A killed process may have left names here that it had not yet synced.
  await fileSystem.syncDirectory(directory)
  return identity
}
