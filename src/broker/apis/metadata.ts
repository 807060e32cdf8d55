// Metadata 0 to 13. An unknown topic is created if both sides allow it, and is in the same answer.

import { isInternalTopic } from '../../controller/internal-topics.js'
import { NO_LEADER } from '../../controller/metadata-image.js'
import type { ResponseInput } from '../../protocol/api.js'
import { Metadata } from '../../protocol/apis/metadata.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { topicNameProblem } from '../../protocol/topic-name.js'
import type { HostedTopic } from '../replicas.js'
import { expectKafkaError, type ApiHandler, type Services } from './handler.js'

const FIRST_WITH_TOPIC_IDS = 12
/** Each refusal costs an error object. A client asks again for the topics beyond these. */
const MAX_CREATED_PER_REQUEST = 1000

type TopicResponse = ResponseInput<typeof Metadata>['topics'][number]

function describe(
  { info, partitions }: HostedTopic,
  liveIds: ReadonlySet<number>,
  nodeId: number,
): TopicResponse {
  return {
    errorCode: ErrorCode.NONE,
    name: info.name,
    topicId: info.id,
    isInternal: isInternalTopic(info.name),
    partitions: info.partitions.map(({ leader, leaderEpoch, replicas, isr }, partitionIndex) => ({
      errorCode: liveIds.has(leader) ? ErrorCode.NONE : ErrorCode.LEADER_NOT_AVAILABLE,
      partitionIndex,
      leaderId: liveIds.has(leader) ? leader : NO_LEADER,
      leaderEpoch,
      replicaNodes: replicas,
      isrNodes: isr,
      offlineReplicas: replicas.filter(
        (id) =>
          !liveIds.has(id) ||
          (id === nodeId && partitions[partitionIndex]?.log.failure !== undefined),
      ),
    })),
  }
}

/** Creates the missing topics among `names`. Returns the codes of those refused for good. */
async function createMissing(
  names: Iterable<string>,
  { replicas, controller, settings }: Services,
): Promise<Map<string, number>> {
  const layout = {
    partitions: settings['num.partitions'],
    replicationFactor: settings['default.replication.factor'],
  }
  const requests = [...names]
    .filter((name) => replicas.topic({ name }) === undefined && !topicNameProblem(name))
    .filter((name) => !isInternalTopic(name))
    .slice(0, MAX_CREATED_PER_REQUEST)
    .map((name) => ({ name, config: {}, layout }))
  const refusals = new Map<string, number>()
  if (requests.length === 0) return refusals
  try {
    for (const [index, outcome] of (await controller.createTopics(requests, false)).entries()) {
      if (outcome instanceof KafkaError) refusals.set(requests[index]!.name, outcome.errorCode)
    }
  } catch (error) {
    // The topics stay unknown, and the client asks again.
    expectKafkaError(error)
  }
  return refusals
}

/** Serves Metadata. */
export const metadataHandler: ApiHandler<typeof Metadata> = {
  api: Metadata,

  async handle({ topics: asked, allowAutoTopicCreation }, services, { version }) {
    const { replicas, settings } = services
    const wantsAll = asked === null || (version === 0 && asked.length === 0)
    const names = new Set(wantsAll ? replicas.image.topics.keys() : [])
    const ids = new Set<string>()
    for (const { name, topicId } of asked ?? []) {
      if (version >= FIRST_WITH_TOPIC_IDS && topicId !== ZERO_UUID) ids.add(topicId)
      else names.add(name ?? '')
    }
    const mayCreate = allowAutoTopicCreation && settings['auto.create.topics.enable']
    const refusals = mayCreate ? await createMissing(names, services) : undefined

    const { brokers, clusterId, controllerId } = replicas.image
    const liveIds = new Set(brokers.map(({ id }) => id))
    const nodeId = settings['node.id']
    const byName = Array.from(names, (name): TopicResponse => {
      const topic = replicas.topic({ name })
      if (topic !== undefined) return describe(topic, liveIds, nodeId)
      const errorCode = topicNameProblem(name)
        ? ErrorCode.INVALID_TOPIC_EXCEPTION
        : (refusals?.get(name) ?? ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
      return { errorCode, name, partitions: [] }
    })
    const byId = Array.from(ids, (id): TopicResponse => {
      const topic = replicas.topic({ id })
      if (topic !== undefined) return describe(topic, liveIds, nodeId)
      return { errorCode: ErrorCode.UNKNOWN_TOPIC_ID, name: null, topicId: id, partitions: [] }
    })
    return {
      brokers: brokers.map(({ id, address, rack }) => ({ nodeId: id, ...address, rack })),
      clusterId,
      // Every broker takes the controller's requests, and waits out an election.
      controllerId: liveIds.has(controllerId) ? controllerId : nodeId,
      topics: [...byName, ...byId],
    }
  },
}
