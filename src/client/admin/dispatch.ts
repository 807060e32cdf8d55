// Every request of an Admin goes through here: a route says which broker each item belongs to,
// each broker gets its items together, and those that fail for a passing reason are routed again.

import { ConnectionError } from '../../network/connection.js'
import { ErrorCode } from '../../protocol/errors.js'
import { OdradekError, toOdradekError } from '../../runtime/errors.js'
import type { Endpoint } from '../cluster/network-client.js'
import { groupBy } from '../cluster/topic-groups.js'
import { isWorthRetrying } from '../retrying.js'
import { Exchange } from './exchange.js'
import type { Operation } from './operation.js'

/** A broker of the cluster. */
export interface Broker extends Endpoint {
  readonly id: number
}

/** Where an item goes: to a broker, to any, nowhere because it is left out, or why it cannot yet. */
export type Destination = Broker | 'any' | 'nowhere' | OdradekError

/** Finds out where `items` go just now. */
export type Route<Item> = (
  operation: Operation,
  items: readonly Item[],
  isRetry: boolean,
) => Promise<(item: Item) => Destination>

/** What a broker said of each item. An answer that is for none of them has no item. */
export type Outcomes<Item, Result> = (readonly [Item | undefined, Result | OdradekError])[]

/** Asks one broker about its items. `broker` is undefined if the route said any. */
export type Ask<Item, Result> = (
  exchange: Exchange,
  items: Item[],
  broker: Broker | undefined,
) => Promise<Outcomes<Item, Result>>

/** The route for what every broker can answer. */
export const anyBroker: Route<unknown> = () => Promise.resolve(() => 'any')

/** Gets a result for every item that the route does not leave out, or rejects. */
export async function dispatch<Item, Result>(
  operation: Operation,
  route: Route<Item>,
  items: Iterable<Item>,
  ask: Ask<Item, Result>,
): Promise<Map<Item, Result>> {
  const pending = new Set(items)
  const results = new Map<Item, Result>()
  const inDoubt = new Set<Item>()
  let rounds = 0

  /** Throws what is final, and returns what is worth another round. */
  async function visit(destination: Destination, share: Item[]): Promise<OdradekError | undefined> {
    if (destination === 'nowhere') {
      for (const item of share) pending.delete(item)
      return undefined
    }
    let setback: OdradekError | undefined
    for (const [item, outcome] of await outcomesAt(destination, share)) {
      if (item === undefined || !pending.has(item)) continue
      if (outcome instanceof OdradekError) {
        if (!isWorthRetrying(outcome)) throw outcome
        setback = outcome
      } else {
        pending.delete(item)
        results.set(item, outcome)
      }
    }
    return setback
  }

  async function outcomesAt(
    destination: Exclude<Destination, 'nowhere'>,
    share: Item[],
  ): Promise<Outcomes<Item, Result>> {
    const allFail = (thrown: unknown): Outcomes<Item, Result> => {
      const error = toOdradekError(thrown, 'INVALID_REQUEST')
      return share.map((item) => [item, error])
    }
    if (destination instanceof OdradekError) return allFail(destination)
    const broker = destination === 'any' ? undefined : destination
    const isInDoubt = share.some((item) => inDoubt.has(item))
    // Only a request that was sent can leave doubt, which a failure to connect does not.
    return Exchange.open(operation, broker, isInDoubt).then(async (exchange) => {
      const outcomes = await ask(exchange, share, broker).catch(allFail)
      for (const [item, outcome] of outcomes) {
        if (item !== undefined && leavesDoubt(outcome)) inDoubt.add(item)
      }
      return outcomes
    }, allFail)
  }

  if (pending.size === 0) return results
  return operation.persist(async () => {
    const shares = groupBy(pending, await route(operation, [...pending], rounds++ > 0))
    const setbacks = await Promise.all([...shares].map(([to, share]) => visit(to, share)))
    if (pending.size === 0) return results
    throw (
      setbacks.find((setback) => setback !== undefined) ??
      operation.errorOf(ErrorCode.NETWORK_EXCEPTION, 'a broker left out part of its answer')!
    )
  })
}

/** {@link dispatch} for a single item, whose errors `ask` throws. */
export async function dispatchOne<Item, Result>(
  operation: Operation,
  route: Route<Item>,
  item: Item,
  ask: (exchange: Exchange) => Promise<Result>,
): Promise<Result> {
  const results = await dispatch<Item, Result>(operation, route, [item], async (exchange) => [
    [item, await ask(exchange)],
  ])
  return results.get(item)!
}

/** The answer to a request about one thing. */
export function soleAnswer<Answer>(operation: Operation, answers: readonly Answer[]): Answer {
  const [answer] = answers
  if (answer !== undefined) return answer
  throw operation.refusal(ErrorCode.UNKNOWN_SERVER_ERROR, "the broker's answer is empty")
}

function leavesDoubt(outcome: unknown): boolean {
  if (outcome instanceof ConnectionError) return true
  return outcome instanceof OdradekError && outcome.code === 'REQUEST_TIMED_OUT'
}
