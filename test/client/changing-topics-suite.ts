import { describe, expect, test } from 'vitest'
import { eventsOf, failureOf, numbers, recordsFor } from '../support/clients.js'
import { gate, groupOn, NO_INTERVAL, sorted } from './group-stage.js'

const IMPATIENT = { requestTimeoutMs: 400, deliveryTimeoutMs: 400, maxBlockMs: 400 }

/** What live producers and members do when records or whole topics go, and partitions come. */
export function changingTopicsSuite(connect) {
  async function staged(options) {
    const stage = await groupOn(await connect(), options)
    const admin = stage.clients.admin()
    async function recreate(partitions = 1) {
      await admin.deleteTopic({ name: stage.topic })
      await admin.createTopic({ name: stage.topic, partitions, replicationFactor: 1 })
    }
    return { ...stage, admin, recreate, isOld: 'Metadata' in stage.clients.maxVersions }
  }

  describe('a committed offset that has been deleted', () => {
    async function overtaken() {
      const stage = await staged({ records: 10 })
      const { admin, groupId, partitions } = stage
      await admin.resetGroupOffsets({ groupId, partitions, to: { offset: 2 } })
      await admin.deleteRecords({ partitions, before: { offset: 7 } })
      return stage
    }

    test('gives way to the earliest record, and an event counts the missed', async () => {
      const stage = await overtaken()
      const { consumer, values } = stage.member()
      const resets = eventsOf(consumer, 'offsetReset')
      await expect.poll(stage.committed).toEqual([10])
      expect(values).toEqual(['7', '8', '9'])
      expect(resets).toEqual([
        { ...stage.partitions[0], reason: 'outOfRange', from: 2, to: 7, missed: 5 },
      ])
    })

    test("is an error with autoOffsetReset 'none', and stays committed", async () => {
      const stage = await overtaken()
      const error = await failureOf(stage.member({ autoOffsetReset: 'none' }).running)
      expect(error.code).toBe('OFFSET_OUT_OF_RANGE')
      expect(await stage.committed()).toEqual([2])
    })
  })

  describe('a topic that is deleted under a live producer', () => {
    test('is created anew by the next send, which is stored once and in order', async () => {
      const { admin, clients, topic } = await staged()
      const producer = clients.producer({ batchSize: 100 })
      await producer.sendMany(recordsFor(topic, numbers(50)))
      await admin.deleteTopic({ name: topic })

      const receipts = await producer.sendMany(recordsFor(topic, numbers(50, 50)))
      expect(receipts.map(({ offset }) => `${offset}`)).toEqual(numbers(50))
      expect(await clients.readValues(topic)).toEqual(numbers(50, 50))
    })

    test('takes its records in order when someone else has created it again', async () => {
      const { clients, topic, recreate } = await staged()
      const producer = clients.producer({ batchSize: 100 })
      for (let round = 0; round < 3; round++) {
        if (round > 0) await recreate()
        const values = numbers(50, 50 * round)
        await producer.sendMany(recordsFor(topic, values))
        expect(await clients.readValues(topic)).toEqual(values)
      }
    })

    test('fails the records for a partition that its successor lacks, and takes the rest', async () => {
      const { clients, topic, recreate, isOld } = await staged({ partitions: 2 })
      const producer = clients.producer(isOld && IMPATIENT)
      await expect.poll(() => producer.send({ topic, partition: 1, value: 'old' })).toBeDefined()
      await recreate(1)
      const error = await failureOf(producer.send({ topic, partition: 1, value: 'lost' }))
      // Without topic ids, it looks like a broker that has not heard of new partitions yet.
      expect(error.code).toBe(isOld ? 'TIMED_OUT' : 'UNKNOWN_PARTITION')
      await expect
        .poll(() => producer.send({ topic, value: 'new' }))
        .toMatchObject({ partition: 0 })
    })

    test('stays deleted without auto-creation, and the send says so', async () => {
      const { admin, clients, topic } = await staged()
      const producer = clients.producer({ allowAutoCreateTopics: false, ...IMPATIENT })
      await expect.poll(() => producer.send({ topic, value: 'old' })).toBeDefined()
      await admin.deleteTopic({ name: topic })
      await expect(producer.send({ topic, value: 'new' })).rejects.toThrow(
        /does not exist|UNKNOWN_TOPIC/,
      )
      expect(await admin.listTopics()).not.toContain(topic)
    })
  })

  describe('a topic that changes under a live member', () => {
    test('is read from its start when it is created again, with an event', async () => {
      const stage = await staged({ records: 5 })
      const { consumer, values } = stage.member({ fetchMaxWaitMs: 20 })
      const resets = eventsOf(consumer, 'offsetReset')
      await expect.poll(stage.committed).toEqual([5])
      await stage.recreate()
      // Without topic ids, only a log that is too short gives the change away.
      if (stage.isOld) await expect.poll(() => resets).toHaveLength(1)
      await stage.write(8)

      await expect.poll(stage.committed).toEqual([8])
      expect(values).toEqual(numbers(13))
      const reason = stage.isOld ? 'outOfRange' : 'topicRecreated'
      expect(resets).toMatchObject([{ reason, from: 5, to: 0 }])
    })

    test("is not given its predecessor's offset by a member that has not noticed", async () => {
      const stage = await staged({ records: 5 })
      const { consumer, values } = stage.member({ ...NO_INTERVAL, fetchMaxWaitMs: 1 })
      await expect.poll(() => values).toHaveLength(5)
      consumer.pause()
      await consumer.lag()
      await stage.recreate()
      await stage.write(8)
      await consumer.close()
      // Without ids, nothing can tell the two topics apart.
      expect(await stage.committed()).toEqual([stage.isOld ? 5 : undefined])
    })

    test('does not hold up the commits of another once it is deleted', async () => {
      const stage = await staged({ records: 5 })
      const doomed = await stage.clients.topic()
      await stage.producer.send({ topic: doomed, value: 'doomed' })
      const { consumer, running } = stage.member({ ...NO_INTERVAL, topics: [stage.topic, doomed] })
      await consumer.caughtUp()
      await stage.admin.deleteTopic({ name: doomed })
      await Promise.all([consumer.close(), running])
      expect(await stage.committed()).toEqual([5])
    })

    test('is let go when it matched a pattern and is deleted', async () => {
      const stage = await staged()
      const doomed = await stage.clients.topic()
      const topics = [new RegExp(`${stage.topic}|${doomed}`)]
      const { consumer } = stage.member({ topics, metadataMaxAgeMs: 50 })
      await expect.poll(() => consumer.assignment()).toHaveLength(2)
      await stage.admin.deleteTopic({ name: doomed })
      await expect.poll(() => consumer.assignment()).toEqual(stage.partitions)
      await stage.write(3)
      await expect.poll(stage.committed).toEqual([3])
    })

    test("has its new partitions read from their start, even with 'latest'", async () => {
      const stage = await staged()
      const { topic, clients } = stage
      const proxy = await clients.proxied()
      const member = stage.member({
        via: proxy.clients,
        autoOffsetReset: 'latest',
        metadataMaxAgeMs: 50,
      })
      await member.consumer.connect()
      const join = gate()
      proxy.on.JoinGroup = ({ forward }) => join.pass().then(() => forward())
      await stage.admin.createPartitions({ name: topic, partitions: 3 })
      await join.reached
      await clients.producer().sendMany(numbers(3).map((n) => ({ topic, partition: +n, value: n })))
      join.open()
      await expect.poll(() => sorted(member.values)).toEqual(numbers(3))
    })
  })
}
