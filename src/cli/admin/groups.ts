import { Option, type Command } from 'commander'
import type { GroupDescription, OffsetReset, PartitionSelection, ResetTarget } from '../../index.js'
import { logOffset, moment, repeated, signedNumber, UsageError } from '../arguments.js'
import { counted, table, type Report, type Table } from '../report.js'
import type { Terminal } from '../terminal.js'
import { defineAdminCommand, deleteEach, type Subcommand } from './admin-command.js'
import { partitionOption, selectionOf } from './topic-offsets.js'

const list: Subcommand = {
  usage: 'list',
  description: 'list the groups',
  examples: ['groups list'],
  flags: (command) => command.option('-q, --names', 'print only the names, one a line'),
  async run({ admin }, { names }: { names?: boolean }) {
    const groups = await admin.listGroups()
    const overview = table(groups, {
      GROUP: ({ groupId }) => groupId,
      STATE: ({ state }) => state,
      TYPE: ({ type }) => type,
      PROTOCOL: ({ protocolType }) => protocolType,
    })
    return { json: groups, text: [names ? groups.map(({ groupId }) => groupId) : overview] }
  },
}

const describe: Subcommand = {
  usage: 'describe [groups...]',
  description: 'show the members, offsets and lag of some groups, or of all',
  examples: ['groups describe billing', "groups describe billing --json | jq '.[0].lag'"],
  async run({ admin }, groupIds: string[]) {
    const groups = await admin.describeGroups({
      groupIds: groupIds.length > 0 ? groupIds : undefined,
    })
    return { json: groups, text: groups.flatMap(descriptionOf) }
  },
}

function descriptionOf(group: GroupDescription): Report['text'] {
  const { groupId, state, members, partitions, lag, assignor } = group
  const facts = [
    state,
    counted(members.length, 'member'),
    `lag ${lag ?? 'unknown'}`,
    `coordinator ${group.coordinator}`,
    ...(assignor ? [`assignor ${assignor}`] : []),
  ]
  const tables = [
    table(partitions, {
      TOPIC: ({ topic }) => topic,
      PARTITION: ({ partition }) => partition,
      COMMITTED: ({ committedOffset }) => committedOffset,
      END: ({ endOffset }) => endOffset,
      LAG: (each) => each.lag,
      MEMBER: ({ memberId }) => memberId,
    }),
    table(members, {
      MEMBER: ({ memberId }) => memberId,
      CLIENT: ({ clientId }) => clientId,
      HOST: ({ host }) => host,
      INSTANCE: ({ groupInstanceId }) => groupInstanceId,
      PARTITIONS: ({ assignment }) => assignment.length,
    }),
  ]
  return [`Group ${groupId}: ${facts.join(', ')}`, ...tables.filter(({ rows }) => rows.length > 0)]
}

interface TopicFlags {
  readonly topic?: readonly string[]
  readonly partition?: readonly number[]
}

interface ResetFlags extends TopicFlags {
  readonly to?: number | 'earliest' | 'latest'
  readonly toTime?: number
  readonly shiftBy?: number
  readonly dryRun?: boolean
}

function partitionsOf(flags: TopicFlags): PartitionSelection {
  if (flags.topic !== undefined) return selectionOf(flags.topic, flags)
  if (flags.partition !== undefined) throw new UsageError('--partition needs --topic.')
  return {}
}

function targetOf({ to, toTime, shiftBy }: ResetFlags): ResetTarget {
  if (to !== undefined) return typeof to === 'number' ? { offset: to } : to
  if (toTime !== undefined) return { timestamp: toTime }
  if (shiftBy !== undefined) return { shift: shiftBy }
  throw new UsageError('Say where to: --to, --to-time or --shift-by.')
}

function resetTable(resets: readonly OffsetReset[]): Table {
  return table(resets, {
    TOPIC: ({ topic }) => topic,
    PARTITION: ({ partition }) => partition,
    OLD: ({ previousOffset }) => previousOffset,
    NEW: ({ offset }) => offset,
    ...(resets.some(({ isClamped }) => isClamped) && {
      NOTE: ({ isClamped }: OffsetReset) => (isClamped ? 'the nearest offset in the log' : null),
    }),
  })
}

const reset: Subcommand = {
  usage: 'reset <group>',
  description: 'move the offsets of a group that has no members',
  examples: [
    'groups reset billing --to earliest',
    'groups reset billing --topic orders --to-time 2h --dry-run',
    'groups reset billing --topic orders --partition 3 --shift-by 1 --yes',
  ],
  isDestructive: true,
  flags: (command) =>
    command
      .option('--topic <topic>', 'may be repeated (default: all that it has offsets for)', repeated)
      .addOption(partitionOption())
      .option('--to <offset>', 'earliest, latest or a number', logOffset)
      .addOption(
        new Option('--to-time <time>', '2026-03-01T12:00Z, or an age such as 90m')
          .argParser(moment)
          .conflicts('to'),
      )
      .addOption(
        new Option('--shift-by <count>', 'forwards or, if negative, back')
          .argParser(signedNumber)
          .conflicts(['to', 'toTime']),
      )
      .option('--dry-run', 'only show the new offsets'),
  async run(session, groupId: string, flags: ResetFlags & { yes?: boolean }) {
    const request = { groupId, ...partitionsOf(flags), to: targetOf(flags) }
    if (flags.dryRun || !flags.yes) {
      const plan = await session.admin.resetGroupOffsets({ ...request, dryRun: true })
      if (flags.dryRun)
        return { json: plan, text: [resetTable(plan), 'That was a dry run. Nothing was changed.'] }
      const action = `move ${counted(plan.length, 'offset')} of ${groupId}, so it may skip or repeat records`
      await session.confirm(action, resetTable(plan))
    }
    const resets = await session.admin.resetGroupOffsets(request)
    return { json: resets, text: [resetTable(resets)] }
  },
}

const deleteOffsets: Subcommand = {
  usage: 'delete-offsets <group>',
  description: "delete a group's offsets for topics that it no longer reads",
  examples: ['groups delete-offsets billing --topic old-orders'],
  isDestructive: true,
  flags: (command) =>
    command
      .requiredOption('--topic <topic>', 'may be repeated', repeated)
      .addOption(partitionOption()),
  async run(session, groupId: string, flags: TopicFlags & { topic: string[] }) {
    const numbers =
      flags.partition === undefined ? '' : `partition ${flags.partition.join(', ')} of `
    const what = `the offsets of ${groupId} for ${numbers}${flags.topic.join(', ')}`
    const request = { groupId, ...partitionsOf(flags) }
    await session.confirm(`delete ${what}`)
    await session.admin.deleteGroupOffsets(request)
    return { json: request, text: [`Deleted ${what}.`] }
  },
}

const remove: Subcommand = {
  usage: 'delete <groups...>',
  description: 'delete groups that have no members, with their offsets',
  examples: ['groups delete billing'],
  isDestructive: true,
  async run(session, given: string[]) {
    const groupIds = [...new Set(given)]
    await session.confirm(`delete ${groupIds.join(', ')} and every offset committed there`)
    return deleteEach('group', groupIds, (groupId) => session.admin.deleteGroup({ groupId }))
  },
}

/** Adds `odradek groups`. */
export function define(program: Command, terminal: Terminal): void {
  defineAdminCommand(
    program,
    terminal,
    {
      name: 'groups',
      description: 'list consumer groups, show their lag, and reset or delete them',
    },
    [list, describe, reset, deleteOffsets, remove],
  )
}
