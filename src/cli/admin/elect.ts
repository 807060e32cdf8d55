import type { Election, PartitionSelection, TopicPartition } from '../../index.js'
import { repeated, UsageError } from '../arguments.js'
import { counted, table } from '../report.js'
import type { Session, Subcommand } from './admin-command.js'
import { lookUp, namesOf, partitionColumns, partitionsOf } from './partitions.js'
import { partitionOption, selectionOf } from './topic-offsets.js'

interface ElectFlags {
  readonly topic?: string[]
  readonly partition?: number[]
  readonly unclean?: boolean
}

/** `cluster elect`. */
export const elect: Subcommand = {
  usage: 'elect',
  description: 'hand partitions to their preferred leaders, or force a leader on those with none',
  examples: ['cluster elect', 'cluster elect --unclean --topic orders --partition 3'],
  isDestructive: true,
  flags: (command) =>
    command
      .option('--topic <topic>', 'may be repeated (default: all)', repeated)
      .addOption(partitionOption())
      .option('--unclean', 'let a replica lead that is behind, and lose what it lacks'),
  async run(session, flags: ElectFlags) {
    if (flags.topic === undefined && flags.partition !== undefined) {
      throw new UsageError('--partition needs --topic.')
    }
    const selection = flags.topic === undefined ? {} : selectionOf(flags.topic, flags)
    const elections = await session.admin.electLeaders(
      flags.unclean
        ? { type: 'unclean', partitions: await agreedLosses(session, flags, selection) }
        : selection,
    )
    const ending = (wanted: Election['outcome']): Election[] =>
      elections.filter(({ outcome }) => outcome === wanted)
    const [elected, unavailable] = [ending('elected'), ending('unavailable')]
    const summary = `Elected ${counted(elected.length, 'leader')}.`
    if (unavailable.length > 0) {
      const cause = flags.unclean ? 'No replica is up' : 'The preferred leader is not in sync'
      throw new Error(`${summary} ${cause} for ${namesOf(unavailable)}.`)
    }
    const rows = table(elected, { ...partitionColumns, LEADER: ({ leader }) => leader })
    return {
      json: elections,
      text: elected.length > 0 ? [rows, summary] : ['No election was needed.'],
    }
  },
}

/** Only what the user has seen is elected, and no partition that loses its leader meanwhile. */
async function agreedLosses(
  session: Session,
  { topic: topics }: ElectFlags,
  { partitions: named }: PartitionSelection,
): Promise<TopicPartition[]> {
  const { admin } = session
  const all = await (named === undefined ? partitionsOf(admin, topics) : lookUp(admin, named))
  const leaderless = all.filter(({ leader }) => leader === null)
  if (leaderless.length === 0) return []
  await session.confirm(
    `give ${counted(leaderless.length, 'partition')} a leader that is behind, and lose for good the records that it lacks`,
    table(leaderless, {
      ...partitionColumns,
      REPLICAS: ({ replicas }) => replicas,
      'LAST IN-SYNC': ({ inSyncReplicas }) => inSyncReplicas,
    }),
  )
  return leaderless
}
