// Ours runs with its defaults, idempotence and CRC checks included.

import { Consumer, Producer } from '../../dist/index.js'

export async function openProducer({ address, topic, value, options }) {
  const producer = new Producer({ brokers: address, ...options })
  return {
    send: (key) => producer.send({ topic, key, value }),
    sendMany: (keys) => producer.sendMany(keys.map((key) => ({ topic, key, value }))),
    enqueue: (key, bytes = value) => producer.enqueue({ topic, key, value: bytes }),
    ready: () => producer.ready(),
    flush: () => producer.flush(),
  }
}

export const openConsumer = ({ address, topic, groupId }) =>
  new Consumer({ brokers: address, groupId, topics: [topic] })

// The handlers are async, as the peers' must be.

export const consumeRecords = (job, tally) =>
  openConsumer(job).run(async (record) => tally.add(record.partition, record))

export const consumeBatches = (job, tally) =>
  openConsumer(job).runBatches(async (records) => {
    for (const record of records) tally.add(record.partition, record)
  })

export const consumeConcurrently = (job, tally) =>
  openConsumer(job).run(async () => tally.count(), job.options)
