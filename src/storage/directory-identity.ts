import { dirname, join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { OdradekError } from '../runtime/errors.js'
import { hasCode, type FileSystem } from './file-system.js'
import { readState, writeState } from './state-file.js'

const IDENTITY_FILE = 'odradek.json'
/** Raised by any change to the files that an older broker would misread. */
const FORMAT_VERSION = 1

/** Whose data a directory holds. */
export interface DirectoryIdentity {
  readonly clusterId: string
  readonly nodeId: number
  /** Tells a wiped directory from the one that a node had before. */
  readonly directoryId: string
  /** Whether its metadata is in ZooKeeper, rather than in a log of its own. */
  readonly isClustered: boolean
}

/** Decides a directory's identity, given the one that it has, or throws to refuse the directory. */
export type Identify = (
  stored: DirectoryIdentity | undefined,
) => DirectoryIdentity | Promise<DirectoryIdentity>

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
 * Gives a directory, durably, the identity that `identify` decides on. Refuses one of another
 * format, and one that has no identity although it `holdsData`.
 */
export async function establishIdentity(
  fileSystem: FileSystem,
  directory: string,
  identify: Identify,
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
  let known: DirectoryIdentity | undefined
  if (stored !== undefined) {
    const { formatVersion, ...rest } = stored
    if (formatVersion !== FORMAT_VERSION) {
      const remedy = formatVersion > FORMAT_VERSION ? 'Upgrade Odradek.' : 'Use a new directory.'
      throw refuse(
        `has format ${formatVersion}, but this broker reads ${FORMAT_VERSION}. ${remedy}`,
      )
    }
    known = rest
    // A killed process may have left names here that it had not yet synced.
    await fileSystem.syncDirectory(directory)
  } else if (holdsData) {
    throw refuse(`holds data, but no ${IDENTITY_FILE}. Use an empty directory of its own.`)
  }
  const identity = await identify(known)
  if (known === undefined) await syncAncestors(fileSystem, directory)
  if (!isDeepStrictEqual(identity, known)) {
    await writeState(fileSystem, path, { formatVersion: FORMAT_VERSION, ...identity })
  }
  return identity
}
