// A writer and a group's reader on our client. See clients.js for what they do and print.

import { setTimeout as sleep } from 'node:timers/promises'
import { Consumer, Producer } from '../../../dist/index.js'

const [brokers, topic, groupId] = process.argv.slice(2)
const [partitions, maxOutstanding] = process.argv.slice(5).map(Number)
// Longer than any test, so that no fault is survived by sitting out a time-out.
const NEVER_MS = 600_000
const options = { brokers, requestTimeoutMs: NEVER_MS, socketConnectionSetupTimeoutMs: NEVER_MS }

async function write() {
  const producer = new Producer({ ...options, deliveryTimeoutMs: 2 * NEVER_MS })
  let isStopped = false
  let outstanding = 0
  process.stdin.once('data', () => (isStopped = true))
  for (let serial = 0; !isStopped; serial++) {
    const value = `Odradek-${serial}`
    outstanding++
    console.log(`sent ${value}`)
    void producer
      .send({ topic, partition: serial % partitions, value })
      .then(
        ({ partition, offset }) => console.log(`acknowledged ${value} ${partition} ${offset}`),
        (error) => console.log(`failed ${value} ${error.message}`),
      )
      .then(() => outstanding--)
    if (serial % partitions === 0) await sleep(4)
    while (outstanding >= maxOutstanding) await sleep(4)
  }
  await producer.flush()
  await producer.close()
  console.log('finished')
}

function read() {
  const consumer = new Consumer({
    ...options,
    groupId,
    topics: [topic],
    autoCommitIntervalMs: 100,
    sessionTimeoutMs: 30_000,
    onPartitionsAssigned(assigned) {
      for (const { partition } of assigned) console.log(`assigned ${partition}`)
    },
  })
  return consumer.run(({ value, partition, offset }) =>
    console.log(`read ${value} ${partition} ${offset}`),
  )
}

await Promise.all([write(), read()])
