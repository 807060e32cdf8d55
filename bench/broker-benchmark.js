import { compaction } from './broker/compaction-row.js'
import { endToEnd } from './broker/end-to-end-rows.js'
import { cleanStop, crash } from './broker/failover-rows.js'
import { storedFetch } from './broker/fetch-rows.js'
import { memory } from './broker/memory-row.js'
import { produce } from './broker/produce-rows.js'
import { requestCost, restart } from './broker/scale-rows.js'
import { CLUSTERS, SYNCED, UNSYNCED } from './broker/side-by-side.js'
import { firstRecord, startUp } from './broker/start-rows.js'
import { PARTITIONS } from './workload.js'

const synced = (partitions) => (settings) =>
  produce({ durability: SYNCED, partitions, valueBytes: 100, target: 2 }, settings)
const unsynced = (valueBytes) => (settings) =>
  produce({ durability: UNSYNCED, partitions: PARTITIONS, valueBytes, target: 1 }, settings)
const replicated = (durability) => (settings) =>
  produce(
    { durability, partitions: [1, 16, 256], valueBytes: 100, target: 1 },
    { ...settings, shape: CLUSTERS },
  )

/** The broker workloads, by the names that `--rows` takes. */
export const BROKER_ROWS = {
  'synced-1': synced(1),
  'synced-16': synced(16),
  'synced-256': synced(256),
  unsynced: unsynced(100),
  'unsynced-1k': unsynced(1024),
  'tail-synced': (settings) => endToEnd(SYNCED, settings),
  'tail-unsynced': (settings) => endToEnd(UNSYNCED, settings),
  'fetch-cached': (settings) => storedFetch({ isCold: false }, settings),
  'fetch-cold': (settings) => storedFetch({ isCold: true }, settings),
  memory,
  'request-cost': requestCost,
  restart,
  compaction,
  'start-up': startUp,
  'first-record': firstRecord,
  'replicated-synced': replicated(SYNCED),
  'replicated-unsynced': replicated(UNSYNCED),
  'failover-crash': crash,
  'failover-stop': cleanStop,
}

/** Runs the chosen broker rows, and prints their tables. */
export async function benchmarkBrokers(settings) {
  for (const name of settings.rows) {
    const profileFile = settings.profile && `broker-${name}.cpuprofile`
    await BROKER_ROWS[name]?.({ ...settings, profileFile })
  }
}
