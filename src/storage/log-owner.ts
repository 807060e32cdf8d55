// The file that says which topic a partition's directory belongs to.

import { join } from 'node:path'
import { readFile, replaceFile } from './file-access.js'
import type { FileSystem } from './file-system.js'

/** Kafka's file, in Kafka's format, with two lines added. */
const OWNER_FILE = 'partition.metadata'

/** The topic that a log belongs to. Its name may have been another topic's before. */
export interface LogOwner {
  /** A directory that was copied from another cluster must not pass for a deleted topic's. */
  readonly clusterId: string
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
  const [, topicId, clusterId, version] =
    text?.match(/topic_id: (\S+)\ncluster_id: (\S+)\ncreated_in_version: (\d+)/) ?? []
  if (topicId === undefined || clusterId === undefined) return undefined
  return { topicId, clusterId, createdInVersion: Number(version) }
}

/** Stores the owner durably. */
export function writeOwner(
  fileSystem: FileSystem,
  directory: string,
  { topicId, clusterId, createdInVersion }: LogOwner,
): Promise<void> {
  const content = `version: 0\ntopic_id: ${topicId}\ncluster_id: ${clusterId}\ncreated_in_version: ${createdInVersion}\n`
  return replaceFile(fileSystem, join(directory, OWNER_FILE), content)
}
