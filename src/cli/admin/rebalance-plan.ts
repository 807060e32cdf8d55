// Plans where replicas and preferred leaders shall be. In order of importance: each partition is
// spread over racks, each topic over brokers, all topics together over brokers, and little moves.

import { LoadLeveller, type Shift, type Shiftable } from './load-leveller.js'
import type { Move, Target } from './moves.js'

/** A broker that shall hold replicas. Those without a rack count as one rack. */
export interface Host {
  readonly id: number
  readonly rack: string | null
}

/** What to spread over what. */
export interface RebalanceGoal {
  readonly brokers: readonly Host[]
  /** Where the partitions that may move are. None may need more replicas than there are brokers. */
  readonly partitions: readonly Target[]
  /** Those that stay, but count towards their brokers' loads. */
  readonly fixed?: readonly Target[]
  /** Default: each partition keeps its number of replicas. */
  readonly replicationFactor?: number
}

/** Some of `candidates`, in as many racks as can be. Each that is not among `free` costs 1. */
class Choice implements Shiftable {
  readonly #candidates: readonly Host[]
  readonly #free: readonly number[]
  readonly #chosen = new Set<Host>()

  constructor(candidates: readonly Host[], free: readonly number[], count: number) {
    this.#candidates = candidates
    this.#free = free
    const rank = (host: Host): number =>
      this.#sharersOf(host) * (free.length + 1) +
      (free.includes(host.id) ? free.indexOf(host.id) : free.length)
    while (this.#chosen.size < count) {
      this.#chosen.add(this.#others.reduce((best, host) => (rank(host) < rank(best) ? host : best)))
    }
  }

  units(): number[] {
    return Array.from(this.#chosen, ({ id }) => id)
  }

  shifts(): Shift[] {
    const others = this.#others.map((to) => ({ to, sharers: this.#sharersOf(to) }))
    return [...this.#chosen].flatMap((from) => {
      const sharersLeft = this.#sharersOf(from) - 1
      return others
        .filter(({ to, sharers }) => to.rack === from.rack || sharers === sharersLeft)
        .map(({ to }) => ({
          from: from.id,
          to: to.id,
          cost: this.#costOf(to) - this.#costOf(from),
        }))
    })
  }

  shift(from: number, to: number): void {
    this.#chosen.delete(this.#candidates.find(({ id }) => id === from)!)
    this.#chosen.add(this.#candidates.find(({ id }) => id === to)!)
  }

  get #others(): Host[] {
    return this.#candidates.filter((host) => !this.#chosen.has(host))
  }

  #sharersOf({ rack }: Host): number {
    let count = 0
    for (const host of this.#chosen) if (host.rack === rack) count++
    return count
  }

  #costOf({ id }: Host): number {
    return this.#free.includes(id) ? 0 : 1
  }
}

/** The moves that reach the goal with the fewest copies, and then with the fewest new leaders. */
export function planRebalance(goal: RebalanceGoal): Move[] {
  const { brokers, partitions, fixed = [], replicationFactor } = goal
  const holders = levelled(
    partitions,
    // Rotating the candidates keeps the same brokers from always being paired.
    ({ replicas }, index) =>
      new Choice(rotated(brokers, index), replicas, replicationFactor ?? replicas.length),
    fixed.flatMap(({ replicas }) => replicas),
  )
  const leaders = levelled(
    partitions,
    ({ replicas }, index) =>
      new Choice(
        holders[index]!.map((id) => ({ id, rack: null })),
        replicas.slice(0, 1),
        1,
      ),
    fixed.map(({ replicas }) => replicas[0]!),
  )
  const turns = new Map<number, number>()
  return partitions.flatMap(({ topic, partition, replicas: previousReplicas }, index) => {
    const leader = leaders[index]![0]!
    const ids = holders[index]!
    const isSameSet =
      ids.length === previousReplicas.length && ids.every((id) => previousReplicas.includes(id))
    if (isSameSet && leader === previousReplicas[0]) return []
    // A leader's deputies take turns, so that its failure does not load one broker alone.
    const turn = turns.get(leader) ?? 0
    turns.set(leader, turn + 1)
    const followers = ids.filter((id) => id !== leader).sort((a, b) => a - b)
    return [{ topic, partition, replicas: [leader, ...rotated(followers, turn)], previousReplicas }]
  })
}

/** Makes a choice for each partition, and evens them out within each topic and then across all. */
function levelled(
  partitions: readonly Target[],
  choose: (partition: Target, index: number) => Choice,
  fixedUnits: readonly number[],
): number[][] {
  const choices = partitions.map(choose)
  const byTopic = new Map(partitions.map(({ topic }) => [topic, new Array<Choice>()]))
  for (const [index, { topic }] of partitions.entries()) byTopic.get(topic)!.push(choices[index]!)
  const topics = Array.from(byTopic.values(), (members) => new LoadLeveller(members).level())
  new LoadLeveller(topics, fixedUnits).level()
  return choices.map((choice) => choice.units())
}

function rotated<Item>(items: readonly Item[], steps: number): Item[] {
  return items.map((_, index) => items[(index + steps) % items.length]!)
}
