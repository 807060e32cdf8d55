import type { Admin } from '../../index.js'
import { numberList, positiveNumber, repeated } from '../arguments.js'
import { counted, table, type Table } from '../report.js'
import type { Terminal } from '../terminal.js'
import type { Subcommand } from './admin-command.js'
import {
  addedBy,
  bytesToCopy,
  checkedReductions,
  movesTable,
  MoveWatcher,
  sizeOf,
  type Move,
  type Target,
} from './moves.js'
import { byName, nameOf, namesOf, partitionsOf, type Partition } from './partitions.js'
import { planRebalance, type RebalanceGoal } from './rebalance-plan.js'

const DEFAULT_BATCH = 50

interface RebalanceFlags {
  readonly replicationFactor?: number
  readonly remove?: number[]
  readonly topic?: string[]
  readonly batch: number
  readonly dryRun?: boolean
  readonly timeout?: number
}

/** `cluster rebalance`. */
export const rebalance = (terminal: Terminal): Subcommand => ({
  usage: 'rebalance',
  description: 'spread replicas and leaders evenly over the brokers, with the fewest moves',
  examples: [
    'cluster rebalance',
    'cluster rebalance --replication-factor 3',
    'cluster rebalance --remove 4 --dry-run',
  ],
  isDestructive: true,
  flags: (command) =>
    command
      .option('--replication-factor <count>', 'default: each keeps its own', positiveNumber)
      .option('--remove <brokers>', 'move everything off these, such as 4,5', numberList)
      .option('--topic <topic>', "may be repeated (default: all, the brokers' own too)", repeated)
      .option(
        '--batch <count>',
        'how many partitions move at a time',
        positiveNumber,
        DEFAULT_BATCH,
      )
      .option('--dry-run', 'only show the plan'),
  async run(session, flags: RebalanceFlags) {
    const { admin } = session
    const goal = await goalOf(admin, flags)
    const moves = planRebalance(goal)
    // Also a file for `reassign`, and for Kafka's own tool.
    const json = { version: 1, partitions: moves }
    if (moves.length === 0) return { json, text: ['Nothing needs to move.'] }
    const reductions = await checkedReductions(admin, moves)
    const action =
      `reassign ${counted(moves.length, 'partition')} and copy ` +
      `${counted(moves.flatMap(addedBy).length, 'replica')}, about ${sizeOf(await bytesToCopy(admin, moves))}` +
      (reductions.length > 0 ? `, and leave ${reductions.length} with fewer replicas` : '')
    const plan = [movesTable(moves), loadsTable(goal, moves)]
    if (flags.dryRun) {
      return { json, text: [...plan, `That was a dry run. It would ${action}.`] }
    }
    await session.confirm(action, movesTable(moves))
    const watcher = new MoveWatcher(admin, terminal, moves.length, flags.timeout)
    for (let start = 0; start < moves.length; start += flags.batch) {
      const partitions = moves.slice(start, start + flags.batch)
      await admin.reassignPartitions({ partitions })
      await watcher.follow(partitions)
      const elections = await admin.electLeaders({ partitions })
      const late = elections.filter(({ outcome }) => outcome === 'unavailable')
      if (late.length > 0)
        terminal.notice(`The preferred leader is not in sync for ${namesOf(late)}.`)
    }
    return { json, text: [...plan, `Moved ${counted(moves.length, 'partition')}.`] }
  },
})

/** Throws if the cluster is in no state to be planned for. */
async function goalOf(admin: Admin, flags: RebalanceFlags): Promise<RebalanceGoal> {
  const { replicationFactor, remove = [], topic: topics } = flags
  const underWay = await admin.listReassignments()
  if (underWay.length > 0) {
    throw new Error(
      `The move of ${namesOf(underWay)} is under way. Wait with "odradek cluster reassignments ` +
        '--wait", or call it off with "odradek cluster reassign --cancel".',
    )
  }
  const [{ brokers: live }, all] = await Promise.all([admin.describeCluster(), partitionsOf(admin)])
  const partitions = topics === undefined ? all : await partitionsOf(admin, topics)
  const liveIds = live.map(({ id }) => id)
  const known = new Set([...liveIds, ...all.flatMap(({ replicas }) => replicas)])
  const unknown = remove.find((id) => !known.has(id))
  if (unknown !== undefined) throw new Error(`No broker ${unknown} is up, or has any partition.`)
  checkMovable(partitions, [...liveIds, ...remove])
  const brokers = live.filter(({ id }) => !remove.includes(id))
  const neededBy = ({ replicas }: Target): number => replicationFactor ?? replicas.length
  const cramped = partitions.find((partition) => neededBy(partition) > brokers.length)
  if (cramped !== undefined) {
    throw new Error(
      `Topic ${cramped.topic} needs ${counted(neededBy(cramped), 'broker')}, and would have ` +
        `${brokers.length}. Start more, or give a lower --replication-factor.`,
    )
  }
  const fixed = all.filter(({ topic }) => topics?.includes(topic) === false)
  return { brokers, partitions, fixed, replicationFactor }
}

function checkMovable(partitions: readonly Partition[], accountedFor: readonly number[]): void {
  const leaderless = partitions.filter(({ leader }) => leader === null)
  if (leaderless.length > 0) {
    throw new Error(
      `There is no leader to copy ${namesOf(leaderless)} from. Start a broker that was in sync.`,
    )
  }
  // It may only be restarting, and draining it would copy all that it has.
  const down = partitions
    .flatMap(({ replicas }) => replicas)
    .find((id) => !accountedFor.includes(id))
  if (down !== undefined) {
    throw new Error(`Broker ${down} is down. Start it, or give it up with --remove ${down}.`)
  }
}

/** What each broker holds and prefers to lead, before and after. */
function loadsTable({ brokers, partitions, fixed = [] }: RebalanceGoal, moves: Move[]): Table {
  const moved = byName(moves)
  const before = [...partitions, ...fixed]
  const after = before.map((partition) => moved.get(nameOf(partition)) ?? partition)
  const ids = new Set([...brokers.map(({ id }) => id), ...before.flatMap((each) => each.replicas)])
  const change = (counts: (partition: Target) => boolean): string =>
    `${before.filter(counts).length} -> ${after.filter(counts).length}`
  return table(
    [...ids].sort((a, b) => a - b),
    {
      BROKER: (id) => id,
      REPLICAS: (id) => change(({ replicas }) => replicas.includes(id)),
      LEADERS: (id) => change(({ replicas }) => replicas[0] === id),
    },
  )
}
