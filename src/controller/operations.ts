// Everything that a broker can ask of the controller. Arguments and results are plain JSON, apart
// from KafkaErrors among the results, because the controller may be another process.

import { randomBelow } from '../runtime/random.js'
import { planConfigs } from './config-planning.js'
import type { ControllerState, Decision } from './decision.js'
import { planElections, planIsrChanges, planReassignments } from './leadership-planning.js'
import { planStop } from './membership-planning.js'
import { planDeletions, planGrowth, planTopics } from './topic-planning.js'

const PRODUCER_ID_BLOCK_SIZE = 1000
/**
 * A cluster's producer ids start at a random point below this. A producer that outlives a broker
 * in memory would otherwise share its id with a newcomer, whose batches would pass for repeats.
 */
const FIRST_PRODUCER_ID_BOUND = 2 ** 40

/** Producer ids that no other broker has, from `first` up to but not including `end`. */
export interface ProducerIdBlock {
  readonly first: number
  readonly end: number
}

function planProducerIds({ nextProducerId, random }: ControllerState): Decision<ProducerIdBlock> {
  const first = nextProducerId ?? randomBelow(random, FIRST_PRODUCER_ID_BOUND)
  const end = first + PRODUCER_ID_BLOCK_SIZE
  return { changes: [{ type: 'producerIds', nextProducerId: end }], result: { first, end } }
}

function withDryRun<Requests, Result>(
  plan: (state: ControllerState, requests: Requests) => Decision<Result>,
): (state: ControllerState, requests: Requests, validateOnly: boolean) => Decision<Result> {
  return (state, requests, validateOnly) => {
    const decision = plan(state, requests)
    return validateOnly ? { ...decision, changes: [] } : decision
  }
}

/** The operations by name. Each only decides. */
export const operations = {
  createTopics: withDryRun(planTopics),
  createPartitions: withDryRun(planGrowth),
  deleteTopics: planDeletions,
  replaceConfigs: planConfigs,
  allocateProducerIds: planProducerIds,
  changeIsrs: planIsrChanges,
  electLeaders: planElections,
  reassignPartitions: planReassignments,
  stopBroker: planStop,
}

/** The name of an operation. */
export type OperationName = keyof typeof operations

/** A request for an operation. */
export interface ControllerCall {
  readonly name: OperationName
  readonly args: readonly unknown[]
}

/** What an operation has answered, and the version of the metadata that shows its changes. */
export interface ControllerReply {
  readonly result: unknown
  readonly version: number
}

/**
 * The operations as a broker calls them, wherever the controller runs. A call resolves once this
 * broker's image shows what it changed. After REQUEST_TIMED_OUT, its outcome is unknown.
 */
export type ControllerChannel = {
  readonly [Name in OperationName]: (typeof operations)[Name] extends (
    state: ControllerState,
    ...args: infer Args
  ) => Decision<infer Result>
    ? (...args: Args) => Promise<Result>
    : never
}

/** A channel whose every method goes through `call`. */
export function channelOver(
  call: (request: ControllerCall) => Promise<unknown>,
): ControllerChannel {
  const names = Object.keys(operations) as OperationName[]
  const methods = names.map((name) => [name, (...args: unknown[]) => call({ name, args })])
  return Object.fromEntries(methods) as ControllerChannel
}
