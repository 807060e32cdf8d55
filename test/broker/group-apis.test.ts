import { describe, expect, test } from 'vitest'
import { partitionFor } from '../../src/broker/coordinator/coordinator-runtime.js'
import { DeleteGroups } from '../../src/protocol/apis/delete-groups.js'
import { DescribeGroups } from '../../src/protocol/apis/describe-groups.js'
import { Heartbeat } from '../../src/protocol/apis/heartbeat.js'
import { JoinGroup } from '../../src/protocol/apis/join-group.js'
import { LeaveGroup } from '../../src/protocol/apis/leave-group.js'
import { ListGroups } from '../../src/protocol/apis/list-groups.js'
import { Metadata } from '../../src/protocol/apis/metadata.js'
import { OffsetCommit } from '../../src/protocol/apis/offset-commit.js'
import { OffsetDelete } from '../../src/protocol/apis/offset-delete.js'
import { OffsetFetch } from '../../src/protocol/apis/offset-fetch.js'
import { SyncGroup } from '../../src/protocol/apis/sync-group.js'
import { ErrorCode } from '../../src/protocol/errors.js'
import { GroupClient, startWithGroups } from './group-client.js'
import { commitBody, groupId, OUTSIDER, subscription, syncBody } from './group-requests.js'
import { named, startWithTopic, versionsOf } from './wire-client.js'

const OFFSETS = '__consumer_offsets'
const BOTH_PARTITIONS = [{ name: 'orders', partitionIndexes: [0, 1] }]

test.each(versionsOf(JoinGroup))('JoinGroup %i admits a member', async (version) => {
  const { client } = await startWithGroups()
  expect(await client.join({ version, groupId: '' })).toMatchObject({
    error: 'INVALID_GROUP_ID',
    protocolName: version >= 7 ? null : '',
  })
  const first = await client.join({ version })
  expect(first.error).toBe(version >= 4 ? 'MEMBER_ID_REQUIRED' : 'NONE')
  const { memberId } = first
  expect(memberId).toMatch(/^test-/)
  expect(await client.join({ version, memberId })).toMatchObject({
    error: 'NONE',
    generationId: 1,
    protocolName: 'range',
    leader: memberId,
    members: [{ memberId, metadata: subscription('orders') }],
  })
})

test.each([5, 8, 9])('JoinGroup %i lets a static member restart in place', async (version) => {
  const { client, connect } = await startWithGroups()
  const old = await client.settle({ version, groupInstanceId: 'a' })
  const restarted = await connect().join({ version, groupInstanceId: 'a' })
  expect(restarted).toMatchObject({
    generationId: old.generationId,
    skipAssignment: version >= 9,
    leader: version >= 9 ? restarted.memberId : old.memberId,
  })
  expect(String((await client.sync(restarted)).assignment)).toBe('all')
  expect(await client.heartbeat(old)).toBe('FENCED_INSTANCE_ID')
})

test.each(versionsOf(SyncGroup))(
  "SyncGroup %i holds a follower's request until the leader's",
  async (version) => {
    const { client, connect } = await startWithGroups()
    const other = connect()
    const { memberId } = await client.settle()
    const joining = other.join()
    await expect.poll(() => client.state()).toBe('PreparingRebalance')
    const leader = await client.join({ memberId })
    const follower = await joining
    const waiting = other.sync(follower, {}, version)
    expect(await client.state()).toBe('CompletingRebalance')
    await client.sync(leader, { [follower.memberId]: 'half' }, version)
    expect(await waiting).toMatchObject({ error: 'NONE', assignment: Buffer.from('half') })
  },
)

