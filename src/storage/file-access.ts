// Whole reads and writes, built from the file system's partial ones.

import { dirname } from 'node:path'
import { hasCode, type File, type FileSystem, type OpenOptions } from './file-system.js'

/** Fills `buffer`, and returns it or, where the file ends first, the part that was filled. */
export async function readFully(file: File, position: number, buffer: Buffer): Promise<Buffer> {
  let filled = 0
  while (filled < buffer.length) {
    const read = await file.read(buffer.subarray(filled), position + filled)
    if (read === 0) return buffer.subarray(0, filled)
    filled += read
  }
  return buffer
}

/** Writes every chunk, carrying on after a short write. */
export async function writeFully(
  file: File,
  chunks: readonly Uint8Array[],
  start: number,
): Promise<void> {
  let position = start
  for (let rest = chunks; rest.length > 0;) {
    const written = await file.write(rest, position)
    if (written === 0) throw new Error('The file system accepted no bytes.')
    position += written
    rest = dropBytes(rest, written)
  }
}

function dropBytes(chunks: readonly Uint8Array[], byteLength: number): Uint8Array[] {
  let left = byteLength
  for (const [index, chunk] of chunks.entries()) {
    if (left < chunk.length) return [chunk.subarray(left), ...chunks.slice(index + 1)]
    left -= chunk.length
  }
  return []
}

/** Opens a file for the duration of `action`. */
export async function withFile<Result>(
  fileSystem: FileSystem,
  path: string,
  options: OpenOptions,
  action: (file: File) => Promise<Result>,
): Promise<Result> {
  const file = await fileSystem.open(path, options)
  try {
    return await action(file)
  } finally {
    await file.close()
  }
}

/** Makes an empty file, unless there is one of that name. */
export function createFile(fileSystem: FileSystem, path: string): Promise<void> {
  return withFile(fileSystem, path, { create: true }, async () => {})
}

/**
 * Renames, also on a disk so full that the directory cannot take another name: it then removes
 * the files that `findExpendable` lists, and tries once more.
 */
export async function renameMakingRoom(
  fileSystem: FileSystem,
  from: string,
  to: string,
  findExpendable: () => Promise<readonly string[]>,
): Promise<void> {
  try {
    await fileSystem.rename(from, to)
  } catch (error) {
    if (!hasCode(error, 'ENOSPC', 'EDQUOT')) throw error
    for (const path of await findExpendable()) await fileSystem.remove(path)
    await fileSystem.rename(from, to)
  }
}

/** A file's content, or undefined if there is no such file. */
export async function readFile(fileSystem: FileSystem, path: string): Promise<Buffer | undefined> {
  try {
    return await withFile(fileSystem, path, {}, async (file) =>
      readFully(file, 0, Buffer.allocUnsafe(await file.size())),
    )
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined
    throw error
  }
}

/** Replaces a file durably. A crash at any step leaves the old content or the new. */
export async function replaceFile(
  fileSystem: FileSystem,
  path: string,
  content: string,
): Promise<void> {
  const draft = `${path}.tmp`
  await withFile(fileSystem, draft, { create: true }, async (file) => {
    await file.truncate(0)
    await writeFully(file, [Buffer.from(content)], 0)
    await file.sync()
  })
  await fileSystem.rename(draft, path)
  await fileSystem.syncDirectory(dirname(path))
}
