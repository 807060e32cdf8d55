import { readFile } from 'node:fs/promises'
import type { Admin } from '../../index.js'
import type { Target } from './moves.js'
import { nameOf } from './partitions.js'

const FORM = '{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[1,2,3]}]}'

type Entry = Partial<Record<keyof Target | 'log_dirs', unknown>> | null

/** An entry of the file. */
export interface FileTarget extends Target {
  /** For each replica, its path or `any`. May be empty. */
  readonly directories: readonly unknown[]
}

/** Reads the JSON file of `kafka-reassign-partitions`. Fields that it does not know are ignored. */
export async function readReassignmentFile(path: string): Promise<FileTarget[]> {
  const text = new TextDecoder().decode(await readFile(path))
  const malformed = (problem: string, cause?: unknown): Error =>
    new Error(`${path} ${problem}. It must look like ${FORM}`, { cause })
  let parsed: { version?: unknown; partitions?: unknown } | null
  try {
    parsed = JSON.parse(text) as typeof parsed
  } catch (error) {
    throw malformed(`is not JSON (${(error as Error).message})`, error)
  }
  if ((parsed?.version ?? 1) !== 1) throw malformed('has another version than 1')
  if (!Array.isArray(parsed?.partitions)) throw malformed('has no list of partitions')
  return (parsed.partitions as Entry[]).map((entry, index) => {
    const { topic, partition, replicas, log_dirs: directories } = entry ?? {}
    if (typeof topic !== 'string' || !isNumber(partition) || !isNumberList(replicas)) {
      throw malformed(`lacks a topic, a partition or replicas in entry ${index + 1}`)
    }
    return { topic, partition, replicas, directories: [directories ?? []].flat() }
  })
}

/**
 * The targets without their directories. Kafka's tool writes those into its files for a rollback.
 * Throws for one that is not its broker's only directory, since no choice is made among them.
 */
export async function withoutDirectories(
  admin: Admin,
  entries: readonly FileTarget[],
): Promise<Target[]> {
  const namesAny = entries.some(({ directories }) => directories.some((path) => path !== 'any'))
  const existing = namesAny ? await admin.describeLogDirs({ topics: [] }) : []
  return entries.map(({ directories, ...target }) => {
    const isMoot = (wanted: unknown, index: number): boolean =>
      wanted === 'any' ||
      existing.every(({ brokerId, path }) => brokerId !== target.replicas[index] || path === wanted)
    if (directories.every(isMoot)) return target
    throw new Error(
      `The log_dirs of ${nameOf(target)} must each be "any", or that broker's only directory.`,
    )
  })
}

function isNumber(value: unknown): value is number {
  return Number.isInteger(value)
}

function isNumberList(value: unknown): value is number[] {
  return Array.isArray(value) && value.length > 0 && value.every(isNumber)
}
