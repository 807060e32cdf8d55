import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { runProgram } from '../../test/peers/program.js'
import { CONTESTANTS, runContestant } from '../contestants.js'
import { gigabytes } from '../markdown.js'
import { createFilledTopic } from '../topics.js'
import { printRates } from './rate-table.js'
import { UNSYNCED, chosenDrivers, compareRates, warmUp, withBothBrokers } from './side-by-side.js'

const TARGET = 1
const VALUE_BYTES = 1024
const LONGEST_READ_MS = 100_000
const DRIVERS = { java: CONTESTANTS.java, odradek: CONTESTANTS.odradek }

/** Drops one topic's files from the page cache, and nothing else. It needs GNU dd. */
async function evict({ dataDir }, topic) {
  const names = await readdir(dataDir, { recursive: true })
  const segments = names.filter((name) => name.includes(topic) && name.endsWith('.log'))
  if (segments.length === 0) throw new Error(`${dataDir} holds no segment of ${topic}.`)
  for (const name of segments) {
    await runProgram('dd', [`if=${join(dataDir, name)}`, 'iflag=nocache', 'count=0'])
  }
}

/** Reads a large topic once from start to end. The consumer's own warm-up counts for both alike. */
export async function storedFetch({ isCold }, settings) {
  const { rounds, largeLogBytes } = settings
  const title =
    `Fetch ${gigabytes(largeLogBytes)} from the ${isCold ? 'disk' : 'page cache'}: ` +
    '1 KiB values in batches of 16 KiB'
  const drivers = chosenDrivers(DRIVERS, settings)
  const job = {
    load: 'consumeBatches',
    valueBytes: VALUE_BYTES,
    readsOnce: true,
    warmUpMs: 0,
    measureMs: LONGEST_READ_MS,
  }
  await withBothBrokers(UNSYNCED, settings, async (brokers) => {
    await warmUp(brokers, settings)
    for (const broker of brokers) {
      broker.filled = await createFilledTopic(broker, VALUE_BYTES, largeLogBytes)
    }
    const lines = await compareRates(
      { title, brokers, drivers, rounds },
      async (driver, broker) => {
        if (isCold) await evict(broker, broker.filled.topic)
        return runContestant(driver, broker, { ...job, ...broker.filled })
      },
    )
    printRates(title, lines, TARGET)
  })
}
