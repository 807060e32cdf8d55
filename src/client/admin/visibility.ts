// The controller answers a change before the brokers have heard of it. So that the next call sees
// it, whichever broker that goes to, an Admin waits until they all show it.

import { ConnectionError } from '../../network/connection.js'
import { KafkaError } from '../../protocol/errors.js'
import { OdradekError } from '../../runtime/errors.js'
import type { Broker } from './dispatch.js'
import { Exchange } from './exchange.js'
import type { Operation } from './operation.js'
import { Snapshot } from './snapshot.js'

/** How long a change is waited for if someone else's later change would look like its absence. */
const PATIENCE_MS = 5000

type Verdict = 'shown' | 'notYet' | 'down'

/** A change that has been made. */
export interface Change {
  /** As in `Topic "orders" was created`. */
  readonly summary: string
  /** What is amiss with a broker that does not show it, as in `still lists it`. */
  readonly absence: string
  /** The only broker that has to show it. Default: all. */
  readonly brokerId?: number
  isShownBy(exchange: Exchange): Promise<boolean>
}

/** Resolves once every broker that can be reached shows the change, and at least one does. */
export function awaitVisible(operation: Operation, change: Change, maxMs?: number): Promise<void> {
  const verdicts = new Map<number, Verdict>()
  // A broker that is down gives no stale answers, and catches up before it serves again.
  const isAwaited = ({ id }: Broker): boolean =>
    verdicts.get(id) === 'down'
      ? ![...verdicts.values()].includes('shown')
      : verdicts.get(id) !== 'shown'

  operation.beginPhase(`${change.summary}, but that could not be confirmed`, maxMs)
  return operation.persist(async () => {
    const live = [...(await Snapshot.take(operation)).brokers.values()]
    const brokers = live.filter(({ id }) => id === (change.brokerId ?? id))
    await Promise.all(
      brokers.filter(isAwaited).map(async (broker) => {
        verdicts.set(broker.id, await verdictOf(operation, broker, change))
      }),
    )
    const late = brokers.find(isAwaited)
    if (late === undefined) return
    const problem = verdicts.get(late.id) === 'down' ? 'cannot be reached' : change.absence
    throw new OdradekError('NOT_VISIBLE', `Broker ${late.id} at ${late.name} ${problem}.`, {
      retriable: true,
    })
  })
}

async function verdictOf(operation: Operation, broker: Broker, change: Change): Promise<Verdict> {
  try {
    return (await change.isShownBy(await Exchange.open(operation, broker))) ? 'shown' : 'notYet'
  } catch (error) {
    if (error instanceof ConnectionError)
      return error.code === 'CONNECTION_LOST' ? 'notYet' : 'down'
    if (!(error instanceof KafkaError)) throw error
    // The right to make a change does not include the right to see it.
    return error.retriable ? 'notYet' : 'shown'
  }
}

/** {@link awaitVisible} for a few seconds. Says whether the change showed. */
export async function becomesVisible(operation: Operation, change: Change): Promise<boolean> {
  try {
    await awaitVisible(operation, change, PATIENCE_MS)
    return true
  } catch (error) {
    if (!(error instanceof OdradekError) || error.code !== 'TIMED_OUT') throw error
    operation.config.logger.warn(
      { change: change.summary },
      'a change does not show on every broker',
    )
    return false
  }
}
