// What members and an Admin must do about things that only Apache Kafka can make happen so far.

import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { describe, expect, onTestFinished } from 'vitest'
import { groupOn } from '../client/group-stage.js'
import { test } from '../peers/fixtures.js'
import { javaProgramArguments, kafkaClassArguments, QUICK_START } from '../peers/java.js'
import { startProgram } from '../peers/program.js'
import { storedBatches } from '../peers/segment-files.js'
import { clientsOf, failureOf } from '../support/clients.js'

const staged = ({ address }, options) => groupOn(clientsOf(address), options)

test('a member reads only committed transactions, and commits past their markers', async ({
  kafka,
  java,
}) => {
  const stage = await staged(kafka)
  const { topic } = stage
  const config = { 'transactional.id': randomUUID() }
  const producer = await java.openProducer({ address: kafka.address, config })
  onTestFinished(() => producer.close())
  // Offsets: a 0, commit 1, b 2, abort 3, c 4, commit 5.
  for (const [value, end] of Object.entries({ a: 'commit', b: 'abort', c: 'commit' })) {
    await producer.begin()
    await producer.send(topic, [{ key: null, value: Buffer.from(value) }])
    await producer[end]()
  }
  await expect.poll(() => storedBatches({ ...kafka, topic })).toHaveLength(6)

  const fromStart = stage.member()
  await expect.poll(stage.committed).toEqual([6])
  expect(await fromStart.consumer.lag()).toMatchObject([{ lag: 0 }])
  await fromStart.consumer.close()
  await stage.clients.admin().resetGroupOffsets({ groupId: stage.groupId, to: { offset: 3 } })
  const fromAbortMarker = stage.member()
  await expect.poll(stage.committed).toEqual([6])
  expect([fromStart.values, fromAbortMarker.values]).toEqual([['a', 'c'], ['c']])
})

test('an open transaction ends a partition only for read_committed', async ({ kafka, java }) => {
  const { clients, topic } = await staged(kafka, { records: 2 })
  const config = { 'transactional.id': randomUUID() }
  const producer = await java.openProducer({ address: kafka.address, config })
  onTestFinished(() => producer.close())
  await producer.begin()
  await producer.send(topic, [{ key: null, value: Buffer.from('open') }])

  const admin = clients.admin()
  const end = (isolationLevel) =>
    admin.listOffsets({ topics: [topic], at: 'latest', isolationLevel })
  await expect.poll(() => end()).toMatchObject([{ offset: 3 }])
  expect(await end('read_committed')).toMatchObject([{ offset: 2 }])
  await producer.abort()
})

describe("an Admin and Kafka 4's kinds of group", () => {
  function startJava(args) {
    const program = startProgram('java', args)
    program.ignoreOutput()
    onTestFinished(() => program.stop())
    return program
  }

  test('a KIP-848 group is listed, described, reset and deleted', async ({ kafka }) => {
    const { clients, topic, groupId, partitions, committed } = await staged(kafka, {
      partitions: 2,
      records: 6,
    })
    const admin = clients.admin()
    const source = join(import.meta.dirname, '../peers/members/JavaMember.java')
    const member = startJava([
      ...(await javaProgramArguments(source, QUICK_START)),
      topic,
      `bootstrap.servers=${kafka.address}`,
      `group.id=${groupId}`,
      'group.protocol=consumer',
      'client.id=modern',
      'auto.offset.reset=earliest',
      'auto.commit.interval.ms=100',
    ])
    const kind = { groupId, type: 'consumer', protocolType: 'consumer', state: 'Stable' }
    await expect
      .poll(() => admin.describeGroup({ groupId }))
      .toMatchObject({
        ...kind,
        assignor: 'uniform',
        members: [{ clientId: 'modern', host: '127.0.0.1', assignment: partitions }],
        partitions: partitions.map(() => ({ committedOffset: 3, memberId: expect.any(String) })),
        lag: 0,
      })
    expect(await admin.listGroups()).toContainEqual(kind)
    const reset = () => admin.resetGroupOffsets({ groupId, to: { shift: -2 } })
    expect((await failureOf(reset())).code).toBe('NON_EMPTY_GROUP')

    await member.stop('SIGTERM')
    await reset()
    expect(await committed()).toEqual([1, 1])
    await admin.deleteGroup({ groupId })
    expect((await failureOf(admin.describeGroup({ groupId }))).code).toBe('GROUP_ID_NOT_FOUND')
  })

  test('a share group has its type and state, and does not upset the others', async ({ kafka }) => {
    const { clients, topic, groupId } = await staged(kafka)
    const admin = clients.admin()
    const tool = await kafkaClassArguments(
      'org.apache.kafka.tools.consumer.ConsoleShareConsumer',
      QUICK_START,
    )
    startJava([...tool, '--bootstrap-server', kafka.address, '--topic', topic, '--group', groupId])
    const expected = { groupId, type: 'share', state: 'Stable', members: [], partitions: [] }
    await expect.poll(() => admin.describeGroup({ groupId })).toMatchObject(expected)
    expect(await admin.describeGroups()).toContainEqual(expect.objectContaining(expected))
  })
})
