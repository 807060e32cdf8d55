// FindCoordinator 0 to 6. A group's coordinator leads its partition of the offsets topic, which the
// first request creates. A transactional id is sent to this broker, so that its client fails at
// once on InitProducerId, where "not available" would have it retry for ever.

import type { BrokerInfo } from '../../controller/metadata-image.js'
import type { ResponseInput } from '../../protocol/api.js'
import { FindCoordinator } from '../../protocol/apis/find-coordinator.js'
import { ErrorCode } from '../../protocol/errors.js'
import type { ApiHandler, Services } from './handler.js'

const KeyType = { group: 0, transaction: 1 } as const
const NO_NODE = { nodeId: -1, host: '', port: -1, errorMessage: null }

type Answer = Omit<
  NonNullable<ResponseInput<typeof FindCoordinator>['coordinators']>[number],
  'key'
>

function pointTo(broker: BrokerInfo | undefined): Answer {
  if (broker === undefined) return { ...NO_NODE, errorCode: ErrorCode.COORDINATOR_NOT_AVAILABLE }
  return { ...NO_NODE, nodeId: broker.id, ...broker.address, errorCode: ErrorCode.NONE }
}

function find(keyType: number, key: string, { groups, replicas, settings }: Services): Answer {
  if (keyType === KeyType.group) return pointTo(groups.coordinatorOf(key))
  if (keyType !== KeyType.transaction) return { ...NO_NODE, errorCode: ErrorCode.INVALID_REQUEST }
  return pointTo(replicas.image.brokers.find(({ id }) => id === settings['node.id']))
}

/** Serves FindCoordinator. */
export const findCoordinatorHandler: ApiHandler<typeof FindCoordinator> = {
  api: FindCoordinator,

  async handle({ keyType, key, coordinatorKeys }, services) {
    const problem = keyType === KeyType.group ? await services.groups.ensureTopic() : undefined
    const answer = (key: string): Answer => ({
      ...find(keyType, key, services),
      errorMessage: problem ?? null,
    })
    return { ...answer(key), coordinators: coordinatorKeys.map((key) => ({ key, ...answer(key) })) }
  },
}
