// Which committed offsets may go.

import { MINUTE_MS } from '../settings/durations.js'
import type { GroupEntry, ShardContext } from './group-shard.js'
import { CONSUMER_PROTOCOL } from './member.js'

/**
 * The offsets of deleted topics, and those past `offsets.retention.minutes`. As in KIP-211, that
 * time does not run while a member reads the topic, and counts from when the last member left.
 */
export function obsoleteOffsets(
  { group, offsets }: GroupEntry,
  { findTopic, settings, clock }: ShardContext,
): [topic: string, partition: number][] {
  const { generation, isVacant } = group
  const minutes = settings['offsets.retention.minutes']
  const cutoffMs = minutes < 0 ? -Infinity : clock.now() - minutes * MINUTE_MS
  const isSettled = group.state === 'Stable' && generation.protocolType === CONSUMER_PROTOCOL
  const subscribed = minutes >= 0 && isSettled ? generation.subscribedTopics() : undefined
  const isAbandoned = (topic: string): boolean =>
    isVacant ? generation.storedAt <= cutoffMs : subscribed?.has(topic) === false
  return [...offsets]
    .filter(
      ([topic, , { topicId, commitTimestamp }]) =>
        topicId !== findTopic(topic)?.id || (commitTimestamp <= cutoffMs && isAbandoned(topic)),
    )
    .map(([topic, partition]) => [topic, partition])
}
