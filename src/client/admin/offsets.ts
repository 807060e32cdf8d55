import { DeleteRecords } from '../../protocol/apis/delete-records.js'
import { IsolationLevel } from '../../protocol/apis/fetch.js'
import { ListOffsets, OffsetQuery } from '../../protocol/apis/list-offsets.js'
import { ErrorCode, errorName, type KafkaError } from '../../protocol/errors.js'
import {
  boolean,
  checkOptions,
  either,
  integer,
  oneOf,
  required,
  type Rule,
  type Rules,
} from '../../runtime/options.js'
import { TopicGroups } from '../cluster/topic-groups.js'
import { CONSUMER_REPLICA_ID } from '../consumer/offset-lookup.js'
import { nameOf, type TopicPartition } from '../consumer/record.js'
import type { Abortable } from '../waiters.js'
import { dispatch, type Ask } from './dispatch.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules, only } from './option-rules.js'
import {
  checkSelection,
  select,
  selectionRules,
  type LocatedPartition,
  type PartitionSelection,
} from './partition-selection.js'
import { leaders, type Absences } from './routes.js'

/**
 * A place in a partition: its first record, its end, or the first record at or after a time (a
 * `Date`, or milliseconds since the epoch). If no record is that late, a time means the end.
 */
export type LogPosition = 'earliest' | 'latest' | { readonly timestamp: number | Date }

/** Which offsets to look up. */
export interface ListOffsetsOptions extends PartitionSelection, Abortable {
  readonly at: LogPosition
  /** With `read_committed`, a partition ends at its first open transaction. Default: `read_uncommitted`. */
  readonly isolationLevel?: 'read_committed' | 'read_uncommitted'
  /** Leaves out the partitions that have no leader, rather than waiting for one. Default: false. */
  readonly skipLeaderless?: boolean
}

/** An offset that was looked up. */
export interface ListedOffset extends TopicPartition {
  readonly offset: number
  /** The time of the record that a search by time found. Otherwise null. */
  readonly timestamp: number | null
}

/** Which records to delete. */
export interface DeleteRecordsOptions extends PartitionSelection, Abortable {
  /** The first record to keep. `'latest'` deletes all that are there when the call starts. */
  readonly before: Exclude<LogPosition, 'earliest'> | { readonly offset: number }
}

/** Where a partition starts after records were deleted. */
export interface LogStart extends TopicPartition {
  readonly startOffset: number
}

/** Offsets by the partitions that they were looked up for. */
export type FoundOffsets = Map<LocatedPartition, ListedOffset>

interface LookupOptions {
  readonly isolationLevel?: keyof typeof IsolationLevel
  readonly absences?: Absences
}

const natural = integer(0, Number.MAX_SAFE_INTEGER)
const timeRule = only('timestamp', {
  expected: 'a Date or milliseconds, from 1970 on',
  accepts: (value) => natural.accepts(value instanceof Date ? value.getTime() : value),
})
/** Accepts `{ offset }`. */
export const offsetRule: Rule = only('offset', natural)
/** Accepts a {@link LogPosition}. */
export const positionRule: Rule = either(oneOf('earliest', 'latest'), timeRule)

const listRules: Rules<ListOffsetsOptions> = {
  ...abortableRules,
  ...selectionRules,
  at: required(positionRule),
  isolationLevel: oneOf(...Object.keys(IsolationLevel)),
  skipLeaderless: boolean,
}
const deleteRules: Rules<DeleteRecordsOptions> = {
  ...abortableRules,
  ...selectionRules,
  before: required(either(oneOf('latest'), either(offsetRule, timeRule))),
}

/** See `Admin.listOffsets`. */
export async function listOffsets(
  parts: AdminParts,
  options: ListOffsetsOptions,
): Promise<ListedOffset[]> {
  const { at, isolationLevel, skipLeaderless, signal } = checkOptions(
    'listOffsets',
    options,
    listRules,
  )
  checkSelection('listOffsets', options)
  const absences = skipLeaderless ? 'skipLeaderless' : 'fail'
  return Operation.run(parts, 'Could not list offsets', signal, async (operation) => {
    const partitions = await select(operation, options)
    const found = await offsetsAt(operation, partitions, at, { isolationLevel, absences })
    return partitions.flatMap((partition) => found.get(partition) ?? [])
  })
}

