import { randomBytes } from 'node:crypto'
import { createHistogram, type RecordableHistogram } from 'node:perf_hooks'
import { setTimeout as delay } from 'node:timers/promises'
import { Producer } from '../../index.js'
import { reach } from '../connection.js'
import { producerOptions, type ProducerFlags } from '../produce/producer-options.js'
import { withProgress } from '../progress.js'
import { printReport } from '../report.js'
import type { Terminal } from '../terminal.js'
import { throughputReport } from './throughput.js'

interface Flags extends ProducerFlags {
  readonly records: number
  readonly size: number
  readonly rate?: number
  readonly json?: boolean
}

const MAX_RECORDS_PER_CALL = 1000
const MAX_BYTES_PER_CALL = 256 * 1024
/** More than a batch holds, or a codec would find the values repeated. */
const DISTINCT_BYTES = 4 * 1024 * 1024
const MAX_DISTINCT_VALUES = 50_000
const LETTER_A = 0x41
const LETTERS = 26

/** Sends records and prints how fast that went. After SIGINT, it reports on those that were sent. */
export async function measureProducing(
  topic: string,
  flags: Flags,
  terminal: Terminal,
): Promise<void> {
  const options = await producerOptions(flags, terminal)
  await using producer = new Producer(options)
  await reach(producer, options, flags, terminal)
  const values = randomValues(flags)
  const stored = (): number => producer.metrics().recordSendTotal
  const micros = createHistogram()
  const startedAt = performance.now()
  await withProgress(
    terminal,
    () => ({ records: stored(), share: stored() / flags.records }),
    () => send(producer, topic, values, flags, micros, terminal.interruption()),
  )
  const { json, text } = throughputReport('Stored', stored(), stored() * flags.size, startedAt)

  const ms = (percentile: number): number => micros.percentile(percentile) / 1000
  const latencyMs = { p50: ms(50), p95: ms(95), p99: ms(99), max: micros.max / 1000 }
  const figures = Object.entries(latencyMs).map(([name, each]) => `${name} ${each.toFixed(1)} ms`)
  const report = {
    json: { ...json, latencyMs },
    text: [...text, `Latency: ${figures.join(', ')}.`],
  }
  await printReport(terminal, report, flags)
}

/** Capital letters, as in Kafka's own tool, so that compression compares. */
function randomValues({ size, records }: Flags): Uint8Array[] {
  const count = Math.min(records, MAX_DISTINCT_VALUES, Math.ceil(DISTINCT_BYTES / size))
  const letters = randomBytes(count * size).map((byte) => LETTER_A + (byte % LETTERS))
  return Array.from({ length: count }, (_, index) =>
    letters.subarray(index * size, (index + 1) * size),
  )
}

/** Each call is one sample of latency: from when its first record was due until all are stored. */
async function send(
  producer: Producer,
  topic: string,
  values: readonly Uint8Array[],
  { records, size, rate }: Flags,
  micros: RecordableHistogram,
  interruption: AbortSignal,
): Promise<void> {
  const perCall = Math.min(MAX_RECORDS_PER_CALL, Math.ceil(MAX_BYTES_PER_CALL / size))
  const unsettled = new Set<Promise<void>>()
  const startedAt = performance.now()
  let failure: Error | undefined
  for (let sent = 0; sent < records && failure === undefined && !interruption.aborted;) {
    const now = performance.now()
    const due = rate === undefined ? records : Math.floor(((now - startedAt) * rate) / 1000) + 1
    // With a rate, time spent behind the schedule counts, or a stall would hide its own victims.
    const dueAt = rate === undefined ? now : startedAt + (sent * 1000) / rate
    const count = Math.min(perCall, due - sent, records - sent)
    if (count === 0) {
      await delay(Math.max(1, dueAt - now))
      continue
    }
    const call = []
    for (const end = sent + count; sent < end; sent++)
      call.push({ topic, value: values[sent % values.length]! })
    const sending: Promise<void> = producer
      .sendMany(call)
      .then(
        () => micros.record(Math.max(1, Math.round((performance.now() - dueAt) * 1000))),
        (error: Error) => void (failure ??= error),
      )
      .then(() => void unsettled.delete(sending))
    unsettled.add(sending)
    await producer.ready()
  }
  await Promise.all(unsettled)
  if (failure !== undefined) throw failure
}
