import type { Response } from '../../protocol/api.js'
import { FindCoordinator } from '../../protocol/apis/find-coordinator.js'
import { ErrorCode } from '../../protocol/errors.js'
import { endpointAt } from '../cluster/network-client.js'
import { nameOf } from '../consumer/record.js'
import { anyBroker, dispatch, type Broker, type Route } from './dispatch.js'
import { Exchange } from './exchange.js'
import type { Operation } from './operation.js'
import { locate, type LocatedPartition } from './partition-selection.js'
import { Snapshot } from './snapshot.js'

const FIRST_VERSION_WITH_MANY_KEYS = 4

/** The route for changes to topics. */
export const controller: Route<unknown> = async (operation) => {
  const destination =
    (await Snapshot.take(operation)).controller ??
    operation.errorOf(ErrorCode.NOT_CONTROLLER, 'the cluster has no controller')!
  return () => destination
}

/** Routes each broker id to its broker. One that is not live at the start is not waited for. */
export const brokerById: Route<number> = async (operation, _ids, isRetry) => {
  const { brokers } = await Snapshot.take(operation)
  return (id) => {
    const broker = brokers.get(id)
    if (broker !== undefined) return broker
    const reason = `broker ${id} is not among the live brokers (${[...brokers.keys()].join(', ')})`
    return isRetry
      ? operation.errorOf(ErrorCode.NETWORK_EXCEPTION, reason)!
      : operation.refusal(ErrorCode.BROKER_NOT_AVAILABLE, reason)
  }
}

/** What to do about a partition that has no leader, or whose topic is gone or not the same. */
export type Absences = 'fail' | 'skipLeaderless' | 'skipAll'

/** Routes partitions to their leaders. It never follows a name to a topic that was created anew. */
export function leaders(absences: Absences = 'fail'): Route<LocatedPartition> {
  return async (operation, partitions, isRetry) => {
    const topics = partitions.map(({ topic }) => topic)
    const snapshot = isRetry ? await Snapshot.take(operation, topics) : undefined
    return (asked) => {
      const current = snapshot === undefined ? asked : locate(snapshot, asked)
      if (current?.topicId !== asked.topicId) {
        if (absences === 'skipAll') return 'nowhere'
        if (!snapshot!.topics.has(asked.topic)) return snapshot!.errorOf(asked.topic)
        return current === undefined
          ? operation.errorOf(ErrorCode.LEADER_NOT_AVAILABLE, `${nameOf(asked)} is not listed`)!
          : operation.refusal(
              ErrorCode.INCONSISTENT_TOPIC_ID,
              `topic "${asked.topic}" was deleted and created again meanwhile`,
            )
      }
      if (current.leader !== undefined) return current.leader
      if (absences !== 'fail') return 'nowhere'
      return operation.errorOf(ErrorCode.LEADER_NOT_AVAILABLE, `${nameOf(asked)} has no leader`)!
    }
  }
}

/** Routes group ids to their coordinators. */
export const coordinators: Route<string> = async (operation, groupIds) => {
  // One object for each broker, by which its groups are gathered.
  const brokers = new Map<number, Broker>()
  const found = await dispatch<string, Broker>(operation, anyBroker, groupIds, async (to, keys) =>
    (await findCoordinators(to, keys)).map((answer) => {
      const { key, nodeId: id, errorCode, errorMessage } = answer
      const error = operation.errorOf(errorCode, errorMessage)
      if (error !== undefined) return [key, error]
      if (!brokers.has(id)) brokers.set(id, { ...endpointAt(answer), id })
      return [key, brokers.get(id)!]
    }),
  )
  return (groupId) => found.get(groupId)!
}

async function findCoordinators(
  exchange: Exchange,
  keys: string[],
): Promise<Response<typeof FindCoordinator>['coordinators']> {
  if (exchange.serves(FindCoordinator, FIRST_VERSION_WITH_MANY_KEYS)) {
    return (await exchange.request(FindCoordinator, { coordinatorKeys: keys })).coordinators
  }
  const bodies = keys.map((key) => ({ key }))
  const responses = await exchange.requestEach(FindCoordinator, bodies)
  return responses.map((response, index) => ({ ...response, key: keys[index]! }))
}

/**
 * Asks all the brokers that `find` names. If one fails, all are asked again: it may have left the
 * cluster, and handed what it held to one that has answered already.
 */
export function askAll<Result>(
  operation: Operation,
  find: () => Promise<Iterable<Broker>>,
  ask: (exchange: Exchange, broker: Broker) => Promise<Result>,
): Promise<Result[]> {
  return operation.persist(async () =>
    Promise.all(
      [...(await find())].map(async (broker) =>
        ask(await Exchange.open(operation, broker), broker),
      ),
    ),
  )
}
