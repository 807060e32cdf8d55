import { CONTESTANTS, UNTUNED_JAVA } from '../contestants.js'
import { printRates } from './rate-table.js'
import {
  chosenDrivers,
  compareRates,
  runOnNewTopic,
  warmUp,
  withBothBrokers,
} from './side-by-side.js'

/** Each has its defaults. */
const DRIVERS = { java: UNTUNED_JAVA, odradek: CONTESTANTS.odradek }

/** Produces as fast as each broker takes it. `partitions` may list several counts, a table each. */
export async function produce({ durability, partitions: counts, valueBytes, target }, settings) {
  const { rounds, measureMs, shape } = settings
  const drivers = chosenDrivers(DRIVERS, settings)
  await withBothBrokers(durability, settings, async (brokers) => {
    await warmUp(brokers, settings)
    for (const partitions of [counts].flat()) {
      const title =
        `Produce${shape ? ' to three replicas' : ''}, ${durability.title}: ` +
        `${partitions} partition${partitions > 1 ? 's' : ''}, ${valueBytes}-byte values, 10,000 outstanding`
      // Our `send` tops out near a million records a second, which would hide a faster broker.
      const job = { load: 'sendMany', partitions, valueBytes, measureMs }
      const lines = await compareRates({ title, brokers, drivers, rounds }, (driver, broker) =>
        runOnNewTopic(driver, broker, job),
      )
      printRates(title, lines, target)
    }
  })
}
