import { CONTESTANTS } from '../contestants.js'
import { millis, printTable, rate, verdict } from '../markdown.js'
import { runRounds } from '../rounds.js'
import { printRates } from './rate-table.js'
import { compareRates, runOnNewTopic, warmUp, withBothBrokers } from './side-by-side.js'

const RATE_TARGET = 1
const LATENCY_TARGET = 2
/** A p99 needs a longer run than a rate. */
const LATENCY_RUN_SHARE = 2

/** A consumer follows a producer: as fast as they can, and then at half of Kafka's best rate. */
export async function endToEnd(durability, settings) {
  const { rounds, measureMs } = settings
  const driver = CONTESTANTS.odradek
  const job = { load: 'endToEnd', valueBytes: 1024, measureMs }
  await withBothBrokers(durability, settings, async (brokers) => {
    await warmUp(brokers, settings)
    const title = `Produce and fetch at the tail, ${durability.title}: 1 KiB values`
    const peaks = await compareRates({ title, brokers, drivers: [driver], rounds }, (_, broker) =>
      runOnNewTopic(driver, broker, job),
    )
    printRates(title, peaks, RATE_TARGET)

    const offeredPerSecond = Math.round(peaks[1].recordsPerSecond / 2)
    const paced = { ...job, offeredPerSecond, measureMs: measureMs * LATENCY_RUN_SHARE }
    const pacedTitle = `End to end at ${rate(offeredPerSecond)} records/s, ${durability.title}`
    const [ours, kafka] = await runRounds(
      { title: pacedTitle, entrants: brokers, rounds },
      (broker) => runOnNewTopic(driver, broker, paced),
    )
    printTable(`### ${pacedTitle}`, [{ ...ours, lead: kafka.p99Ms / ours.p99Ms }, kafka], {
      Broker: (line) => line.label,
      'Records/s': (line) => rate(line.recordsPerSecond),
      p50: (line) => millis(line.p50Ms),
      p99: (line) => millis(line.p99Ms),
      'Lead in p99': (line) => verdict(line.lead, LATENCY_TARGET),
    })
  })
}
