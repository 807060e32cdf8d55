import { printLeads, printRow } from './client-report.js'
import { CLIENT_ROWS } from './client-rows.js'
import { CONTESTANTS, runContestant } from './contestants.js'
import { runRounds } from './rounds.js'
import { startKafka, startSink, withServer } from './servers.js'
import { createEndlessTopic, createFilledTopic, createTopic, withTopic } from './topics.js'

const KAFKA_WARM_UP_SHARE = 4

/** What clients run against, by the names that `--against` takes. */
export const OPPOSITES = {
  sink: { title: 'against the sink', start: startSink, createReadable: createEndlessTopic },
  kafka: {
    title: 'against Apache Kafka',
    realBroker: true,
    start: startKafka,
    createReadable: createFilledTopic,
  },
}

/** A producer gets a topic of its own, which a real broker deletes so that the disk never fills. */
async function produceOnce(opposite, server, contestant, job) {
  const run = (topic) => runContestant(contestant, server, { ...job, topic })
  return opposite.realBroker ? withTopic(server, {}, run) : run(await createTopic(server))
}

/** Many small requests get Kafka's code compiled, which would otherwise slow the first entrant. */
function warmUpKafka(opposite, server, measureMs) {
  return produceOnce(opposite, server, CONTESTANTS.odradek, {
    load: 'send',
    options: { batchSize: 1024 },
    valueBytes: 100,
    measureMs: measureMs * KAFKA_WARM_UP_SHARE,
  })
}

async function benchmarkAgainst(oppositeName, server, settings) {
  const { rows, clients, rounds, measureMs, profile } = settings
  const opposite = OPPOSITES[oppositeName]
  if (opposite.realBroker) await warmUpKafka(opposite, server, measureMs)
  const readableBySize = {}
  const oneWayRuns = {}
  const finishedRows = []
  for (const rowName of rows) {
    const row = CLIENT_ROWS[rowName]
    const { load, valueBytes } = row
    const title = `${row.title}, ${opposite.title}`
    const entrants =
      row.entrants ??
      clients
        .map((name) => ({ name, ...CONTESTANTS[name] }))
        .filter(({ loads }) => loads.includes(load))

    const results = await runRounds({ title, entrants, rounds }, async (contestant, round) => {
      const job = { load, valueBytes, measureMs }
      if (profile && contestant.ours) {
        job.profileFile = `${contestant.name}-${rowName}-${oppositeName}.cpuprofile`
      }
      if (!load.startsWith('consume')) return produceOnce(opposite, server, contestant, job)
      readableBySize[valueBytes] ??= await opposite.createReadable(server, valueBytes)
      Object.assign(job, readableBySize[valueBytes])
      if (!contestant.consumesOneWay) return runContestant(contestant, server, job)
      // The rows for records and for batches share these runs, which would be the same.
      const runName = `${contestant.name} ${valueBytes} ${round}`
      return (oneWayRuns[runName] ??= runContestant(contestant, server, {
        ...job,
        load: 'consumeRecords',
      }))
    })
    printRow({ title, row, results })
    if (row.target) finishedRows.push({ row, results })
  }
  if (finishedRows.length > 0) printLeads(opposite, finishedRows)
}

/** Runs the chosen clients on the chosen client rows, and prints their tables. */
export async function benchmarkClients(settings) {
  const rows = settings.rows.filter((name) => name in CLIENT_ROWS)
  if (rows.length === 0) return
  for (const name of settings.against) {
    await withServer(OPPOSITES[name].start(), (server) =>
      benchmarkAgainst(name, server, { ...settings, rows }),
    )
  }
}
