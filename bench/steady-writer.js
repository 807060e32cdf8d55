// Sends a record each millisecond, to the partitions in turn, with our producer's defaults. For each
// that is acknowledged it prints its serial, the time at which it was due, and how long that is ago.
// A failed send ends it. clients/JavaSteadyWriter.java does the same.

import { Producer } from '../dist/index.js'
import { makeValue } from './workload.js'

const [brokers, topic, partitions] = process.argv.slice(2)
const producer = new Producer({ brokers })
const value = makeValue(100)
const startedAt = Date.now()
let sent = 0
let lines = ''

async function send(serial) {
  const dueAt = startedAt + serial
  await producer.send({ topic, partition: serial % partitions, value })
  lines += `${serial} ${dueAt} ${Date.now() - dueAt}\n`
}

setInterval(() => {
  while (startedAt + sent <= Date.now()) void send(sent++)
}, 1)
setInterval(() => {
  process.stdout.write(lines)
  lines = ''
}, 100)
