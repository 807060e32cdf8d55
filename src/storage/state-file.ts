// Small JSON files that are replaced whole and carry a checksum.

import { crc32c } from '../records/crc32c.js'
import { DamageError } from './errors.js'
import { readFile, replaceFile } from './file-access.js'
import type { FileSystem } from './file-system.js'

function checksumOf(json: string): number {
  return crc32c(Buffer.from(json))
}

/** Stores `content` durably. A crash leaves either it or what was stored before. */
export function writeState(fileSystem: FileSystem, path: string, content: object): Promise<void> {
  const json = JSON.stringify(content)
  return replaceFile(fileSystem, path, `{"checksum":${checksumOf(json)},"content":${json}}\n`)
}

/** What {@link writeState} stored, or undefined if nothing. Damage is reported with `remedy`. */
export async function readState<Content>(
  fileSystem: FileSystem,
  path: string,
  remedy: string,
): Promise<Content | undefined> {
  const bytes = await readFile(fileSystem, path)
  if (bytes === undefined) return undefined
  try {
    const stored = JSON.parse(bytes.toString()) as { checksum: number; content: Content }
    if (stored.checksum === checksumOf(JSON.stringify(stored.content))) return stored.content
  } catch {
    throw new DamageError(path, 'it is not the JSON that was written', remedy)
  }
  throw new DamageError(path, 'its checksum does not match', remedy)
}
