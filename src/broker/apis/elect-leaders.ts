// ElectLeaders 0 to 2. A request for all partitions is answered for those that needed an election.

import type {
  ElectionType as Election,
  PartitionRef,
} from '../../controller/leadership-planning.js'
import { NO_LEADER, type MetadataImage } from '../../controller/metadata-image.js'
import { ElectionType, ElectLeaders } from '../../protocol/apis/elect-leaders.js'
import { ErrorCode } from '../../protocol/errors.js'
import { askAboutPartitions, errorFields } from './controller-requests.js'
import type { ApiHandler } from './handler.js'

const elections = new Map<number, Election>([
  [ElectionType.preferred, 'preferred'],
  [ElectionType.unclean, 'unclean'],
])

function needingElection({ topics }: MetadataImage, type: Election): PartitionRef[] {
  return [...topics.values()].flatMap(({ name: topic, partitions }) =>
    partitions.flatMap(({ leader, replicas }, index) =>
      (type === 'preferred' ? leader !== replicas[0] : leader === NO_LEADER)
        ? [{ topic, index }]
        : [],
    ),
  )
}

/** Serves ElectLeaders. */
export const electLeadersHandler: ApiHandler<typeof ElectLeaders> = {
  api: ElectLeaders,

  async handle({ electionType, topicPartitions }, { controller, replicas }, exchange) {
    const type = elections.get(electionType)
    if (type === undefined)
      return { errorCode: ErrorCode.INVALID_REQUEST, replicaElectionResults: [] }
    const asked =
      topicPartitions?.flatMap(({ topic, partitions }) =>
        partitions.map((index) => ({ topic, index })),
      ) ?? needingElection(replicas.image, type)
    const byTopic = await askAboutPartitions(asked, exchange, (refs) =>
      controller.electLeaders(type, refs),
    )
    return {
      replicaElectionResults: Array.from(byTopic, ([topic, outcomes]) => ({
        topic,
        partitionResult: outcomes.map(([partitionId, outcome]) => ({
          partitionId,
          ...errorFields(outcome),
        })),
      })),
    }
  },
}
