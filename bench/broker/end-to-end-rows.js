import { BARE_LOOP, CONTESTANTS } from '../contestants.js'
import { millis, printTable, rate, verdict } from '../markdown.js'
import { runRounds } from '../rounds.js'
import { printRates } from './rate-table.js'
import { compareRates, runOnNewTopic, warmUp, withBothBrokers } from './side-by-side.js'

const RATE_TARGET = 1
const LATENCY_TARGET = 2
/** A p99 needs a longer run than a rate. */
const LATENCY_RUN_SHARE = 2
/** Our client shows what an application gets, and the bare loop how much of that is the broker's. */
const DRIVERS = [CONTESTANTS.odradek, BARE_LOOP]

/** A consumer follows a producer: as fast as they can, and then at half of Kafka's best rate. */
export async function endToEnd(durability, settings) {
  const { rounds, measureMs } = settings
  const title = `Produce and fetch at the tail, ${durability.title}: 1 KiB values`
  const pacedTitle = `End to end at half of Kafka's peak rate, ${durability.title}`
  const job = { load: 'endToEnd', valueBytes: 1024, measureMs }
  const peakLines = []
  const pacedLines = []
  await withBothBrokers(durability, settings, async (brokers) => {
    await warmUp(brokers, settings)
    for (const driver of DRIVERS) {
      const peaks = await compareRates({ title, brokers, drivers: [driver], rounds }, (_, broker) =>
        runOnNewTopic(driver, broker, job),
      )
      peakLines.push(...peaks)
      const offeredPerSecond = Math.round(peaks[1].recordsPerSecond / 2)
      const paced = { ...job, offeredPerSecond, measureMs: measureMs * LATENCY_RUN_SHARE }
      const [ours, kafka] = await runRounds(
        { title: pacedTitle, entrants: brokers, rounds },
        (broker) => runOnNewTopic(driver, broker, paced),
      )
      const lead = kafka.p99Ms / ours.p99Ms
      pacedLines.push({ ...ours, driver: driver.label, lead }, { ...kafka, driver: driver.label })
    }
    printRates(title, peakLines, RATE_TARGET)
  })
  printTable(`### ${pacedTitle}`, pacedLines, {
    Broker: (line) => line.label,
    'Driven by': (line) => line.driver,
    'Records/s': (line) => rate(line.recordsPerSecond),
    p50: (line) => millis(line.p50Ms),
    p99: (line) => millis(line.p99Ms),
    'Lead in p99': (line) => verdict(line.lead, LATENCY_TARGET),
  })
}
