import { JoinGroup } from '../../../protocol/apis/join-group.js'
import { SyncGroup } from '../../../protocol/apis/sync-group.js'
import { ErrorCode, KafkaError } from '../../../protocol/errors.js'
import type { Response } from '../../../protocol/api.js'
import type { Cluster } from '../../cluster/cluster.js'
import type { WaitLimits } from '../../waiters.js'
import type { ConsumerConfig } from '../options.js'
import type { TopicPartition } from '../record.js'
import type { Assignor } from './assignor.js'
import { builtInAssignors } from './assignors.js'
import type { CoordinatorLink } from './coordinator-link.js'
import {
  decodeMembers,
  decodeShare,
  encodeSubscription,
  planGroup,
  type Share,
} from './group-plan.js'
import type { MemberIdentity } from './membership.js'

const PROTOCOL_TYPE = 'consumer'
const FIRST_STATIC_VERSION = 5

type Joined = Response<typeof JoinGroup>

/** The two requests by which a classic group agrees on a generation, and the leader's work between them. */
export class JoinExchange {
  /** In the leader, the partition count that each of the group's topics was planned with. */
  plannedCounts = new Map<string, number>()
  readonly #config: ConsumerConfig & { groupId: string }
  readonly #cluster: Cluster
  readonly #link: CoordinatorLink
  readonly #assignors: readonly Assignor[]

  constructor(
    config: ConsumerConfig & { groupId: string },
    cluster: Cluster,
    link: CoordinatorLink,
  ) {
    this.#config = config
    this.#cluster = cluster
    this.#link = link
    this.#assignors = config.assignors.map((each) =>
      typeof each === 'string' ? builtInAssignors[each] : each,
    )
  }

  /** The assignor that the group chose. */
  assignorOf({ protocolName }: Joined): Assignor {
    const assignor = this.#assignors.find(({ name }) => name === protocolName)
    if (assignor !== undefined) return assignor
    const message = `The group chose the assignor "${protocolName}", which this member did not offer.`
    throw new KafkaError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL, message)
  }

  async join(
    { memberId, generation }: MemberIdentity,
    topics: readonly string[],
    owned: readonly TopicPartition[],
    limits: WaitLimits,
  ): Promise<Joined> {
    const { groupId, groupInstanceId = null, sessionTimeoutMs, maxPollIntervalMs } = this.#config
    const connection = await this.#link.connection('join', limits)
    if (groupInstanceId !== null && connection.versionOf(JoinGroup) < FIRST_STATIC_VERSION) {
      throw new KafkaError(
        ErrorCode.UNSUPPORTED_VERSION,
        'groupInstanceId needs Kafka 2.3 or later.',
      )
    }
    const protocols = this.#assignors.map((assignor) => ({
      name: assignor.name,
      metadata: encodeSubscription(assignor, topics, owned, generation),
    }))
    const body = {
      groupId,
      groupInstanceId,
      memberId,
      sessionTimeoutMs,
      rebalanceTimeoutMs: maxPollIntervalMs,
      protocolType: PROTOCOL_TYPE,
      protocols,
    }
    return this.#link.waiters.within(limits, connection.request(JoinGroup, body, this.#waits))
  }

  async sync(joined: Joined, limits: WaitLimits): Promise<Share> {
    const { groupId, groupInstanceId = null } = this.#config
    const { memberId, generationId, protocolName } = joined
    this.plannedCounts = new Map()
    const assignments = joined.leader === memberId ? await this.#lead(joined, limits) : []
    const connection = await this.#link.connection('join', limits)
    const body = {
      groupId,
      groupInstanceId,
      memberId,
      generationId,
      protocolType: PROTOCOL_TYPE,
      protocolName,
      assignments,
    }
    const { errorCode, assignment } = await this.#link.waiters.within(
      limits,
      connection.request(SyncGroup, body, this.#waits),
    )
    this.#link.check(errorCode, 'get partitions from')
    return decodeShare(assignment)
  }

  /** The other members hear of a rebalance with their next heartbeat, and may take long to join it. */
  get #waits(): { extraWaitMs: number; usualWaitMs: number } {
    const { maxPollIntervalMs, heartbeatIntervalMs } = this.#config
    return { extraWaitMs: maxPollIntervalMs, usualWaitMs: heartbeatIntervalMs }
  }

  async #lead(joined: Joined, limits: WaitLimits): Promise<ReturnType<typeof planGroup>> {
    const members = decodeMembers(joined.members)
    const topics = [...new Set(members.flatMap((member) => member.topics))].sort()
    this.plannedCounts = new Map(topics.map((topic) => [topic, -1]))
    // Another member may have seen a topic or a partition before we have.
    const outdated = members.length > 1 ? this.#cluster.view : undefined
    const view = await this.#link.waiters.until(() => {
      const { view } = this.#cluster
      const isKnown = (topic: string): unknown => view?.topics.get(topic) ?? view?.errorOf(topic)
      if (view !== outdated && topics.every(isKnown)) return view
      this.#cluster.refreshNow()
      return undefined
    }, limits)
    this.plannedCounts = new Map(
      topics.map((topic) => [topic, view.topics.get(topic)?.partitions.length ?? 0]),
    )
    // A static leader that has only restarted must leave the group's assignment alone (KIP-814).
    if (joined.skipAssignment) return []
    const existing = new Map([...this.plannedCounts].filter(([, count]) => count > 0))
    return planGroup(this.assignorOf(joined), members, existing)
  }
}
