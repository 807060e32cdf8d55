// What both metadata stores keep: a log of commits. Now and then a commit is stored whole, as all of
// the metadata rather than its changes, so that the ones before it can be deleted.

import { KIB } from '../runtime/byte-size.js'
import {
  applyChanges,
  changesOf,
  EMPTY_SNAPSHOT,
  type MetadataChange,
  type MetadataSnapshot,
  type TopicInfo,
} from './metadata-image.js'

/** A commit is stored whole when this much, and as much as the last whole one took, follows that. */
export const MIN_BYTES_BETWEEN_WHOLES = 256 * KIB

/** A commit as it is stored. */
export interface StoredCommit {
  readonly isWhole: boolean
  readonly payload: Buffer
}

/** The bytes of the last whole commit, and those of the commits after it. */
export interface LogSizes {
  readonly whole: number
  readonly since: number
}

/** The sizes of a log without commits. */
export const EMPTY_LOG: LogSizes = { whole: 0, since: 0 }

/** The sizes once a commit that takes `byteLength` is added. */
export function sizesAfter(sizes: LogSizes, isWhole: boolean, byteLength: number): LogSizes {
  return isWhole ? { whole: byteLength, since: 0 } : { ...sizes, since: sizes.since + byteLength }
}

/** The commit that holds all of `snapshot`. */
export function wholeCommit(snapshot: MetadataSnapshot): StoredCommit {
  return { isWhole: true, payload: Buffer.from(JSON.stringify(changesOf(snapshot))) }
}

/** What to store for `changes`, and the snapshot that follows once it is stored. */
export function planCommit(
  before: MetadataSnapshot,
  changes: readonly MetadataChange[],
  sizes: LogSizes,
): StoredCommit & { readonly after: MetadataSnapshot } {
  const after = applyChanges(before, changes, before.version + 1)
  if (sizes.since >= Math.max(sizes.whole, MIN_BYTES_BETWEEN_WHOLES)) {
    return { ...wholeCommit(after), after }
  }
  return { isWhole: false, payload: Buffer.from(JSON.stringify(changes)), after }
}

/**
 * The snapshot at `version`, which `commits` lead to from `before`. Topics, partitions, broker records
 * and settings that end up as they were keep their identity, even across a whole commit.
 */
export function replayCommits(
  before: MetadataSnapshot,
  commits: readonly StoredCommit[],
  version: number,
): MetadataSnapshot {
  const lastWhole = commits.findLastIndex(({ isWhole }) => isWhole)
  const changes = commits
    .slice(Math.max(lastWhole, 0))
    .flatMap(({ payload }) => JSON.parse(payload.toString()) as MetadataChange[])
  if (lastWhole < 0) return applyChanges(before, changes, version)
  const after = applyChanges(EMPTY_SNAPSHOT, changes, version)
  return {
    ...after,
    topics: reuseEntries(before.topics, after.topics, reuseTopic),
    brokerRecords: reuseEntries(before.brokerRecords, after.brokerRecords, reuse),
    brokerConfigs: reuseEntries(before.brokerConfigs, after.brokerConfigs, reuse),
  }
}

/** Compares as JSON, to which a field that is undefined and one that is absent are the same. */
function reuse<Value>(old: Value, fresh: Value): Value {
  return JSON.stringify(old) === JSON.stringify(fresh) ? old : fresh
}

function reuseTopic(old: TopicInfo, fresh: TopicInfo): TopicInfo {
  if (old.id !== fresh.id) return fresh
  if (reuse(old, fresh) === old) return old
  const partitions = fresh.partitions.map((info, index) =>
    reuse(old.partitions[index] ?? info, info),
  )
  return { ...fresh, config: reuse(old.config, fresh.config), partitions }
}

function reuseEntries<Key, Value>(
  old: ReadonlyMap<Key, Value>,
  fresh: ReadonlyMap<Key, Value>,
  choose: (old: Value, fresh: Value) => Value,
): ReadonlyMap<Key, Value> {
  const entries = Array.from(fresh, ([key, value]) => {
    const previous = old.get(key)
    return [key, previous === undefined ? value : choose(previous, value)] as const
  })
  const isSame = old.size === fresh.size && entries.every(([key, value]) => old.get(key) === value)
  return isSame ? old : new Map(entries)
}
