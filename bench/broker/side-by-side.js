// Our broker and Apache Kafka, up together, so that they can take turns in every round.

import { startOurCluster, startTheirCluster } from '../clusters.js'
import { CONTESTANTS, runContestant } from '../contestants.js'
import { runRounds } from '../rounds.js'
import { startKafka, startOdradek, withServer } from '../servers.js'
import { withTopic } from '../topics.js'

const WARM_UP_SHARE = 4

/** Both sync each write to disk before they answer. Ours does so by default. */
export const SYNCED = {
  title: 'synced before the answer',
  ours: {},
  kafka: { 'log.flush.interval.messages': 1 },
}

/** Both leave writes to the page cache. Kafka does so by default. */
export const UNSYNCED = {
  title: 'no sync on either side',
  ours: { 'log.sync.enable': false },
  kafka: {},
}

/** How each side starts. */
const SINGLE_NODES = { startOurs: startOdradek, startKafka }

/** Three brokers a side. */
export const CLUSTERS = { startOurs: startOurCluster, startKafka: startTheirCluster }

/** Gives `work` our broker and Kafka, in that order, each with a `label`. */
export function withBothBrokers(durability, { profileFile, shape = SINGLE_NODES }, work) {
  return withServer(shape.startOurs({ config: durability.ours, profileFile }), (ours) =>
    withServer(shape.startKafka(durability.kafka), (kafka) =>
      work([
        { ...ours, label: 'Odradek' },
        { ...kafka, label: 'Apache Kafka' },
      ]),
    ),
  )
}

/** Runs one client on a topic of its own. */
export function runOnNewTopic(driver, broker, { partitions, ...job }) {
  return withTopic(broker, { partitions }, (topic) =>
    runContestant(driver, broker, { ...job, topic }),
  )
}

/** Many small Produce and Fetch requests get each broker's code compiled. */
export async function warmUp(brokers, { measureMs }) {
  const job = {
    load: 'endToEnd',
    valueBytes: 100,
    offeredPerSecond: 50_000,
    measureMs: measureMs * WARM_UP_SHARE,
  }
  for (const broker of brokers) {
    const { warmUps = 1 } = broker
    await runOnNewTopic(CONTESTANTS.odradek, broker, { ...job, measureMs: job.measureMs * warmUps })
  }
}

/** Those of `drivers` that `--clients` names. */
export function chosenDrivers(drivers, { clients }) {
  const names = Object.keys(drivers)
  const chosen = names.filter((name) => clients.includes(name)).map((name) => drivers[name])
  if (chosen.length > 0) return chosen
  throw new Error(`This row needs ${names.join(' or ')} in --clients.`)
}

/** A line for each driver and broker. Ours has the `lead`, in records a second. */
export async function compareRates({ title, brokers, drivers, rounds }, run) {
  const lines = []
  for (const driver of drivers) {
    const [ours, kafka] = await runRounds(
      { title: `${title}, from ${driver.label}`, entrants: brokers, rounds },
      (broker) => run(driver, broker),
    )
    const lead = ours.recordsPerSecond / kafka.recordsPerSecond
    lines.push({ ...ours, driver: driver.label, lead }, { ...kafka, driver: driver.label })
  }
  return lines
}
