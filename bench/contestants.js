import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { javaProgramArguments } from '../test/peers/java.js'
import { startProgram } from '../test/peers/program.js'
import { cpuMicros, peakRssBytes } from './process-usage.js'
import { countRecords, waitForCommit } from './topics.js'
import {
  COMMIT_INTERVAL_MS,
  DISTINCT_KEYS,
  KEY_BYTES,
  OUTSTANDING_RECORDS,
  PARTITIONS,
} from './workload.js'

const PRODUCE_LOADS = ['send', 'sendMany', 'enqueue', 'awaitedSend']
const CONSUME_LOADS = ['consumeRecords', 'consumeBatches']
const ALL_LOADS = [...PRODUCE_LOADS, ...CONSUME_LOADS]
const NODE_WARM_UP_SHARE = 0.5
const JAVA_WARM_UP_SHARE = 3.5

function nodeClient(module, label, more) {
  return {
    label,
    loads: ALL_LOADS,
    warmUpShare: NODE_WARM_UP_SHARE,
    start(job) {
      const script = join(import.meta.dirname, 'node-contestant.js')
      return startProgram(process.execPath, [script, JSON.stringify({ ...job, module })])
    },
    ...more,
  }
}

function javaClient(label, options) {
  return {
    label,
    loads: ALL_LOADS,
    warmUpShare: JAVA_WARM_UP_SHARE,
    consumesOneWay: true,
    options,
    async start(job) {
      const source = join(import.meta.dirname, 'clients/JavaContestant.java')
      // The heap and collector that Kafka's scripts give its performance tools.
      const args = await javaProgramArguments(source, ['-Xmx512M', '-XX:+UseG1GC'])
      return startProgram('java', [...args, JSON.stringify(job)])
    },
  }
}

/** Idempotent, which is its default, and with the large batches that its guides advise. */
function javaTuning(load) {
  if (load === 'awaitedSend') return { 'linger.ms': 0 }
  if (PRODUCE_LOADS.includes(load)) return { 'batch.size': 128 * 1024 }
  return {
    'auto.offset.reset': 'earliest',
    'auto.commit.interval.ms': COMMIT_INTERVAL_MS,
    'max.poll.records': 2000,
    'receive.buffer.bytes': 2 * 1024 * 1024,
    // It goes back to the start when it reaches the end, and must not sit out a long poll first.
    'fetch.max.wait.ms': 10,
  }
}

/**
 * The clients, by the names that `--clients` takes. Each file in clients/ gives its tuning. One that
 * `consumesOneWay` has the same best way for records and for batches.
 */
export const CONTESTANTS = {
  odradek: nodeClient('odradek', 'Odradek', { ours: true }),
  'odradek-loop': nodeClient('odradek-loop', 'Odradek, `for await`', {
    ours: true,
    loads: CONSUME_LOADS,
  }),
  'odradek-16k': nodeClient('odradek', 'Odradek, `batchSize` 16 KiB', {
    ours: true,
    loads: ['send', 'sendMany', 'enqueue'],
    options: () => ({ batchSize: 16 * 1024 }),
  }),
  kafkajs: nodeClient('kafkajs', 'KafkaJS', {
    nodePeer: true,
    loads: ALL_LOADS.filter((load) => load !== 'enqueue'),
  }),
  platformatic: nodeClient('platformatic', '@platformatic/kafka', {
    nodePeer: true,
    consumesOneWay: true,
  }),
  'node-rdkafka': nodeClient('node-rdkafka', 'node-rdkafka', {
    nodePeer: true,
    consumesOneWay: true,
  }),
  confluent: nodeClient('confluent', 'Confluent', { nodePeer: true }),
  java: javaClient('Java', javaTuning),
}

/** Our consumer with 50 handlers, in partition order and in key order. */
export const ORDERINGS = ['partition', 'key'].map((orderBy) => ({
  name: `odradek-by-${orderBy}`,
  ...nodeClient('odradek', `Odradek, \`orderBy: '${orderBy}'\``, {
    ours: true,
    options: () => ({ concurrency: 50, orderBy }),
  }),
}))

/** For a broker's end-to-end rows only. */
export const BARE_LOOP = nodeClient('bare-loop', 'A bare loop')

/** The Java client as most applications run it. */
export const UNTUNED_JAVA = javaClient('Java')

/**
 * Runs one client on one job, in a process of its own. A consumer's job has `storedRecords`, and
 * must commit; a producer's must add to the topic exactly the records that the client claims.
 */
export async function runContestant(contestant, server, job) {
  const countBefore = await countRecords(server, job.topic)
  const serverCpuBefore = cpuMicros(server.pid)
  const groupId = randomUUID()
  const program = await contestant.start({
    address: server.address,
    groupId,
    options: contestant.options?.(job.load) ?? {},
    warmUpMs: Math.round(job.measureMs * contestant.warmUpShare),
    partitions: PARTITIONS,
    keyBytes: KEY_BYTES,
    distinctKeys: DISTINCT_KEYS,
    outstandingRecords: OUTSTANDING_RECORDS,
    ...job,
  })
  try {
    const [, json] = await program.waitForLine(/^result (.*)/)
    const { records, totalRecords, elapsedMs, cpuMicros: ownCpu, p50Ms, p99Ms } = JSON.parse(json)
    const figures = {
      recordsPerSecond: (records / elapsedMs) * 1000,
      cpuMicrosPerRecord: ownCpu / records,
      serverCpuMicrosPerRecord: (cpuMicros(server.pid) - serverCpuBefore) / totalRecords,
      peakRssBytes: peakRssBytes(program.pid),
      p50Ms,
      p99Ms,
    }
    const added = (await countRecords(server, job.topic)) - countBefore
    if (!job.storedRecords && added !== totalRecords) {
      throw new Error(`${contestant.label} sent ${totalRecords} records, but ${added} arrived.`)
    }
    if (job.storedRecords) await waitForCommit(server, groupId, job.topic)
    return figures
  } finally {
    await program.stop()
  }
}
