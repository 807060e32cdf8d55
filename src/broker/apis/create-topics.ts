// CreateTopics 2 to 7. The answer comes once the topics are durable and ready for records. A
// setting that the broker would not honour is refused rather than ignored.

import type { TopicInfo } from '../../controller/metadata-image.js'
import type { NewTopic } from '../../controller/topic-planning.js'
import type { Request, ResponseInput } from '../../protocol/api.js'
import { CreateTopics } from '../../protocol/apis/create-topics.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { messageOf } from '../../runtime/errors.js'
import type { BrokerSettings } from '../settings.js'
import { Describer } from '../settings/description.js'
import { canonicalConfig, checkTopicConfig, topicSetting } from '../settings/validation.js'
import { askController, errorFields } from './controller-requests.js'
import type { ApiHandler, Services } from './handler.js'

const USE_DEFAULT = -1

type Asked = Request<typeof CreateTopics>['topics'][number]
type TopicResponse = ResponseInput<typeof CreateTopics>['topics'][number]

function layoutOf(asked: Asked, settings: BrokerSettings): NewTopic['layout'] {
  const { numPartitions, replicationFactor } = asked
  if (asked.assignments.length === 0) {
    return {
      partitions: numPartitions === USE_DEFAULT ? settings['num.partitions'] : numPartitions,
      replicationFactor:
        replicationFactor === USE_DEFAULT
          ? settings['default.replication.factor']
          : replicationFactor,
    }
  }
  if (numPartitions !== USE_DEFAULT || replicationFactor !== USE_DEFAULT) {
    const message = 'Give either assignments, or a partition count and a replication factor.'
    throw new KafkaError(ErrorCode.INVALID_REQUEST, message)
  }
  const sorted = asked.assignments.toSorted((a, b) => a.partitionIndex - b.partitionIndex)
  if (sorted.some(({ partitionIndex }, index) => partitionIndex !== index)) {
    const message = 'Assigned partitions must be numbered from 0, without gaps or repeats.'
    throw new KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
  }
  return { assignments: sorted.map(({ brokerIds }) => brokerIds) }
}

function configOf({ configs }: Asked, { settings, replicas }: Services): NewTopic['config'] {
  try {
    const entries = configs.map(({ name, value }) => [name, value] as const)
    // Of repeats the last counts, so the work is bounded by the number of settings.
    const config = canonicalConfig(new Map(entries), topicSetting)
    checkTopicConfig(settings, config, replicas.image.brokerConfigs)
    return config
  } catch (error) {
    throw new KafkaError(ErrorCode.INVALID_CONFIG, messageOf(error))
  }
}

function success(topic: TopicInfo, describer: Describer, isCreated: boolean): TopicResponse {
  return {
    name: topic.name,
    topicId: isCreated ? topic.id : ZERO_UUID,
    ...errorFields(topic),
    numPartitions: topic.partitions.length,
    replicationFactor: topic.partitions[0]!.replicas.length,
    configs: describer.topic(topic.config),
  }
}

/** Serves CreateTopics. */
export const createTopicsHandler: ApiHandler<typeof CreateTopics> = {
  api: CreateTopics,

  async handle({ topics, validateOnly }, services, exchange) {
    const { controller, settings, replicas } = services
    const outcomes = await askController(topics, exchange, {
      keyOf: ({ name }) => name,
      prepare: (asked): NewTopic => ({
        name: asked.name,
        layout: layoutOf(asked, settings),
        config: configOf(asked, services),
      }),
      send: (valid) => controller.createTopics(valid, validateOnly),
    })
    const describer = new Describer(settings, replicas.image.brokerConfigs)
    return {
      topics: outcomes.map(([{ name }, outcome]) =>
        outcome instanceof KafkaError
          ? { name, ...errorFields(outcome), configs: null }
          : success(outcome, describer, !validateOnly),
      ),
    }
  },
}
