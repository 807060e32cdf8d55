// AlterPartitionReassignments 0 to 1 and ListPartitionReassignments 0. A move is answered once it
// has begun, and listed until all of its new replicas are in sync.

import {
  AlterPartitionReassignments,
  ListPartitionReassignments,
} from '../../protocol/apis/partition-reassignments.js'
import { ErrorCode } from '../../protocol/errors.js'
import { askAboutPartitions, errorFields } from './controller-requests.js'
import type { ApiHandler } from './handler.js'

const SUCCESS = { errorCode: ErrorCode.NONE, errorMessage: null }

/** Serves AlterPartitionReassignments. */
export const alterPartitionReassignmentsHandler: ApiHandler<typeof AlterPartitionReassignments> = {
  api: AlterPartitionReassignments,

  async handle({ topics, allowReplicationFactorChange }, { controller }, exchange) {
    const asked = topics.flatMap(({ name: topic, partitions }) =>
      partitions.map(({ partitionIndex: index, replicas }) => ({ topic, index, replicas })),
    )
    const byTopic = await askAboutPartitions(asked, exchange, (moves) =>
      controller.reassignPartitions(moves, allowReplicationFactorChange),
    )
    const responses = Array.from(byTopic, ([name, outcomes]) => ({
      name,
      partitions: outcomes.map(([partitionIndex, outcome]) => ({
        partitionIndex,
        ...errorFields(outcome),
      })),
    }))
    return { ...SUCCESS, allowReplicationFactorChange, responses }
  },
}

/** Serves ListPartitionReassignments. */
export const listPartitionReassignmentsHandler: ApiHandler<typeof ListPartitionReassignments> = {
  api: ListPartitionReassignments,

  handle(request, { replicas: { image } }) {
    const wanted =
      request.topics &&
      new Map(request.topics.map(({ name, partitionIndexes }) => [name, new Set(partitionIndexes)]))
    const topics = Array.from((wanted ?? image.topics).keys(), (name) => ({
      name,
      partitions: (image.topics.get(name)?.partitions ?? []).flatMap(
        ({ replicas, reassignment }, partitionIndex) => {
          if (reassignment === undefined || wanted?.get(name)!.has(partitionIndex) === false)
            return []
          const addingReplicas = replicas.filter((id) => !reassignment.from.includes(id))
          const removingReplicas = replicas.filter((id) => !reassignment.to.includes(id))
          return [{ partitionIndex, replicas, addingReplicas, removingReplicas }]
        },
      ),
    }))
    return { ...SUCCESS, topics: topics.filter(({ partitions }) => partitions.length > 0) }
  },
}
