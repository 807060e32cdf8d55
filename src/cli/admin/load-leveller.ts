// Evens out a load over brokers at the least cost. This is a minimum-cost flow, solved by
// successive shortest paths: where no single move helps, a chain of them may.

/** One unit of load that could go from one broker to another. A cost below 0 undoes a move. */
export interface Shift {
  readonly from: number
  readonly to: number
  readonly cost: number
}

/** Something that puts load on brokers, in the cheapest way in which it can put that load there. */
export interface Shiftable {
  /** A broker's id for each unit of load. */
  units(): readonly number[]
  shifts(): readonly Shift[]
  shift(from: number, to: number): void
}

/** The cheapest known chain of shifts to a broker, by its last link. */
interface Route {
  readonly cost: number
  readonly length: number
  readonly last?: { readonly from: number; readonly member: Shiftable; readonly before: Route }
}

/** The members that can make each shift: by source, then by destination, then by cost. */
type Offers = Map<number, Map<number, Map<number, Set<Shiftable>>>>

/**
 * Spreads the load of its members as evenly as their shifts allow. It can be a member of another,
 * to which it offers only the shifts that keep it as even as it is.
 */
export class LoadLeveller implements Shiftable {
  readonly #members = new Map<Shiftable, readonly Shift[]>()
  readonly #offers: Offers = new Map()
  readonly #loads = new Map<number, number>()

  /** `fixedUnits` count towards the loads, and stay where they are. */
  constructor(members: readonly Shiftable[], fixedUnits: readonly number[] = []) {
    for (const id of fixedUnits) this.#addLoad(id, 1)
    for (const member of members) {
      for (const id of member.units()) this.#addLoad(id, 1)
      this.#noteOffers(member)
    }
  }

  units(): number[] {
    return [...this.#members.keys()].flatMap((member) => member.units())
  }

  shifts(): Shift[] {
    return [...this.#offers.keys()].flatMap((from) =>
      [...this.#routesFrom(from)]
        .filter(([to]) => this.#loadOf(to) === this.#loadOf(from) - 1)
        .map(([to, { cost }]) => ({ from, to, cost })),
    )
  }

  shift(from: number, to: number): void {
    this.#follow(this.#routesFrom(from).get(to)!, to)
  }

  /** Shifts load for as long as that makes it more even or, failing that, cheaper. */
  level(): this {
    for (let hasImproved = true; hasImproved;) {
      hasImproved = false
      const sources = [...this.#offers.keys()].sort((a, b) => this.#loadOf(b) - this.#loadOf(a))
      for (const from of sources) {
        const [best] = [...this.#routesFrom(from)]
          .map(([to, route]) => ({ to, route, gap: this.#loadOf(from) - this.#loadOf(to) }))
          .filter(({ gap, route }) => gap > 1 || (gap === 1 && route.cost < 0))
          .sort((a, b) => b.gap - a.gap || a.route.cost - b.route.cost)
        if (best === undefined) continue
        this.#follow(best.route, best.to)
        hasImproved = true
      }
    }
    return this
  }

  /**
   * Bellman-Ford. Of equally cheap routes it takes the shortest, which is what lets one member make
   * two of its shifts without the first ruling out the second.
   */
  #routesFrom(source: number): Map<number, Route> {
    const routes = new Map<number, Route>([[source, { cost: 0, length: 0 }]])
    const queue = new Set([source])
    for (const from of queue) {
      queue.delete(from)
      const before = routes.get(from)!
      for (const [to, byCost] of this.#offers.get(from) ?? []) {
        for (const [price, members] of byCost) {
          if (members.size === 0) continue
          const [cost, length] = [before.cost + price, before.length + 1]
          const known = routes.get(to)
          if (known !== undefined && (cost - known.cost || length - known.length) >= 0) continue
          const [member] = members
          routes.set(to, { cost, length, last: { from, member: member!, before } })
          queue.add(to)
        }
      }
    }
    return routes
  }

  #follow({ last }: Route, to: number): void {
    if (last === undefined) return
    const { from, member, before } = last
    member.shift(from, to)
    this.#addLoad(from, -1)
    this.#addLoad(to, 1)
    this.#noteOffers(member)
    this.#follow(before, from)
  }

  #noteOffers(member: Shiftable): void {
    for (const shift of this.#members.get(member) ?? []) this.#bidders(shift).delete(member)
    const shifts = member.shifts()
    this.#members.set(member, shifts)
    for (const shift of shifts) this.#bidders(shift).add(member)
  }

  #bidders({ from, to, cost }: Shift): Set<Shiftable> {
    const byDestination = entryOf(this.#offers, from, () => new Map())
    const byCost = entryOf(byDestination, to, () => new Map())
    return entryOf(byCost, cost, () => new Set())
  }

  #loadOf(id: number): number {
    return this.#loads.get(id) ?? 0
  }

  #addLoad(id: number, units: number): void {
    this.#loads.set(id, this.#loadOf(id) + units)
  }
}

function entryOf<Value>(map: Map<number, Value>, key: number, create: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, create())
  return map.get(key)!
}
