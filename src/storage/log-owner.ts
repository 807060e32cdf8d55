// The file that says which topic a partition's directory belongs to.

import { join } from 'node:path'
import { readFile, replaceFile } from './file-access.js'
import type { FileSystem } from './file-system.js'

/** Kafka's file, in Kafka's format, with one line added. */
const OWNER_FILE = 'partition.metadata'

/** The topic that a log belongs to. Its name may have been another topic's before. */
export interface LogOwner {
  readonly topicId: string
  /** The version of the metadata that made the topic. */
  readonly createdInVersion: number
}

/** The owner of the log in `directory`, if one is stored. */
export async function readOwner(
  fileSystem: FileSystem,
  directory: string,
): Promise<LogOwner | undefined> {
  const text = (await readFile(fileSystem, join(directory, OWNER_FILE)))?.toString()
  const [, topicId, version] = text?.match(/topic_id: (\S+)\ncreated_in_version: (\d+)/) ?? []
  return topicId === undefined ? undefined : { topicId, createdInVersion: Number(version) }
}

/** Stores the owner durably. */
export function writeOwner(
  fileSystem: FileSystem,
  directory: string,
  { topicId, createdInVersion }: LogOwner,
): Promise<void> {
  const content = `version: 0\ntopic_id: ${topicId}\ncreated_in_version: ${createdInVersion}\n`
  return replaceFile(fileSystem, join(directory, OWNER_FILE), content)
}
