import { Option } from 'commander'
import type { Admin, DeleteRecordsOptions, PartitionSelection } from '../../index.js'
import { moment, numberList, UsageError, wholeNumber } from '../arguments.js'
import { counted, table } from '../report.js'
import type { Subcommand } from './admin-command.js'

interface PartitionFlags {
  readonly partition?: readonly number[]
}

/** The `--partition` flag of commands that otherwise take all. */
export function partitionOption(): Option {
  return new Option('--partition <numbers>', 'only these, such as 0,2 (default: all)').argParser(
    numberList,
  )
}

/** Some partitions of each topic, or all of them. */
export function selectionOf(
  topics: readonly string[],
  { partition: numbers }: PartitionFlags,
): PartitionSelection {
  if (numbers === undefined) return { topics }
  return {
    partitions: topics.flatMap((topic) => numbers.map((partition) => ({ topic, partition }))),
  }
}

/** Where each partition starts and ends. */
async function extentsOf(
  admin: Admin,
  selection: PartitionSelection,
): Promise<{ topic: string; partition: number; startOffset: number; endOffset: number }[]> {
  const starts = await admin.listOffsets({ ...selection, at: 'earliest' })
  const partitions = starts.map(({ topic, partition }) => ({ topic, partition }))
  const ends = await admin.listOffsets({ partitions, at: 'latest' })
  return partitions.map((each, index) => ({
    ...each,
    startOffset: starts[index]!.offset,
    endOffset: ends[index]!.offset,
  }))
}

/** `odradek topics offsets`. */
export const offsets: Subcommand = {
  usage: 'offsets <topics...>',
  description: 'show where partitions start and end, or their offsets at a time',
  examples: ['topics offsets orders', 'topics offsets orders --time 2026-03-01T12:00Z'],
  flags: (command) =>
    command
      .addOption(partitionOption())
      .option(
        '--time <time>',
        'the first record at or after a time, or an age such as 90m',
        moment,
      ),
  async run({ admin }, topics: string[], flags: PartitionFlags & { time?: number }) {
    const selection = selectionOf(topics, flags)
    if (flags.time !== undefined) {
      const found = await admin.listOffsets({ ...selection, at: { timestamp: flags.time } })
      const rows = table(found, {
        TOPIC: ({ topic }) => topic,
        PARTITION: ({ partition }) => partition,
        OFFSET: ({ offset }) => offset,
        TIME: ({ timestamp }) => (timestamp === null ? '(end)' : new Date(timestamp).toJSON()),
      })
      return { json: found, text: [rows] }
    }
    const extents = await extentsOf(admin, selection)
    const rows = table(extents, {
      TOPIC: ({ topic }) => topic,
      PARTITION: ({ partition }) => partition,
      START: ({ startOffset }) => startOffset,
      END: ({ endOffset }) => endOffset,
    })
    return { json: extents, text: [rows] }
  },
}

interface DeleteRecordsFlags extends PartitionFlags {
  readonly beforeOffset?: number
  readonly beforeTime?: number
  readonly all?: boolean
}

function cutOf({
  beforeOffset,
  beforeTime,
  all,
}: DeleteRecordsFlags): DeleteRecordsOptions['before'] {
  if (beforeOffset !== undefined) return { offset: beforeOffset }
  if (beforeTime !== undefined) return { timestamp: beforeTime }
  if (all) return 'latest'
  throw new UsageError('Say which records: --before-offset, --before-time or --all.')
}

/** `odradek topics delete-records`. */
export const deleteRecords: Subcommand = {
  usage: 'delete-records <topic>',
  description: "delete a topic's oldest records",
  examples: [
    'topics delete-records orders --before-time 30d',
    'topics delete-records orders --partition 0 --before-offset 1000 --yes',
  ],
  isDestructive: true,
  flags: (command) =>
    command
      .addOption(partitionOption())
      .option('--before-offset <offset>', 'the first offset to keep', wholeNumber)
      .addOption(
        new Option(
          '--before-time <time>',
          'keep from the first record at or after a time, or an age such as 7d',
        )
          .argParser(moment)
          .conflicts('beforeOffset'),
      )
      .addOption(new Option('--all', 'keep none').conflicts(['beforeOffset', 'beforeTime'])),
  async run(session, topic: string, flags: DeleteRecordsFlags) {
    const { admin } = session
    const cut = cutOf(flags)
    const extents = await extentsOf(admin, selectionOf([topic], flags))
    const partitions = extents.map(({ partition }) => ({ topic, partition }))
    const offsets =
      cut !== 'latest' && 'offset' in cut
        ? partitions.map(() => cut.offset)
        : (await admin.listOffsets({ partitions, at: cut })).map(({ offset }) => offset)
    const plan = extents.map(({ partition, startOffset, endOffset }, index) => {
      if (offsets[index]! > endOffset) {
        throw new Error(
          `Partition ${partition} of ${topic} ends at offset ${endOffset}. Nothing was deleted.`,
        )
      }
      const newStart = Math.max(startOffset, offsets[index]!)
      return { topic, partition, previousStartOffset: startOffset, startOffset: newStart }
    })
    const rows = table(plan, {
      TOPIC: () => topic,
      PARTITION: ({ partition }) => partition,
      'OLD-START': ({ previousStartOffset }) => previousStartOffset,
      'NEW-START': ({ startOffset }) => startOffset,
    })
    const total = plan.reduce((sum, each) => sum + each.startOffset - each.previousStartOffset, 0)
    if (total > 0)
      await session.confirm(`delete up to ${counted(total, 'record')} of ${topic} for good`, rows)
    // By the offsets that were shown, so that records which came during the question stay.
    for (const offset of new Set(offsets)) {
      const cutHere = partitions.filter(
        (_, index) => offsets[index] === offset && offset > extents[index]!.startOffset,
      )
      if (cutHere.length > 0) await admin.deleteRecords({ partitions: cutHere, before: { offset } })
    }
    return { json: plan, text: [rows] }
  },
}
