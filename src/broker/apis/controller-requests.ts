// What the APIs that change metadata have in common.

import type { PartitionRef } from '../../controller/leadership-planning.js'
import { MAX_PARTITIONS } from '../../controller/topic-planning.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { expectKafkaError, type Exchange } from './handler.js'

/** Each refusal costs an error object, and all that is accepted goes into one commit. */
const MAX_ITEMS_PER_REQUEST = 10_000
/** Messages quote the request, and older versions cannot carry a string above 32 KiB. */
const MAX_MESSAGE_LENGTH = 1000

/** How the items of one API's request get to the controller. */
export interface Errand<Item, Prepared, Result> {
  readonly maxItems?: number
  /** What an item is about. A request may be about each thing once. */
  keyOf(item: Item): string
  /** Throws a KafkaError to refuse the item. */
  prepare(item: Item): Prepared
  send(prepared: Prepared[]): Promise<(Result | KafkaError)[]>
}

/** Hands the valid items to the controller in one call. Gives an outcome for each distinct one. */
export async function askController<Item, Prepared, Result>(
  items: readonly Item[],
  exchange: Pick<Exchange, 'yieldIfBusy'>,
  errand: Errand<Item, Prepared, Result>,
): Promise<[Item, Result | KafkaError][]> {
  const { maxItems = MAX_ITEMS_PER_REQUEST } = errand
  if (items.length > maxItems) {
    const message = `A request may change at most ${maxItems} things.`
    const error = new KafkaError(ErrorCode.POLICY_VIOLATION, message)
    return items.map((item) => [item, error])
  }
  const entries = new Map<string, [Item, Prepared | KafkaError]>()
  for (const item of items) {
    await exchange.yieldIfBusy()
    const key = errand.keyOf(item)
    try {
      if (entries.has(key)) throw new KafkaError(ErrorCode.INVALID_REQUEST, 'It is named twice.')
      entries.set(key, [item, errand.prepare(item)])
    } catch (error) {
      entries.set(key, [item, expectKafkaError(error)])
    }
  }
  const valid = [...entries.values()].flatMap(([, each]) =>
    each instanceof KafkaError ? [] : [each],
  )
  const results = await errand
    .send(valid)
    .catch((error: unknown) => valid.map(() => expectKafkaError(error)))
  let next = 0
  return Array.from(entries.values(), ([item, prepared]) => [
    item,
    prepared instanceof KafkaError ? prepared : results[next++]!,
  ])
}

/** Like {@link askController}, for items that are each about a partition. Gives outcomes by topic. */
export async function askAboutPartitions<Item extends PartitionRef>(
  items: readonly Item[],
  exchange: Pick<Exchange, 'yieldIfBusy'>,
  send: (items: Item[]) => Promise<(null | KafkaError)[]>,
): Promise<Map<string, [index: number, outcome: null | KafkaError][]>> {
  const keyOf = ({ topic, index }: Item): string => `${topic}/${index}`
  const errand = { maxItems: MAX_PARTITIONS, keyOf, prepare: (item: Item) => item, send }
  const byTopic = new Map<string, [number, null | KafkaError][]>()
  for (const [{ topic, index }, outcome] of await askController(items, exchange, errand)) {
    const outcomes = byTopic.get(topic) ?? []
    outcomes.push([index, outcome])
    byTopic.set(topic, outcomes)
  }
  return byTopic
}

/** How a response says that an item has succeeded, or why not. */
export function errorFields(outcome: unknown): { errorCode: number; errorMessage: string | null } {
  return outcome instanceof KafkaError
    ? { errorCode: outcome.errorCode, errorMessage: outcome.message.slice(0, MAX_MESSAGE_LENGTH) }
    : { errorCode: ErrorCode.NONE, errorMessage: null }
}
