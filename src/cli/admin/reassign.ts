import { InvalidArgumentError, Option } from 'commander'
import type { Admin, PartitionSelection } from '../../index.js'
import { once, UsageError, wholeNumber } from '../arguments.js'
import { counted, table, type Report } from '../report.js'
import type { Terminal } from '../terminal.js'
import type { Session, Subcommand } from './admin-command.js'
import {
  addedBy,
  bytesToCopy,
  checkedReductions,
  moveOf,
  movesTable,
  MoveWatcher,
  sizeOf,
  type Move,
  type Target,
} from './moves.js'
import { byName, lookUp, nameOf, partitionColumns } from './partitions.js'
import { readReassignmentFile, withoutDirectories } from './reassignment-file.js'

interface WaitFlags {
  readonly wait?: boolean
  readonly timeout?: number
}

interface ReassignFlags extends WaitFlags {
  readonly topic?: string
  readonly partition?: number
  readonly replicas?: number[]
  readonly file?: string
  readonly cancel?: boolean
}

/** `cluster reassign`. */
export const reassign = (terminal: Terminal): Subcommand => ({
  usage: 'reassign',
  description: 'move partitions to the brokers that you name, or call moves off',
  examples: [
    'cluster reassign --topic orders --partition 0 --replicas 2,3,4 --wait',
    'cluster reassign --file plan.json',
    'cluster reassign --cancel',
  ],
  isDestructive: true,
  flags: (command) =>
    command
      .option('--topic <topic>', 'the topic', once(String))
      .option('--partition <number>', 'its partition', once(wholeNumber))
      .option(
        '--replicas <brokers>',
        'such as 2,3,4, with the preferred leader first',
        once(replicaList),
      )
      .addOption(
        new Option('--file <file>', 'many moves, in the JSON of kafka-reassign-partitions')
          .argParser(once(String))
          .conflicts(['topic', 'partition', 'replicas']),
      )
      .addOption(
        new Option('--cancel', 'call off those moves (default: all)').conflicts([
          'replicas',
          'wait',
        ]),
      )
      .option('--wait', 'end only when the partitions have arrived'),
  async run(session, flags: ReassignFlags) {
    const { admin } = session
    if (flags.cancel) return cancel(admin, await selectionOf(flags))
    const moves = await agreedMoves(session, await targetsOf(admin, flags))
    await admin.reassignPartitions({ partitions: moves })
    if (flags.wait)
      await new MoveWatcher(admin, terminal, moves.length, flags.timeout).follow(moves)
    const summary = `${flags.wait ? 'Moved' : 'Began to move'} ${counted(moves.length, 'partition')}.`
    return { json: moves, text: [movesTable(moves), summary] }
  },
})

function replicaList(text: string): number[] {
  const ids = text.split(',').map(wholeNumber)
  if (new Set(ids).size < ids.length) throw new InvalidArgumentError('It names a broker twice.')
  return ids
}

async function targetsOf(
  admin: Admin,
  { topic, partition, replicas, file }: ReassignFlags,
): Promise<Target[]> {
  if (file !== undefined) return withoutDirectories(admin, await readReassignmentFile(file))
  if (topic === undefined || partition === undefined || replicas === undefined) {
    throw new UsageError('Say what to move: --topic, --partition and --replicas, or --file.')
  }
  return [{ topic, partition, replicas }]
}

async function selectionOf({ topic, partition, file }: ReassignFlags): Promise<PartitionSelection> {
  if (file !== undefined) return { partitions: await readReassignmentFile(file) }
  if (topic !== undefined) {
    return partition === undefined ? { topics: [topic] } : { partitions: [{ topic, partition }] }
  }
  if (partition !== undefined) throw new UsageError('--partition needs --topic.')
  return {}
}

/** Brokers decide on each partition by itself, so a mistake must be found before any is sent. */
async function agreedMoves(session: Session, targets: readonly Target[]): Promise<Move[]> {
  const { admin } = session
  const places = await lookUp(admin, targets)
  const underWay = byName((await admin.listReassignments({ partitions: targets })).map(moveOf))
  const moves = targets.map((target, index) => ({
    ...target,
    previousReplicas: underWay.get(nameOf(target))?.previousReplicas ?? places[index]!.replicas,
  }))
  const live = (await admin.describeCluster()).brokers.map(({ id }) => id)
  for (const move of moves) {
    const absent = addedBy(move).find((id) => !live.includes(id))
    if (absent === undefined) continue
    throw new Error(
      `${nameOf(move)} cannot move to broker ${absent}. The live brokers are ${live.join(', ')}.`,
    )
  }
  const reductions = await checkedReductions(admin, moves)
  if (reductions.length > 0) {
    const action = `leave ${counted(reductions.length, 'partition')} with fewer replicas`
    await session.confirm(action, movesTable(reductions))
  }
  return moves
}

async function cancel(admin: Admin, selection: PartitionSelection): Promise<Report> {
  const underWay = await admin.listReassignments(selection)
  if (underWay.length === 0) return { json: [], text: ['There was no move to call off.'] }
  await admin.reassignPartitions({
    partitions: underWay.map((each) => ({ ...each, replicas: null })),
  })
  const places = await lookUp(admin, underWay)
  return {
    json: places.map(({ topic, partition, replicas }) => ({ topic, partition, replicas })),
    text: [
      table(places, { ...partitionColumns, REPLICAS: ({ replicas }) => replicas }),
      `Called off ${counted(places.length, 'move')}.`,
    ],
  }
}

/** `cluster reassignments`. */
export const reassignments = (terminal: Terminal): Subcommand => ({
  usage: 'reassignments',
  description: 'show the partitions that are being moved',
  examples: ['cluster reassignments', 'cluster reassignments --wait'],
  flags: (command) => command.option('--wait', 'end only when they have arrived'),
  async run({ admin }, { wait, timeout }: WaitFlags) {
    const moves = (await admin.listReassignments()).map(moveOf)
    if (moves.length === 0) return { json: [], text: ['No partition is being moved.'] }
    if (wait) {
      await new MoveWatcher(admin, terminal, moves.length, timeout).follow(moves)
      const summary = `Moved ${counted(moves.length, 'partition')}.`
      return { json: moves, text: [movesTable(moves), summary] }
    }
    const bytes = await bytesToCopy(admin, moves)
    return {
      json: moves.map((move, index) => ({ ...move, bytesToCopy: bytes[index] })),
      text: [
        movesTable(moves),
        `Moving ${counted(moves.length, 'partition')}, with about ${sizeOf(bytes)} left to copy.`,
      ],
    }
  },
})
