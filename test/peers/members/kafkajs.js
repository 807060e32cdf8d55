// A group member on KafkaJS. See ../group-members.js for what members do.

import kafkajs from 'kafkajs'

const { address, topic, groupId, clientId, intervalMs, expectsOutage } = JSON.parse(process.argv[2])
const kafka = new kafkajs.Kafka({
  brokers: address.split(','),
  clientId,
  logLevel: kafkajs.logLevel.NOTHING,
})
const consumer = kafka.consumer({
  groupId,
  heartbeatInterval: intervalMs,
  maxWaitTimeInMs: intervalMs,
  // After a restart it waits this long for its own earlier membership to end.
  ...(expectsOutage && { sessionTimeout: 6000 }),
})
// It would otherwise start again, and hide what went wrong. That is how it gets over a dead coordinator.
consumer.on(consumer.events.CRASH, ({ payload }) => {
  if (expectsOutage && payload.restart) return
  console.error(payload.error)
  process.exit(1)
})
process.on('SIGTERM', () => consumer.disconnect())

await consumer.connect()
await consumer.subscribe({ topic, fromBeginning: true })
await consumer.run({
  eachMessage: async ({ partition, message }) => console.log(`${partition} ${message.offset}`),
})