/** Looks up a position in each partition, with one request to each leader, or two for a time. */
export async function offsetsAt(
  operation: Operation,
  partitions: readonly LocatedPartition[],
  at: LogPosition,
  { isolationLevel = 'read_uncommitted', absences }: LookupOptions = {},
): Promise<FoundOffsets> {
  const lookUp = (timestamp: number, wanted: Iterable<LocatedPartition>): Promise<FoundOffsets> =>
    dispatch(
      operation,
      leaders(absences),
      wanted,
      askForOffsets(operation, timestamp, isolationLevel),
    )
  if (typeof at === 'string') return lookUp(OffsetQuery[at], partitions)
  // The end comes first, so that a record written in between is not taken for an earlier one.
  const ends = await lookUp(OffsetQuery.latest, partitions)
  const found = await lookUp(Number(at.timestamp), ends.keys())
  for (const [partition, { offset }] of found)
    if (offset < 0) found.set(partition, ends.get(partition)!)
  return found
}

function askForOffsets(
  operation: Operation,
  timestamp: number,
  isolationLevel: keyof typeof IsolationLevel,
): Ask<LocatedPartition, ListedOffset> {
  return async (exchange, share) => {
    const asked = new TopicGroups(share)
    const { topics } = await exchange.request(ListOffsets, {
      replicaId: CONSUMER_REPLICA_ID,
      isolationLevel: IsolationLevel[isolationLevel],
      timeoutMs: operation.config.requestTimeoutMs,
      topics: asked.map((name, _id, items) => ({
        name,
        partitions: items.map(({ partition }) => ({ partitionIndex: partition, timestamp })),
      })),
    })
    return topics.flatMap(({ name: topic, partitions }) =>
      partitions.map(({ partitionIndex: partition, errorCode, offset, timestamp: time }) => [
        asked.of(topic).get(partition),
        partitionError(operation, { topic, partition }, errorCode) ?? {
          topic,
          partition,
          offset,
          timestamp: timestamp < 0 || time < 0 ? null : time,
        },
      ]),
    )
  }
}

/** See `Admin.deleteRecords`. */
export async function deleteRecords(
  parts: AdminParts,
  options: DeleteRecordsOptions,
): Promise<LogStart[]> {
  const { before, signal } = checkOptions('deleteRecords', options, deleteRules)
  checkSelection('deleteRecords', options)
  return Operation.run(parts, 'Could not delete records', signal, async (operation) => {
    const partitions = await select(operation, options)
    const cutOf = await cutsBefore(operation, partitions, before)
    const starts = await dispatch(operation, leaders(), partitions, askToDelete(operation, cutOf))
    return partitions.map((partition) => starts.get(partition)!)
  })
}

/** Settles every offset first: a retry must not reach further, nor a bad one stop the work halfway. */
async function cutsBefore(
  operation: Operation,
  partitions: readonly LocatedPartition[],
  before: DeleteRecordsOptions['before'],
): Promise<(partition: LocatedPartition) => number> {
  if (before === 'latest' || 'timestamp' in before) {
    const found = await offsetsAt(operation, partitions, before)
    return (partition) => found.get(partition)!.offset
  }
  for (const end of (await offsetsAt(operation, partitions, 'latest')).values()) {
    if (before.offset <= end.offset) continue
    const reason = `${nameOf(end)} ends at offset ${end.offset}, before ${before.offset}`
    throw operation.refusal(ErrorCode.OFFSET_OUT_OF_RANGE, reason)
  }
  return () => before.offset
}

function askToDelete(
  operation: Operation,
  cutOf: (partition: LocatedPartition) => number,
): Ask<LocatedPartition, LogStart> {
  return async (exchange, share) => {
    const asked = new TopicGroups(share)
    const { topics } = await exchange.request(DeleteRecords, {
      timeoutMs: operation.config.requestTimeoutMs,
      topics: asked.map((name, _id, items) => ({
        name,
        partitions: items.map((item) => ({ partitionIndex: item.partition, offset: cutOf(item) })),
      })),
    })
    return topics.flatMap(({ name: topic, partitions }) =>
      partitions.map(({ partitionIndex: partition, errorCode, lowWatermark }) => [
        asked.of(topic).get(partition),
        errorCode === ErrorCode.POLICY_VIOLATION
          ? operation.refusal(
              errorCode,
              `the cleanup.policy of topic "${topic}" does not include delete`,
            )
          : (partitionError(operation, { topic, partition }, errorCode) ?? {
              topic,
              partition,
              startOffset: lowWatermark,
            }),
      ]),
    )
  }
}

/** The error for any code but NONE in a broker's answer about a partition. */
export function partitionError(
  operation: Operation,
  partition: TopicPartition,
  errorCode: number,
): KafkaError | undefined {
  if (errorCode === ErrorCode.NONE) return undefined
  return operation.errorOf(errorCode, `${errorName(errorCode)} for ${nameOf(partition)}`)
}