test.each(['sticky', null])(
  'SyncGroup refuses a member whose protocol is %s',
  async (protocolName) => {
    const { client } = await startWithGroups()
    const request = { ...syncBody(await client.join()), protocolName }
    const { errorCode } = await client.request(SyncGroup, 5, request)
    expect(errorCode).toBe(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
  },
)

test.each(versionsOf(Heartbeat))('Heartbeat %i knows the generation', async (version) => {
  const { client } = await startWithGroups()
  const member = await client.settle()
  expect(await client.heartbeat(member, version)).toBe('NONE')
  expect(await client.heartbeat({ ...member, generationId: 9 }, version)).toBe('ILLEGAL_GENERATION')
})

test.each(versionsOf(LeaveGroup))('LeaveGroup %i takes a member out once', async (version) => {
  const { client } = await startWithGroups()
  const { memberId } = await client.settle()
  const request = { groupId, memberId, members: [{ memberId }] }
  for (const errorCode of [ErrorCode.NONE, ErrorCode.UNKNOWN_MEMBER_ID]) {
    expect(await client.request(LeaveGroup, version, request)).toMatchObject(
      version < 3 ? { errorCode } : { errorCode: 0, members: [{ memberId, errorCode }] },
    )
  }
  expect(await client.state()).toBe('Empty')
})

describe('committed offsets', () => {
  test.each(versionsOf(OffsetCommit))('OffsetCommit %i stores metadata too', async (version) => {
    const { client, topicId } = await startWithGroups()
    expect(
      await client.commit({ memberId: 'gone', generationId: 1 }, 1, { version, topicId }),
    ).toBe(version >= 9 ? 'GROUP_ID_NOT_FOUND' : 'ILLEGAL_GENERATION')
    const options = { version, topicId, committedMetadata: 'état', committedLeaderEpoch: 3 }
    expect(await client.commit(await client.settle(), 2 ** 40, options)).toBe('NONE')
    expect((await client.fetchOffsets(null)).topics[0].partitions).toMatchObject([
      { committedOffset: 2 ** 40, metadata: 'état', committedLeaderEpoch: version >= 6 ? 3 : -1 },
    ])
  })

  test.each(versionsOf(OffsetFetch))('OffsetFetch %i gives -1 for none', async (version) => {
    const { client } = await startWithGroups()
    expect(await client.committed()).toBe(-1)
    await client.commit(OUTSIDER, 5, { committedMetadata: 'note' })
    const twice = [...BOTH_PARTITIONS, ...BOTH_PARTITIONS]
    expect((await client.fetchOffsets(twice, version)).topics).toMatchObject([
      {
        name: 'orders',
        partitions: [
          { partitionIndex: 0, committedOffset: 5, metadata: 'note', errorCode: 0 },
          { partitionIndex: 1, committedOffset: -1, metadata: '', errorCode: 0 },
        ],
      },
    ])
  })

  test('each partition of a commit succeeds or fails by itself', async () => {
    const { client } = await startWithGroups({ config: { 'offset.metadata.max.bytes': 4 } })
    const topics = [
      { committedMetadata: 'four' },
      { partitionIndex: 1, committedMetadata: 'five!' },
      { partitionIndex: 2 },
      { name: 'missing' },
    ].flatMap((options) => commitBody(OUTSIDER, 5, options).topics)
    const response = await client.request(OffsetCommit, 9, { ...commitBody(OUTSIDER, 5), topics })
    expect(response.topics.map(({ partitions }) => named(partitions[0]).error)).toEqual([
      'NONE',
      'OFFSET_METADATA_TOO_LARGE',
      'UNKNOWN_TOPIC_OR_PARTITION',
      'UNKNOWN_TOPIC_OR_PARTITION',
    ])
    expect((await client.fetchOffsets(null)).topics[0].partitions).toHaveLength(1)
  })

  test('refuses a group id that is too long to store once it is decoded', async () => {
    const { client } = await startWithGroups()
    const longId = 'g'.repeat(2 ** 14)
    const frame = client.encode(OffsetCommit, 9, { ...commitBody(OUTSIDER, 5), groupId: longId })
    const start = frame.indexOf(longId)
    const answer = await client.exchange(frame.fill(0xff, start, start + longId.length))
    const { topics } = OffsetCommit.decodeResponse(answer, 9)
    expect(named(topics[0].partitions[0]).error).toBe('INVALID_GROUP_ID')
  })

  test('refuses a small request that would write a great deal', async () => {
    const { client } = await startWithGroups()
    const body = { ...commitBody(OUTSIDER, 5), groupId: 'g'.repeat(2 ** 14) }
    const request = { ...body, topics: Array(2000).fill(body.topics[0]) }
    const { topics } = await client.request(OffsetCommit, 9, request)
    expect(named(topics[0].partitions[0]).error).toBe('INVALID_COMMIT_OFFSET_SIZE')
  })

  test('OffsetDelete spares the topics that members read', async () => {
    const { client } = await startWithGroups()
    const partitions = [{ partitionIndex: 0 }]
    const topics = ['orders', 'refunds', 'missing'].map((name) => ({ name, partitions }))
    const remove = async () => named(await client.request(OffsetDelete, 0, { groupId, topics }))
    expect((await remove()).error).toBe('GROUP_ID_NOT_FOUND')
    await client.createTopic('refunds')
    const member = await client.settle()
    for (const name of ['orders', 'refunds']) await client.commit(member, 5, { name })
    expect((await remove()).topics.map(({ partitions }) => named(partitions[0]).error)).toEqual([
      'GROUP_SUBSCRIBED_TO_TOPIC',
      'NONE',
      'UNKNOWN_TOPIC_OR_PARTITION',
    ])
    expect((await client.fetchOffsets(null)).topics).toMatchObject([{ name: 'orders' }])
  })

  test.each([
    [{ protocolType: 'connect' }, { errorCode: ErrorCode.NON_EMPTY_GROUP }],
    [
      { protocols: [{ name: 'range', metadata: Buffer.from('?') }] },
      { topics: [{ partitions: [{ errorCode: ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC }] }] },
    ],
  ])('OffsetDelete spares all if it cannot tell what members read', async (options, refusal) => {
    const { client } = await startWithGroups()
    await client.settle(options)
    expect(await client.request(OffsetDelete, 0, commitBody(OUTSIDER, 0))).toMatchObject(refusal)
  })
})

describe('administration', () => {
  test.each(versionsOf(ListGroups))('ListGroups %i lists and filters', async (version) => {
    const { client } = await startWithGroups()
    await client.settle()
    await client.request(OffsetCommit, 9, { ...commitBody(OUTSIDER, 1), groupId: 'audit' })
    async function list(filters) {
      const { groups } = await client.request(ListGroups, version, filters)
      return groups.map(({ groupId, protocolType }) => `${groupId}:${protocolType}`).sort()
    }
    const all = ['audit:', 'billing:consumer']
    expect(await list({ typesFilter: ['Classic'] })).toEqual(all)
    expect(await list({ statesFilter: ['STABLE'] })).toEqual(version >= 4 ? [all[1]] : all)
    expect(await list({ typesFilter: ['consumer'] })).toEqual(version >= 5 ? [] : all)
  })

  test.each(versionsOf(DescribeGroups))('DescribeGroups %i follows a group', async (version) => {
    const { client } = await startWithGroups()
    expect(await client.describe(version)).toMatchObject({
      error: version >= 6 ? 'GROUP_ID_NOT_FOUND' : 'NONE',
      groupState: 'Dead',
    })
    const member = await client.join({ version: 5, groupInstanceId: 'a' })
    expect(await client.describe(version)).toMatchObject({
      groupState: 'CompletingRebalance',
      protocolData: '',
      members: [{ memberMetadata: Buffer.alloc(0) }],
    })
    await client.sync(member, { [member.memberId]: 'all' })
    expect(await client.describe(version)).toMatchObject({
      groupState: 'Stable',
      protocolType: 'consumer',
      protocolData: 'range',
      members: [
        {
          memberId: member.memberId,
          groupInstanceId: version >= 4 ? 'a' : null,
          clientId: 'test',
          clientHost: '/127.0.0.1',
          memberMetadata: subscription('orders'),
          memberAssignment: Buffer.from('all'),
        },
      ],
    })
  })

  test.each(versionsOf(DeleteGroups))(
    'DeleteGroups %i waits for members to go',
    async (version) => {
      const { client } = await startWithGroups()
      const remove = async () =>
        named((await client.request(DeleteGroups, version, { groupsNames: [groupId] })).results[0])
      const member = await client.settle()
      await client.commit(member, 5)
      expect((await remove()).error).toBe('NON_EMPTY_GROUP')
      await client.request(LeaveGroup, 0, { groupId, memberId: member.memberId })
      expect((await remove()).error).toBe('NONE')
      expect(await client.committed()).toBe(-1)
      expect((await remove()).error).toBe('GROUP_ID_NOT_FOUND')
    },
  )
})

describe('the offsets topic', () => {
  test('is not created by clients, and until it exists nobody is a coordinator', async () => {
    const client = new GroupClient((await startWithTopic()).broker.address)
    for (const name of [OFFSETS, '__consumer.offsets']) {
      expect((await client.createTopic(name)).error).toBe('INVALID_TOPIC_EXCEPTION')
    }
    const { topics } = await client.request(Metadata, 12, { topics: [{ name: OFFSETS }] })
    expect(named(topics[0]).error).toBe('UNKNOWN_TOPIC_OR_PARTITION')
    expect((await client.join()).error).toBe('NOT_COORDINATOR')
    expect(await client.committed()).toBe('NOT_COORDINATOR')
    const inVersion1 = await client.fetchOffsets(BOTH_PARTITIONS, 1)
    expect(named(inVersion1.topics[0].partitions[1]).error).toBe('NOT_COORDINATOR')
  })

  test('is marked internal, and can be read but not written', async () => {
    const { client } = await startWithGroups({ config: { 'offsets.topic.num.partitions': 1 } })
    const { topics } = await client.request(Metadata, 12, { topics: null })
    expect(topics).toMatchObject([{ isInternal: false }, { name: OFFSETS, isInternal: true }])
    await client.commit(OUTSIDER, 5)
    const { records, values } = await client.fetch({}, { topic: OFFSETS })
    expect(values).toHaveLength(1)
    for (const options of [{ topic: OFFSETS }, { version: 13, topicId: topics[1].topicId }]) {
      const [{ error }] = await client.produceTo([[0, records]], options)
      expect(error).toBe('INVALID_TOPIC_EXCEPTION')
    }
  })

  test("takes a group's records whatever the limit on clients' batches", async () => {
    const { client } = await startWithGroups({ config: { 'message.max.bytes': 10 } })
    expect(await client.commit(await client.settle(), 5)).toBe('NONE')
  })

  // Java hashes these to 99162322, -862545276 and the lowest 32-bit integer.
  test.each([
    ['hello', 22],
    ['Hello World', 26],
    ['polygenelubricants', 0],
  ])('holds the group %s in partition %i, as in Kafka', (key, partition) => {
    expect(partitionFor(key, 50)).toBe(partition)
  })
})
