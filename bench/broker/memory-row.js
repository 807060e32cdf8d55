import { setTimeout as delay } from 'node:timers/promises'
import { CONTESTANTS } from '../contestants.js'
import { megabytes, printTable, verdict } from '../markdown.js'
import { peakRssBytes, rssBytes } from '../process-usage.js'
import { runRounds } from '../rounds.js'
import { startKafka, startOdradek, withServer } from '../servers.js'
import { createTopic } from '../topics.js'
import { runOnNewTopic } from './side-by-side.js'

const TARGET = 4
const IDLE_MS = 2000
const LOAD_SHARE = 4

/** RSS with one empty topic, and at its highest while a consumer follows a producer at full speed. */
export async function memory({ rounds, measureMs }) {
  const title = 'Memory, each broker with its defaults'
  const entrants = [
    { label: 'Odradek', start: startOdradek },
    { label: 'Apache Kafka', start: startKafka },
  ]
  const job = { load: 'endToEnd', valueBytes: 1024, measureMs: measureMs * LOAD_SHARE }
  const [ours, kafka] = await runRounds({ title, entrants, rounds }, ({ start }) =>
    withServer(start(), async (broker) => {
      await createTopic(broker)
      await delay(IDLE_MS)
      const idleBytes = rssBytes(broker.pid)
      await runOnNewTopic(CONTESTANTS.odradek, broker, job)
      return { idleBytes, loadedBytes: peakRssBytes(broker.pid) }
    }),
  )
  const lines = [
    { state: 'Idle', figure: 'idleBytes' },
    { state: 'At full load', figure: 'loadedBytes' },
  ]
  printTable(`### ${title}`, lines, {
    RSS: ({ state }) => state,
    Odradek: ({ figure }) => megabytes(ours[figure]),
    'Apache Kafka': ({ figure }) => megabytes(kafka[figure]),
    Lead: ({ figure }) => verdict(kafka[figure] / ours[figure], TARGET),
  })
}
