// The file that says which topic a partition's directory belongs to.

import { join } from 'node:path'
import { readFile, replaceFile } from './file-access.js'
import type { FileSystem } from './file-system.js'

/** Kafka's file, in Kafka's format. */
const OWNER_FILE = 'partition.metadata'

/** The id of the topic whose log is in `directory`, if one is stored. */
export async function readTopicId(
  fileSystem: FileSystem,
  directory: string,
): Promise<string | undefined> {
  const text = (await readFile(fileSystem, join(directory, OWNER_FILE)))?.toString()
  return text?.match(/^topic_id: (\S+)/m)?.[1]
}

/** Stores the id durably. */
export function writeTopicId(
  fileSystem: FileSystem,
  directory: string,
  topicId: string,
): Promise<void> {
  return replaceFile(fileSystem, join(directory, OWNER_FILE), `version: 0\ntopic_id: ${topicId}`)
}
