// DeleteTopics 1 to 6. The answer comes once the deletion is durable and this broker's files are
// gone, or have had `timeoutMs` to go.

import type { TopicIdentity, TopicRef } from '../../controller/topic-planning.js'
import type { ResponseInput } from '../../protocol/api.js'
import { DeleteTopics } from '../../protocol/apis/delete-topics.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ZERO_UUID } from '../../protocol/schema.js'
import { waitAtMost } from '../../runtime/wait-at-most.js'
import { askController, errorFields } from './controller-requests.js'
import type { ApiHandler } from './handler.js'

const FIRST_WITH_DISABLED_ERROR = 3
const FIRST_WITH_TOPIC_IDS = 6

interface Asked {
  readonly name: string | null
  readonly topicId: string
}

function refOf({ name, topicId }: Asked): TopicRef {
  if ((name === null) !== (topicId === ZERO_UUID)) return name === null ? { id: topicId } : { name }
  throw new KafkaError(ErrorCode.INVALID_REQUEST, 'Give either the name of a topic or its id.')
}

function responseOf(
  asked: Asked,
  outcome: TopicIdentity | KafkaError,
): ResponseInput<typeof DeleteTopics>['responses'][number] {
  const topic = outcome instanceof KafkaError ? asked : { name: outcome.name, topicId: outcome.id }
  return { ...topic, ...errorFields(outcome) }
}

/** Serves DeleteTopics. */
export const deleteTopicsHandler: ApiHandler<typeof DeleteTopics> = {
  api: DeleteTopics,

  async handle(request, { controller, replicas, settings, clock }, exchange) {
    const { version } = exchange
    const topics =
      version >= FIRST_WITH_TOPIC_IDS
        ? request.topics
        : request.topicNames.map((name) => ({ name, topicId: ZERO_UUID }))
    const outcomes = await askController(topics, exchange, {
      keyOf: ({ name, topicId }) => name ?? `/${topicId}`,
      prepare(asked) {
        if (settings['delete.topic.enable']) return refOf(asked)
        const isKnown = version >= FIRST_WITH_DISABLED_ERROR
        throw new KafkaError(
          isKnown ? ErrorCode.TOPIC_DELETION_DISABLED : ErrorCode.INVALID_REQUEST,
          'This broker deletes no topics, because delete.topic.enable is false.',
        )
      },
      send: (refs) => controller.deleteTopics(refs),
    })
    await waitAtMost(clock, request.timeoutMs, replicas.filesDeleted())
    return { responses: outcomes.map(([asked, outcome]) => responseOf(asked, outcome)) }
  },
}
