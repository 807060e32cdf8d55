import { DescribeGroups } from '../../src/protocol/apis/describe-groups.js'
import { FindCoordinator } from '../../src/protocol/apis/find-coordinator.js'
import { Heartbeat } from '../../src/protocol/apis/heartbeat.js'
import { JoinGroup } from '../../src/protocol/apis/join-group.js'
import { LeaveGroup } from '../../src/protocol/apis/leave-group.js'
import { OffsetCommit } from '../../src/protocol/apis/offset-commit.js'
import { OffsetFetch } from '../../src/protocol/apis/offset-fetch.js'
import { SyncGroup } from '../../src/protocol/apis/sync-group.js'
import { errorName } from '../../src/protocol/errors.js'
import { claimOf, commitBody, groupId, joinBody, syncBody } from './group-requests.js'
import { named, startWithTopic, WireClient } from './wire-client.js'

/** A wire client that speaks for members of the group `billing`. */
export class GroupClient extends WireClient {
  /** Version 3 is the last in which a newcomer gets in with one request. */
  async join({ version = 3, ...options } = {}) {
    const response = await this.request(JoinGroup, version, joinBody(options))
    return { ...named(response), groupInstanceId: options.groupInstanceId }
  }

  async sync(member, shares = {}, version = 5) {
    return named(await this.request(SyncGroup, version, syncBody(member, shares)))
  }

  /** Becomes the only member of a stable group, with the assignment `all`. */
  async settle(options = {}) {
    const member = await this.join(options)
    await this.sync(member, { [member.memberId]: 'all' })
    return member
  }

  async leave(member) {
    return errorName((await this.request(LeaveGroup, 0, claimOf(member))).errorCode)
  }

  async heartbeat(member, version = 4) {
    return errorName((await this.request(Heartbeat, version, claimOf(member))).errorCode)
  }

  async commit(member, offset, { version = 9, ...options } = {}) {
    const { topics } = await this.request(
      OffsetCommit,
      version,
      commitBody(member, offset, options),
    )
    return errorName(topics[0].partitions[0].errorCode)
  }

  /** The group's part of an OffsetFetch response, in any version. */
  async fetchOffsets(topics, version = 9) {
    const request = { groupId, topics, groups: [{ groupId, topics }] }
    const response = await this.request(OffsetFetch, version, request)
    return named(response.groups[0] ?? response)
  }

  /** The offset of `orders[0]`, or the name of the error. */
  async committed() {
    const { error, topics } = await this.fetchOffsets([{ name: 'orders', partitionIndexes: [0] }])
    return error === 'NONE' ? topics[0].partitions[0].committedOffset : error
  }

  async describe(version = 6) {
    const request = { groups: [groupId], includeAuthorizedOperations: true }
    return named((await this.request(DescribeGroups, version, request)).groups[0])
  }

  async state() {
    return (await this.describe()).groupState
  }
}

/** Like `startWithTopic`, with group clients that have found their coordinator. */
export async function startWithGroups(options = {}) {
  const started = await startWithTopic(options)
  const connect = () => new GroupClient(started.broker.address)
  const client = connect()
  await client.request(FindCoordinator, 0, { key: groupId })
  return { ...started, client, connect }
}
