import { describe, expect, test } from 'vitest'
import { EAGERLY_COMPACTED } from '../peers/apache-kafka.js'
import { failureOf } from '../support/clients.js'
import { gate, groupOn } from './group-stage.js'

/** What clients do with topics that are compacted, or stamped with the broker's time. */
export function topicPoliciesSuite(connect) {
  describe('topic policies', () => {
    test("with log-append time, receipts and records carry the broker's time", async () => {
      const clients = await connect()
      const topic = await clients.topic(1, { 'message.timestamp.type': 'LogAppendTime' })
      const before = Date.now()
      const receipts = await clients
        .producer()
        .sendMany([1, 2].map((timestamp) => ({ topic, value: 'x', timestamp })))

      expect(receipts[1].timestamp).toBeGreaterThanOrEqual(before)
      expect(await clients.readAll(topic)).toMatchObject(receipts)
    })

    test('a member moves past records that compaction has removed', async () => {
      const stage = await groupOn(await connect(), { config: EAGERLY_COMPACTED })
      const { topic, clients } = stage
      // The cleaner keeps the emptied header of each producer's last batch.
      for (const [n, key] of [...'aaaz'].entries()) {
        const timestamp = Date.now() - 60_000 + 1000 * n
        await clients.producer().send({ topic, key, value: `${n}`, timestamp })
      }
      await expect.poll(() => clients.readValues(topic), { interval: 50 }).toEqual(['2', '3'])

      const slow = gate()
      const { values } = stage.member({ maxPartitionFetchBytes: 1, handler: () => slow.pass() })
      await expect.poll(stage.committed).toEqual([2])
      slow.open()
      await expect.poll(stage.committed).toEqual([4])
      expect(values).toEqual(['2', '3'])
    })
  })
}

/** What needs a broker that names the records that it refuses, as Kafka does since 2.4. */
export function refusedRecordsSuite(connect) {
  test('a keyless record for a compacted topic fails alone', async () => {
    const clients = await connect()
    const topic = await clients.topic(1, { 'cleanup.policy': 'compact' })
    const records = ['a', null, 'c'].map((key) => ({ topic, key, value: `${key}` }))
    const { outcomes } = await failureOf(clients.producer().sendMany(records))

    expect(outcomes.map(({ outcome }) => outcome)).toEqual(['stored', 'absent', 'stored'])
    expect(outcomes[1].error.code).toBe('INVALID_RECORD')
    expect(await clients.readValues(topic)).toEqual(['a', 'c'])
  })
}
