// `odradek produce` and `consume` on a large file, beside kcat, on our broker.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createWriteStream } from 'node:fs'
import { mkdtemp, open, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { runProgram } from '../test/peers/program.js'
import { megabytes, millis, printTable, rate, verdict } from './markdown.js'
import { peakRssBytes } from './process-usage.js'
import { runRounds } from './rounds.js'
import { startOdradek, withServer } from './servers.js'
import { countRecords, createTopic, deleteTopic } from './topics.js'

const TARGET = 1
const GIGABYTE = 1e9
const LINES_PER_WRITE = 1000
const RSS_SAMPLE_MS = 50
const TEXT = '{"id":12345,"name":"some words here and there","ok":true} '

const settings = (properties) => properties.flatMap((property) => ['-X', property])

// The same guarantees as our defaults, with the queues and batches that librdkafka advises for throughput.
const KCAT_PRODUCER = settings([
  'acks=all',
  'enable.idempotence=true',
  'linger.ms=50',
  'batch.num.messages=100000',
  'queue.buffering.max.messages=1000000',
])
// Otherwise it pauses for a second whenever its queue is full, and waits half a second at the end.
const KCAT_CONSUMER = settings([
  'check.crcs=true',
  'queued.min.messages=10000000',
  'queued.max.messages.kbytes=1048576',
  'fetch.wait.max.ms=10',
])

const odradek = (...args) => [
  process.execPath,
  join(import.meta.dirname, '../dist/cli/main.js'),
  ...args,
]

const PRODUCERS = [
  { label: 'odradek produce', command: (topic, file) => odradek('produce', topic, file) },
  {
    label: 'kcat -P',
    command: (topic, file) => ['kcat', '-P', '-t', topic, ...KCAT_PRODUCER, '-l', file],
  },
]
const JSON_PRODUCER = {
  label: 'odradek produce --json',
  command: (topic, file) => odradek('produce', topic, file, '--json'),
}
const kcatConsumer = (topic) => ['kcat', '-C', '-e', '-q', '-t', topic, ...KCAT_CONSUMER]
const CONSUMERS = [
  { label: 'odradek consume', command: (topic) => odradek('consume', topic, '--exit') },
  { label: 'kcat -C', command: kcatConsumer },
]
const JSON_CONSUMERS = [
  {
    label: 'odradek consume --json',
    command: (topic) => odradek('consume', topic, '--exit', '--json'),
  },
  { label: 'kcat -C -J', command: (topic) => [...kcatConsumer(topic), '-J'] },
]

function* blocksOfLines(lineBytes, lines) {
  const block = Buffer.alloc(lineBytes * LINES_PER_WRITE, TEXT)
  for (let end = lineBytes; end <= block.length; end += lineBytes) block.write('\n', end - 1)
  for (let left = lines; left > 0; left -= LINES_PER_WRITE)
    yield block.subarray(0, left * lineBytes)
}

/** Times a whole process, from its start to its exit. */
async function timeProcess([command, ...args], { address }, stdout = 'ignore') {
  // Otherwise it would share the disk with what the run before it wrote.
  await runProgram('sync', [])
  const startedAt = performance.now()
  const child = spawn(command, [...args, '-b', address], {
    stdio: ['ignore', stdout, 'inherit'],
  })
  let rssBytes = NaN
  const sampler = setInterval(() => {
    try {
      rssBytes = peakRssBytes(child.pid)
    } catch {
      // It has just ended, and the last sample stands.
    }
  }, RSS_SAMPLE_MS)
  const [status] = await once(child, 'exit').finally(() => clearInterval(sampler))
  if (status !== 0) throw new Error(`${command} ${args.join(' ')} ended with ${status}.`)
  return { elapsedMs: performance.now() - startedAt, rssBytes }
}

async function measure(broker, directory, { lineBytes, fileBytes, withJson }, rounds) {
  const lines = Math.floor(fileBytes / lineBytes)
  const title = `The command line: ${megabytes(fileBytes)} in lines of ${lineBytes} bytes`
  const [input, output] = ['input', 'output'].map((name) => join(directory, name))
  await pipeline(blocksOfLines(lineBytes, lines), createWriteStream(input))
  const filled = await createTopic(broker)
  await timeProcess(PRODUCERS[0].command(filled, input), broker)

  const produce =
    (file) =>
    async ({ command }) => {
      const topic = await createTopic(broker)
      const result = await timeProcess(command(topic, file), broker)
      const stored = await countRecords(broker, topic)
      if (stored !== lines) throw new Error(`${stored} of ${lines} lines were stored.`)
      await deleteTopic(broker, topic)
      return result
    }
  async function consume({ command }) {
    const file = await open(output, 'w')
    const result = await timeProcess(command(filled), broker, file.fd).finally(() => file.close())
    const { output: count } = await runProgram('wc', ['-l', output])
    if (parseInt(count) !== lines)
      throw new Error(`${parseInt(count)} of ${lines} lines were printed.`)
    return result
  }
  async function race(entrants, run) {
    const [ours, ...theirs] = await runRounds({ title, entrants, rounds }, run)
    return [{ ...ours, lead: theirs[0]?.elapsedMs / ours.elapsedMs }, ...theirs]
  }

  const results = []
  if (withJson) {
    results.push(...(await race(JSON_CONSUMERS, consume)))
    await consume(JSON_CONSUMERS[0])
    results.push(...(await race([JSON_PRODUCER], produce(output))))
  } else {
    results.push(...(await race(PRODUCERS, produce(input))), ...(await race(CONSUMERS, consume)))
  }
  printTable(`### ${title}${withJson ? ', as JSON' : ''}`, results, {
    Command: (line) => `\`${line.label}\``,
    'Time, with start-up': (line) => millis(line.elapsedMs),
    'Records/s': (line) => rate((lines * 1000) / line.elapsedMs),
    'Peak RSS': (line) => megabytes(line.rssBytes),
    Lead: (line) => verdict(line.lead, TARGET),
  })
}

/** The command line's workloads, by the names that `--rows` takes. */
export const COMMAND_LINE_ROWS = {
  'cli-100': { lineBytes: 100, fileBytes: GIGABYTE },
  'cli-1k': { lineBytes: 1024, fileBytes: GIGABYTE },
  'cli-short': { lineBytes: 10, fileBytes: GIGABYTE / 20 },
  'cli-json': { lineBytes: 100, fileBytes: GIGABYTE / 5, withJson: true },
}

/** Runs our commands and kcat on the chosen command-line rows, and prints their tables. */
export async function benchmarkCommandLine({ rows, rounds }) {
  for (const name of rows.filter((each) => each in COMMAND_LINE_ROWS)) {
    const directory = await mkdtemp(join(tmpdir(), 'odradek-lines-'))
    await withServer(startOdradek(), (broker) =>
      measure(broker, directory, COMMAND_LINE_ROWS[name], rounds),
    ).finally(() => rm(directory, { recursive: true }))
  }
}
