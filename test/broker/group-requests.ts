// Requests of the group APIs with every field filled in, for the group `billing`.

export const groupId = 'billing'
export const SESSION_MS = 10_000
export const REBALANCE_MS = 60_000

/** A consumer's subscription in version 0, for topics with ASCII names. */
export function subscription(...topics) {
  const names = topics.map((name) => Buffer.from([0, name.length, ...Buffer.from(name)]))
  const noUserData = Buffer.alloc(4, 0xff)
  return Buffer.concat([Buffer.from([0, 0, 0, 0, 0, topics.length]), ...names, noUserData])
}

/** `assignors` are the names of the protocols, each with a subscription to `topics`. */
export function joinBody({ assignors = ['range'], topics = ['orders'], ...rest } = {}) {
  return {
    groupId,
    sessionTimeoutMs: SESSION_MS,
    rebalanceTimeoutMs: REBALANCE_MS,
    memberId: '',
    groupInstanceId: null,
    protocolType: 'consumer',
    protocols: assignors.map((name) => ({ name, metadata: subscription(...topics) })),
    ...rest,
  }
}

/** Who a request comes from, given the member's JoinGroup response. */
export function claimOf({ memberId, generationId, groupInstanceId = null }) {
  return { groupId, memberId, generationId, groupInstanceId }
}

/** `shares` has the text of each member's assignment, by member id. */
export function syncBody(member, shares = {}) {
  const assignments = Object.entries(shares).map(([memberId, text]) => ({
    memberId,
    assignment: Buffer.from(text),
  }))
  const { protocolName = null } = member
  return { ...claimOf(member), protocolType: 'consumer', protocolName, assignments }
}

/** One who commits without being in the group. */
export const OUTSIDER = { memberId: '', generationId: -1 }

/** A commit of one offset, in `orders[0]` unless `rest` says otherwise. */
export function commitBody(
  member,
  committedOffset,
  { name = 'orders', topicId = undefined, ...rest } = {},
) {
  const defaults = { partitionIndex: 0, committedLeaderEpoch: -1, committedMetadata: null }
  return {
    ...claimOf(member),
    generationIdOrMemberEpoch: member.generationId,
    topics: [{ name, topicId, partitions: [{ ...defaults, committedOffset, ...rest }] }],
  }
}
