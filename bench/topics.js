// Topics are made and counted with KafkaJS, so that our client does not vouch for itself.

import { randomUUID } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import kafkajs from 'kafkajs'
import { Producer } from '../dist/index.js'
import { runProgram } from '../test/peers/program.js'
import { ENDLESS_END_OFFSET, ENDLESS_VALUE_BYTES } from './sink/sink-topic.js'
import { KEY_BYTES, PARTITIONS, STORED_BATCH_BYTES, keyAt, makeValue } from './workload.js'

const FILLED_BYTES = 1.5 * 1024 ** 3
const WAIT_TIMEOUT_MS = 30_000
const RETRY_MS = 20

async function withAdmin({ address }, work) {
  const logLevel = kafkajs.logLevel.NOTHING
  const admin = new kafkajs.Kafka({ brokers: [address], logLevel }).admin()
  await admin.connect()
  try {
    return await work(admin)
  } finally {
    await admin.disconnect()
  }
}

export async function createTopic(server, { partitions = PARTITIONS, configEntries = [] } = {}) {
  const topic = `bench-${randomUUID()}`
  const { replicationFactor = 1 } = server
  const topics = [{ topic, numPartitions: partitions, replicationFactor, configEntries }]
  await withAdmin(server, (admin) => admin.createTopics({ topics, waitForLeaders: false }))
  // Kafka names a partition's leader before that leader serves it, so ask the leader itself.
  await untilItWorks(() => countRecords(server, topic))
  return topic
}

/** Repeats `attempt` until it stops throwing, for half a minute at most. */
export async function untilItWorks(attempt) {
  const deadline = performance.now() + WAIT_TIMEOUT_MS
  for (;;) {
    try {
      return await attempt()
    } catch (error) {
      if (performance.now() > deadline) throw error
      await delay(RETRY_MS)
    }
  }
}

export function deleteTopic(server, topic) {
  return withAdmin(server, (admin) => admin.deleteTopics({ topics: [topic] }))
}

/** Runs `work` on a topic of its own, and deletes that so that the disk never fills. */
export async function withTopic(broker, options, work) {
  const topic = await createTopic(broker, options)
  try {
    return await work(topic)
  } finally {
    await deleteTopic(broker, topic)
  }
}

export async function countRecords(server, topic) {
  const partitions = await withAdmin(server, (admin) => admin.fetchTopicOffsets(topic))
  return partitions.reduce((sum, { high }) => sum + Number(high), 0)
}

/** Fails unless the group commits, so that no client is quick by leaving that out. */
export function waitForCommit(server, groupId, topic) {
  return withAdmin(server, (admin) =>
    untilItWorks(async () => {
      const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [topic] })
      if (partitions.every(({ offset }) => offset < 0)) throw new Error('Nothing was committed.')
    }),
  )
}

/** A topic to consume from the sink. */
export async function createEndlessTopic(sink, valueBytes) {
  const configEntries = [{ name: ENDLESS_VALUE_BYTES, value: `${valueBytes}` }]
  return { topic: await createTopic(sink, { configEntries }), storedRecords: ENDLESS_END_OFFSET }
}

/** A topic to consume from a real broker. */
export async function createFilledTopic(broker, valueBytes, filledBytes = FILLED_BYTES) {
  const topic = await createTopic(broker)
  const storedRecords = Math.floor(filledBytes / (KEY_BYTES + valueBytes))
  const value = makeValue(valueBytes)
  const producer = new Producer({
    brokers: broker.address,
    batchSize: STORED_BATCH_BYTES,
    // Only full batches are sent, as from the sink.
    lingerMs: 1000,
  })
  for (let index = 0; index < storedRecords; index++) {
    if (!producer.enqueue({ topic, key: keyAt(index), value })) await producer.ready()
  }
  await producer.close()
  // Otherwise the first contestant would share the machine with the writing of these pages.
  await runProgram('sync', [])
  return { topic, storedRecords }
}
