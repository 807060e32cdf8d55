import { join } from 'node:path'
import { Admin, Producer } from '../../dist/index.js'
import { startProgram } from '../../test/peers/program.js'
import { megabytes, millis, printTable, verdict, within } from '../markdown.js'
import { peakRssBytes } from '../process-usage.js'
import { runRounds } from '../rounds.js'
import { startKafka, startOdradek, withServer } from '../servers.js'

const START_TARGET = 10
const FIRST_RECORD_TARGET_MS = 100

async function timeToFirstRecord({ address, pid, startedAt }) {
  const admin = new Admin({ brokers: address })
  const producer = new Producer({ brokers: address })
  try {
    await admin.createTopic({ name: 'first', partitions: 1 })
    await producer.send({ topic: 'first', value: 'record' })
    return { elapsedMs: performance.now() - startedAt, rssBytes: peakRssBytes(pid) }
  } finally {
    await Promise.all([admin.close(), producer.close()])
  }
}

/** Kafka's clock starts after its storage has been formatted, which takes another process. */
export async function startUp({ rounds }) {
  const title = 'Process start to first acknowledged record'
  const entrants = [
    { label: 'Odradek', start: startOdradek },
    { label: 'Apache Kafka', start: startKafka },
  ]
  const [ours, kafka] = await runRounds({ title, entrants, rounds }, ({ start }) =>
    withServer(start(), timeToFirstRecord),
  )
  printTable(`### ${title}`, [{ ...ours, lead: kafka.elapsedMs / ours.elapsedMs }, kafka], {
    Broker: (line) => line.label,
    Time: (line) => millis(line.elapsedMs),
    'Peak RSS': (line) => megabytes(line.rssBytes),
    Lead: (line) => verdict(line.lead, START_TARGET),
  })
}

async function timeEmbeddedStart() {
  const program = startProgram(process.execPath, [join(import.meta.dirname, '../first-record.js')])
  try {
    const [, json] = await program.waitForLine(/^result (.*)/)
    return JSON.parse(json)
  } finally {
    await program.stop()
  }
}

/** The clock covers making a topic, sending the record and joining the group, but not imports. */
export async function firstRecord({ rounds }) {
  const title = '`startBroker()` to the first record consumed in a group, in a fresh process'
  const entrants = [{ label: 'Odradek, in memory' }]
  printTable(`### ${title}`, await runRounds({ title, entrants, rounds }, timeEmbeddedStart), {
    Broker: (line) => line.label,
    [`Time, without imports (target ${FIRST_RECORD_TARGET_MS} ms)`]: ({ elapsedMs }) =>
      within(elapsedMs, FIRST_RECORD_TARGET_MS, millis),
    'Imports, before it': (line) => millis(line.importMs),
  })
}
