// Idempotent producers of other clients, which stay open between writes. Each value is also its key.
// `close` rejects unless everything was acknowledged. @platformatic/kafka 1.35 is not among them: it
// retries a killed leader without end, on Apache Kafka too.

import kafkajs from 'kafkajs'
import { franzGoProgram } from '../group-members.js'
import { startProgram } from '../program.js'

function throughInput(program, lineOf) {
  const ended = program.forEachLine(() => {})
  return {
    write: (values) => values.forEach((value) => program.writeLine(lineOf(value))),
    async close() {
      program.endInput()
      const ending = await ended
      if (!ending.message.includes('ended with exit code 0.')) throw ending
    },
  }
}

function kcat({ address, topic }) {
  const settings = ['-X', 'enable.idempotence=true']
  const program = startProgram('kcat', ['-P', '-b', address, '-t', topic, '-K', ':', ...settings])
  return throughInput(program, (value) => `${value}:${value}`)
}

async function kafkaJs({ address, topic }) {
  const { Kafka, Partitioners, logLevel } = kafkajs
  const producer = new Kafka({ brokers: address.split(','), logLevel: logLevel.NOTHING }).producer({
    idempotent: true,
    createPartitioner: Partitioners.DefaultPartitioner,
  })
  await producer.connect()
  return {
    write: (values) =>
      producer.send({ topic, messages: values.map((value) => ({ key: value, value })) }),
    close: () => producer.disconnect(),
  }
}

async function franzGo(job) {
  const program = startProgram(await franzGoProgram(), [JSON.stringify({ ...job, writes: true })])
  return throughInput(program, (value) => value)
}

/** What opens a writer, given `{ address, topic }`, by the names that `MEMBERS` has too. */
export const WRITERS = { kcat, KafkaJS: kafkaJs, 'franz-go': franzGo }
