// Checks moves of partitions before they begin, and follows them to their end.

import { setTimeout as sleep } from 'node:timers/promises'
import prettyBytes from 'pretty-bytes'
import type { Admin, Reassignment, TopicPartition } from '../../index.js'
import { counted, table, type Table } from '../report.js'
import type { Terminal } from '../terminal.js'
import {
  byName,
  lookUp,
  minInSyncOf,
  nameOf,
  namesOf,
  partitionColumns,
  topicsOf,
} from './partitions.js'

const FIRST_POLL_MS = 20
const LONGEST_POLL_MS = 1000
const NOTICE_INTERVAL_MS = 5000
const DEFAULT_PATIENCE_MS = 60_000

/** A partition, and where it shall be. */
export interface Target extends TopicPartition {
  readonly replicas: readonly number[]
}

/** A partition's way from some brokers to others. */
export interface Move extends Target {
  readonly previousReplicas: readonly number[]
}

/** In bytes, by a partition's name and then by broker. */
type ReplicaSizes = ReadonlyMap<string, ReadonlyMap<number, number>>

/** The brokers that have to copy the partition. */
export function addedBy({ replicas, previousReplicas }: Move): number[] {
  return replicas.filter((id) => !previousReplicas.includes(id))
}

/** A listed reassignment as a move. The order of its earlier replicas is not known. */
export function moveOf(reassignment: Reassignment): Move {
  const { topic, partition, replicas, addingReplicas, removingReplicas } = reassignment
  return {
    topic,
    partition,
    replicas: replicas.filter((id) => !removingReplicas.includes(id)),
    previousReplicas: replicas.filter((id) => !addingReplicas.includes(id)),
  }
}

/** A row for each move. */
export function movesTable(moves: readonly Move[]): Table {
  return table(moves, {
    ...partitionColumns,
    FROM: ({ previousReplicas }) => previousReplicas,
    TO: ({ replicas }) => replicas,
  })
}

/** The moves that leave a partition with fewer replicas. Throws if one would stop its writes. */
export async function checkedReductions(admin: Admin, moves: readonly Move[]): Promise<Move[]> {
  const reductions = moves.filter((move) => move.replicas.length < move.previousReplicas.length)
  const minInSync = await minInSyncOf(admin, topicsOf(reductions))
  for (const { topic, replicas } of reductions) {
    const minimum = minInSync(topic, replicas.length)
    if (minimum <= replicas.length) continue
    throw new Error(
      `Topic ${topic} has min.insync.replicas=${minimum}, and would refuse writes with ` +
        `${counted(replicas.length, 'replica')}. Lower that setting first.`,
    )
  }
  return reductions
}

/** Roughly how many bytes the new replicas of each of `moves` still lack. */
export async function bytesToCopy(admin: Admin, moves: readonly Move[]): Promise<number[]> {
  return bytesLacking(moves, await replicaSizes(admin, moves))
}

async function replicaSizes(admin: Admin, moves: readonly Move[]): Promise<ReplicaSizes> {
  const sizes = new Map<string, Map<number, number>>(moves.map((move) => [nameOf(move), new Map()]))
  const directories =
    moves.length === 0 ? [] : await admin.describeLogDirs({ topics: topicsOf(moves) })
  for (const { brokerId, replicas } of directories) {
    for (const replica of replicas) sizes.get(nameOf(replica))?.set(brokerId, replica.sizeBytes)
  }
  return sizes
}

function bytesLacking(moves: readonly Move[], sizes: ReplicaSizes): number[] {
  return moves.map((move) => {
    const byBroker = sizes.get(nameOf(move))!
    const whole = Math.max(0, ...byBroker.values())
    return addedBy(move).reduce((sum, id) => sum + whole - (byBroker.get(id) ?? 0), 0)
  })
}

/** The sum of some sizes, for people. */
export function sizeOf(bytes: readonly number[]): string {
  const total = bytes.reduce((sum, each) => sum + each, 0)
  return prettyBytes(total, { binary: true })
}

/** Waits for some moves, in one batch or in several, and tells how far they have come. */
export class MoveWatcher {
  readonly #admin: Admin
  readonly #terminal: Terminal
  readonly #total: number
  readonly #patienceMs: number
  #finished = 0
  #noticedAt = performance.now()

  /** It gives up when nothing has been copied for `patienceMs`. */
  constructor(admin: Admin, terminal: Terminal, total: number, patienceMs = DEFAULT_PATIENCE_MS) {
    this.#admin = admin
    this.#terminal = terminal
    this.#total = total
    this.#patienceMs = patienceMs
  }

  /** Resolves once each of `moves` has arrived. They must have begun. */
  async follow(moves: readonly Move[]): Promise<void> {
    let seen = { state: '', at: performance.now() }
    for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(2 * pollMs, LONGEST_POLL_MS)) {
      const listed = byName(await this.#admin.listReassignments({ partitions: moves }))
      // A move that is no longer listed may have been called off.
      const places = await lookUp(this.#admin, moves)
      const left = moves.filter(
        (move, index) =>
          listed.has(nameOf(move)) || places[index]!.replicas.join() !== move.replicas.join(),
      )
      if (left.length === 0) break
      const sizes = await replicaSizes(this.#admin, left)
      // Not what is left to copy, which producers change also while a move stands still.
      const state = places
        .flatMap(({ inSyncReplicas }, index) => {
          const move = moves[index]!
          const behind = move.replicas.filter((id) => !inSyncReplicas.includes(id))
          return behind.map((id) => sizes.get(nameOf(move))?.get(id) ?? 0)
        })
        .join()
      if (state !== seen.state) seen = { state, at: performance.now() }
      if (performance.now() - seen.at > this.#patienceMs) throw this.#stalled(left, listed)
      const lacking = sizeOf(bytesLacking(left, sizes))
      this.#tell(moves.length - left.length, `, and ${lacking} is being copied`)
      await sleep(pollMs)
    }
    this.#finished += moves.length
    this.#tell(0, '')
  }

  #tell(arrived: number, rest: string): void {
    if (performance.now() - this.#noticedAt < NOTICE_INTERVAL_MS) return
    this.#noticedAt = performance.now()
    const done = this.#finished + arrived
    this.#terminal.notice(`Moved ${done} of ${counted(this.#total, 'partition')}${rest}.`)
  }

  #stalled(left: readonly Move[], listed: ReadonlyMap<string, Reassignment>): Error {
    const lost = left.filter((move) => !listed.has(nameOf(move)))
    if (lost.length > 0) {
      return new Error(`Someone has called off or changed the move of ${namesOf(lost)}.`)
    }
    return new Error(
      `The move of ${namesOf(left)} has made no progress for ${this.#patienceMs / 1000} s, and ` +
        'stays in force. Look for the cause with "odradek cluster describe", or call it off ' +
        'with "odradek cluster reassign --cancel".',
    )
  }
}
