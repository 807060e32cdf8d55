// Lists of the brokers that shall hold partitions, as callers give them.

import { ConfigError } from '../../runtime/errors.js'
import { arrayOf, integer, type Rule } from '../../runtime/options.js'
import type { NewTopic } from './topic-changes.js'

const brokerIds = arrayOf(integer(0))

/** Accepts the replicas of one partition. */
export const replicaList: Rule = {
  expected: 'an array of one or more different broker ids',
  accepts: (value) =>
    brokerIds.accepts(value) &&
    (value as number[]).length > 0 &&
    new Set(value as number[]).size === (value as number[]).length,
}

/** Accepts the replicas of each partition of a topic. */
export const assignmentsRule: Rule = {
  expected: `${replicaList.expected} for each partition, all of one length`,
  accepts: (value) =>
    arrayOf(replicaList).accepts(value) &&
    new Set((value as number[][]).map(({ length }) => length)).size === 1,
}

/** The topic, with the counts that its assignments imply, if it has any. */
export function withImpliedCounts(topic: NewTopic): NewTopic {
  const { assignments, partitions, replicationFactor } = topic
  if (assignments === undefined) return topic
  if (partitions !== undefined || replicationFactor !== undefined) {
    throw new ConfigError(
      "createTopic takes 'assignments' in the place of 'partitions' and 'replicationFactor'.",
    )
  }
  return { ...topic, partitions: assignments.length, replicationFactor: assignments[0]!.length }
}

/** The fields of a request for such a topic. Brokers refuse counts beside assignments. */
export function assignmentFields(assignments: readonly (readonly number[])[]): {
  numPartitions: number
  replicationFactor: number
  assignments: { partitionIndex: number; brokerIds: readonly number[] }[]
} {
  return {
    numPartitions: -1,
    replicationFactor: -1,
    assignments: assignments.map((ids, partitionIndex) => ({ partitionIndex, brokerIds: ids })),
  }
}
