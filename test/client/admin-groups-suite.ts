import { describe, expect, test } from 'vitest'
import { failureOf, numbers } from '../support/clients.js'
import { inTurn, loseAnswer } from '../support/proxy.js'
import { groupOn } from './group-stage.js'

/** What an Admin does with groups. */
export function adminGroupsSuite(connect) {
  /** Two partitions of five records each. */
  async function staged() {
    const stage = await groupOn(await connect(), { partitions: 2, records: 10 })
    const { clients, groupId, topic } = stage
    const admin = clients.admin()
    const reset = (to, options) =>
      admin.resetGroupOffsets({ groupId, topics: [topic], to, ...options })
    return { ...stage, admin, reset, isOld: 'Metadata' in clients.maxVersions }
  }

  describe('Admin: groups', () => {
    test('a live group shows its members, what each reads, and its lag', async () => {
      const { admin, groupId, partitions, isOld, ...stage } = await staged()
      await stage.reset({ offset: 2 }, { topics: [], partitions: [partitions[0]] })
      const member = stage.member({ clientId: 'reader', enableAutoCommit: false })
      await stage.settled(member)
      const { memberId } = member.consumer.health().membership

      const kind = { groupId, type: 'classic', protocolType: 'consumer' }
      expect(await admin.describeGroup({ groupId })).toEqual({
        ...kind,
        state: 'Stable',
        coordinator: (await admin.describeCluster()).controllerId,
        assignor: expect.stringMatching(/sticky|range/),
        members: [
          {
            memberId,
            groupInstanceId: null,
            clientId: 'reader',
            host: '127.0.0.1',
            assignment: partitions,
          },
        ],
        partitions: [
          { ...partitions[0], committedOffset: 2, endOffset: 5, lag: 3, memberId },
          { ...partitions[1], committedOffset: null, endOffset: 5, lag: null, memberId },
        ],
        lag: 3,
      })
      expect(await admin.listGroups()).toContainEqual({ ...kind, state: isOld ? null : 'Stable' })
    })

    test('a group whose members are not consumers has no assignments', async () => {
      const { admin, clients, groupId, ...stage } = await staged()
      const proxy = await clients.proxied()
      for (const api of ['JoinGroup', 'SyncGroup']) {
        proxy.on[api] = ({ request, forward }) => forward({ ...request, protocolType: 'connect' })
      }
      await stage.settled(stage.member({ via: proxy.clients, enableAutoCommit: false }))
      expect(await admin.describeGroup({ groupId })).toMatchObject({
        protocolType: 'connect',
        members: [{ assignment: [] }],
        partitions: [],
        lag: null,
      })
    })

    test('a missing group is named by every call, and none creates it', async () => {
      const { admin, groupId, reset } = await staged()
      await reset('latest', { dryRun: true })
      const calls = [
        admin.describeGroup({ groupId }),
        admin.describeGroups({ groupIds: [groupId] }),
        admin.deleteGroup({ groupId }),
        admin.resetGroupOffsets({ groupId, to: 'earliest' }),
      ]
      expect(await Promise.all(calls.map(failureOf))).toMatchObject(
        calls.map(() => ({
          code: 'GROUP_ID_NOT_FOUND',
          message: `Group "${groupId}" does not exist.`,
        })),
      )
      expect(await admin.listGroups()).not.toContainEqual(expect.objectContaining({ groupId }))
    })

    test('many groups are described together', async () => {
      const { admin, groupId, reset } = await staged()
      const groupIds = numbers(3).map((n) => `${groupId}-${n}`)
      for (const [offset, groupId] of groupIds.entries()) await reset({ offset }, { groupId })
      const expected = groupIds.map((groupId, n) => ({
        groupId,
        state: 'Empty',
        members: [],
        lag: 10 - 2 * n,
      }))
      expect(await admin.describeGroups({ groupIds: groupIds.toReversed() })).toMatchObject(
        expected,
      )
      const all = await admin.describeGroups()
      expect(all.filter((group) => groupIds.includes(group.groupId))).toMatchObject(expected)
    })

    test('offsets move to either end, a time, an offset or by a shift, within the log', async () => {
      const { admin, groupId, partitions, reset, committed, ...stage } = await staged()
      await admin.deleteRecords({ partitions: [partitions[0]], before: { offset: 2 } })
      const steps = [
        ['latest', [5, 5]],
        [{ timestamp: 0 }, [2, 0]],
        [{ timestamp: new Date(Date.now() + 60_000) }, [5, 5]],
        ['earliest', [2, 0]],
        [{ offset: 99 }, [5, 5]],
        [{ shift: -1 }, [4, 4]],
      ]
      for (const [to, expected] of steps) {
        await reset(to)
        expect(await committed(), JSON.stringify(to)).toEqual(expected)
      }
      expect(await admin.resetGroupOffsets({ groupId, to: { shift: -3 } })).toEqual([
        { ...partitions[0], previousOffset: 4, offset: 2, isClamped: true },
        { ...partitions[1], previousOffset: 4, offset: 1, isClamped: false },
      ])
      const { values } = stage.member()
      await expect.poll(() => values.toSorted()).toEqual(numbers(7, 3))
    })

    test('an empty selection resets nothing, and a shift needs an offset to start from', async () => {
      const { reset, committed, partitions } = await staged()
      await reset({ offset: 1 }, { topics: [], partitions: [partitions[1]] })
      expect(await reset('latest', { topics: [] })).toEqual([])
      expect((await failureOf(reset({ shift: 1 }))).code).toBe('NO_OFFSET')
      expect(await committed()).toEqual([undefined, 1])
    })

    test('a group with members allows a dry run, and no reset or deletion', async () => {
      const { admin, groupId, reset, committed, ...stage } = await staged()
      stage.member()
      await expect.poll(committed).toEqual([5, 5])
      for (const call of [() => reset('earliest'), () => admin.deleteGroup({ groupId })]) {
        expect(await failureOf(call())).toMatchObject({
          code: 'NON_EMPTY_GROUP',
          message: expect.stringContaining('Stop its consumers'),
        })
      }
      expect(await reset({ shift: -1 }, { dryRun: true })).toMatchObject([
        { offset: 4 },
        { offset: 4 },
      ])
      expect(await committed()).toEqual([5, 5])
    })

    test('a member that joins during a reset stops it', async () => {
      const { clients, groupId, topic, committed, ...stage } = await staged()
      const proxy = await clients.proxied()
      proxy.on.OffsetCommit = async ({ forward }) => {
        await stage.settled(stage.member({ enableAutoCommit: false }))
        return forward()
      }
      const reset = proxy.clients
        .admin()
        .resetGroupOffsets({ groupId, topics: [topic], to: 'latest' })
      expect((await failureOf(reset)).code).toBe('NON_EMPTY_GROUP')
      expect(await committed()).toEqual([undefined, undefined])
    })

    test('after lost answers, a shift applies once and a deletion succeeds', async () => {
      const { clients, groupId, reset, committed } = await staged()
      await reset('earliest')
      const proxy = await clients.proxied()
      const admin = proxy.clients.admin()
      proxy.on.OffsetCommit = inTurn(loseAnswer)
      proxy.on.DeleteGroups = inTurn(loseAnswer)
      await admin.resetGroupOffsets({ groupId, to: { shift: 2 } })
      expect(await committed()).toEqual([2, 2])
      await admin.deleteGroup({ groupId })
      expect(await committed()).toEqual([undefined, undefined])
      expect([proxy.seen('OffsetCommit').length, proxy.seen('DeleteGroups').length]).toEqual([2, 2])
    })

    test('offsets are deleted unless a member reads their topic, from Kafka 2.4 on', async () => {
      const { admin, groupId, topic, partitions, committed, isOld, ...stage } = await staged()
      const deleteOne = () => admin.deleteGroupOffsets({ groupId, partitions: [partitions[0]] })
      if (isOld) return expect(deleteOne()).rejects.toThrow('needs Kafka 2.4')
      expect((await failureOf(deleteOne())).code).toBe('GROUP_ID_NOT_FOUND')
      const { consumer } = stage.member()
      await expect.poll(committed).toEqual([5, 5])
      await expect(deleteOne()).rejects.toThrow(`its members read topic "${topic}"`)
      await consumer.close()
      await deleteOne()
      expect(await committed()).toEqual([undefined, 5])
    })
  })
}
