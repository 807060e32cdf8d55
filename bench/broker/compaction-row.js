// Our broker alone, with its defaults. Each key is written twice, and the first of each must go.

import { setTimeout as delay } from 'node:timers/promises'
import { Admin, Consumer, Producer } from '../../dist/index.js'
import { megabytes, millis, printTable, rate } from '../markdown.js'
import { peakRssBytes } from '../process-usage.js'
import { runRounds } from '../rounds.js'
import { startOdradek, withServer } from '../servers.js'
import { percentile } from '../statistics.js'
import { KEY_BYTES, makeValue } from '../workload.js'
import { makeBatch, withProbe } from './probe.js'

const KEY_COUNTS = [1e6, 5e6]
const TOPIC = 'compacted'
const SEGMENT_BYTES = 64 * 2 ** 20
const VALUE = makeValue(100)
const PADDING = makeValue(2 ** 19)
const PROBE_INTERVAL_MS = 2
const PROBES_PER_LOOK = 50
const TIMEOUT_MS = 600_000

async function writeTwice({ address }, keyCount) {
  const producer = new Producer({ brokers: address })
  for (let index = 0; index < 2 * keyCount; index++) {
    const key = `${index % keyCount}`.padStart(KEY_BYTES, '0')
    if (!producer.enqueue({ topic: TOPIC, key, value: VALUE })) await producer.ready()
  }
  // The active segment is never compacted, so it must hold none of those.
  for (let bytes = 0; bytes <= SEGMENT_BYTES; bytes += PADDING.length) {
    await producer.send({ topic: TOPIC, key: 'padding', value: PADDING })
  }
  await producer.close()
}

/** Sends small requests for another topic until the older records are gone, and times each. */
async function probeUntilCompacted(probe, keyCount) {
  const deadline = performance.now() + TIMEOUT_MS
  const record = makeBatch(1, 0)
  const latenciesMs = []
  // Every record is later than time 0, so this finds the first that is left.
  while ((await probe.offsetAt(TOPIC, 0)) < keyCount) {
    if (performance.now() > deadline) throw new Error('The topic was not compacted in time.')
    for (let left = PROBES_PER_LOOK; left > 0; left--) {
      const sentAt = performance.now()
      await probe.produce(['other'], [0], record)
      latenciesMs.push(performance.now() - sentAt)
      await delay(PROBE_INTERVAL_MS)
    }
  }
  return latenciesMs
}

async function checkSurvivors({ address }, keyCount) {
  let survivors = 0
  const consumer = new Consumer({ brokers: address, topics: [TOPIC], stopAtEnd: true })
  await consumer.runBatches((records) => {
    survivors += records.filter(({ offset }) => offset < 2 * keyCount).length
  })
  await consumer.close()
  if (survivors !== keyCount) throw new Error(`${survivors} records are left of ${keyCount} keys.`)
}

async function withAdmin({ address }, work) {
  const admin = new Admin({ brokers: address })
  await work(admin).finally(() => admin.close())
}

async function timeCompaction(broker, keyCount) {
  await withAdmin(broker, async (admin) => {
    await admin.createTopic({ name: 'other', partitions: 1 })
    await admin.createTopic({
      name: TOPIC,
      partitions: 1,
      config: { 'segment.bytes': `${SEGMENT_BYTES}` },
    })
  })
  await writeTwice(broker, keyCount)
  // A new process, whose peak memory is the compaction's alone.
  await broker.stop('SIGTERM')
  await broker.startAgain()
  const startedAt = performance.now()
  await withAdmin(broker, (admin) =>
    admin.alterConfig({ topic: TOPIC, set: { 'cleanup.policy': 'compact' } }),
  )
  const latenciesMs = await withProbe(broker, (probe) => probeUntilCompacted(probe, keyCount))
  const figures = {
    elapsedMs: performance.now() - startedAt,
    rssBytes: peakRssBytes(broker.pid),
    p99Ms: percentile(latenciesMs, 0.99),
    worstMs: percentile(latenciesMs, 1),
  }
  await checkSurvivors(broker, keyCount)
  return figures
}

/** Five times the keys should take no more memory. */
export async function compaction({ rounds, profileFile }) {
  const title = 'Compaction of keys that were each written twice, with 100-byte values'
  const entrants = KEY_COUNTS.map((keyCount) => ({
    label: keyCount.toLocaleString('en-US'),
    keyCount,
  }))
  const results = await runRounds({ title, entrants, rounds }, ({ keyCount }) =>
    withServer(startOdradek({ profileFile }), (broker) => timeCompaction(broker, keyCount)),
  )
  printTable(`### ${title}`, results, {
    'Distinct keys': (line) => line.label,
    Time: (line) => millis(line.elapsedMs),
    'Records/s': (line) => rate(((2 * line.keyCount) / line.elapsedMs) * 1000),
    'Peak RSS': (line) => megabytes(line.rssBytes),
    'A synced Produce meanwhile, p99': (line) => millis(line.p99Ms),
    Worst: (line) => millis(line.worstMs),
  })
}
