// Our broker alone, with its defaults: what its state does to a request, and to a restart.

import { randomUUID } from 'node:crypto'
import { gigabytes, megabytes, micros, millis, printTable, times, within } from '../markdown.js'
import { peakRssBytes } from '../process-usage.js'
import { runRounds } from '../rounds.js'
import { startOdradek, withServer } from '../servers.js'
import { percentile } from '../statistics.js'
import { STORED_BATCH_BYTES } from '../workload.js'
import { makeBatch, withProbe } from './probe.js'

const MANY_TOPICS = 1000
const PARTITIONS = [0, 1, 2, 3, 4]
/** Its first partition is the log whose size varies. Each batch there has its number for a time. */
const PROBED = 'topic-0'
const RECORDS_PER_BATCH = 16
const SMALL_LOG_BYTES = 5e6
const BATCHES_UNDER_WAY = 512
const REQUESTS_PER_RUN = 2000
/** Each one adds to the state that is being measured. */
const CREATIONS_PER_RUN = 20
/** A thousand times the state may cost this much more, and still count as flat. */
const FLAT_RATIO = 1.5
const RESTART_TARGET_MS = 2000
/** Just short of what makes the broker take a checkpoint. */
const UNCHECKPOINTED_BYTES = 240e6

const topicNames = (count) => Array.from({ length: count }, (_, index) => `topic-${index}`)
const oneRecord = makeBatch(1, 0)

async function appendToProbed(probe, bytes) {
  const batchCount = Math.ceil(bytes / STORED_BATCH_BYTES)
  let next = 0
  async function writer() {
    while (next < batchCount)
      await probe.produce([PROBED], [0], makeBatch(RECORDS_PER_BATCH, ++next))
  }
  await Promise.all(Array.from({ length: BATCHES_UNDER_WAY }, writer))
  return batchCount
}

/** Writes a record to every partition and `logBytes` to one. Gives the number of batches there. */
function fill(broker, { topicCount, logBytes }) {
  return withProbe(broker, async (probe) => {
    await probe.createTopics(topicNames(topicCount), PARTITIONS.length)
    await probe.produce(topicNames(topicCount), PARTITIONS, oneRecord)
    return appendToProbed(probe, logBytes)
  })
}

async function medianMicros(count, request) {
  const durations = []
  for (let index = 0; index < count; index++) {
    const startedAt = performance.now()
    await request(index)
    durations.push((performance.now() - startedAt) * 1000)
  }
  return percentile(durations, 0.5)
}

/** Opens a session at the end of every partition, and gives a function that fetches one more in it. */
async function openSession(probe, topicCount) {
  const others = topicNames(topicCount).flatMap((name) =>
    PARTITIONS.slice(name === PROBED ? 2 : 0).map((partition) => [name, partition, 1]),
  )
  const { sessionId } = await probe.fetch(others, { sessionEpoch: 0 })
  let sessionEpoch = 1
  return (wanted) => probe.fetch(wanted, { sessionId, sessionEpoch: sessionEpoch++ })
}

async function timeRequests(probe, { topicCount, batchCount }) {
  const fetchInSession = await openSession(probe, topicCount)
  const timeAtRandom = (request) =>
    medianMicros(REQUESTS_PER_RUN, async () => {
      const batch = Math.floor(Math.random() * batchCount)
      if (!(await request(batch, 1 + batch * RECORDS_PER_BATCH))) {
        throw new Error(`Batch ${batch} was not found.`)
      }
    })
  const startsAt = ({ answers }, offset) => answers[0].records.readUIntBE(2, 6) === offset
  return {
    Produce: await medianMicros(REQUESTS_PER_RUN, () => probe.produce([PROBED], [1], oneRecord)),
    'Fetch at a random offset': await timeAtRandom(async (_, offset) =>
      startsAt(await probe.fetch([[PROBED, 0, offset]]), offset),
    ),
    'The same, in a session of all partitions': await timeAtRandom(async (_, offset) =>
      startsAt(await fetchInSession([[PROBED, 0, offset]]), offset),
    ),
    'Metadata for one topic': await medianMicros(REQUESTS_PER_RUN, () => probe.metadata(PROBED)),
    'ListOffsets at a random time': await timeAtRandom(
      async (batch, offset) => (await probe.offsetAt(PROBED, batch + 1)) === offset,
    ),
    CreateTopics: await medianMicros(CREATIONS_PER_RUN, () =>
      probe.createTopics([randomUUID()], 1),
    ),
  }
}

async function withBrokersIn([state, ...rest], work, entrants = []) {
  if (state === undefined) return work(entrants)
  return withServer(startOdradek({ profileFile: state.profileFile }), async (broker) => {
    const batchCount = await fill(broker, state)
    return withBrokersIn(rest, work, [...entrants, { ...state, broker, batchCount }])
  })
}

/** The median round trip of single requests, to brokers that hold little and much. */
export async function requestCost({ rounds, largeLogBytes, profileFile }) {
  const title = 'One request at a time, p50, by what the broker holds'
  const largeLog = gigabytes(largeLogBytes)
  const states = [
    { label: '5 partitions, 5 MB', topicCount: 1, logBytes: SMALL_LOG_BYTES },
    { label: '5,000 partitions, 5 MB', topicCount: MANY_TOPICS, logBytes: SMALL_LOG_BYTES },
    {
      label: `5,000 partitions, ${largeLog}`,
      topicCount: MANY_TOPICS,
      logBytes: largeLogBytes,
      profileFile,
    },
  ]
  await withBrokersIn(states, async (entrants) => {
    const measure = (entrant) => withProbe(entrant.broker, (probe) => timeRequests(probe, entrant))
    let requests
    // This round is the warm-up.
    for (const entrant of entrants) requests = Object.keys(await measure(entrant))
    const results = await runRounds({ title, entrants, rounds }, measure)
    const growthOf = (request) =>
      Math.max(...results.slice(1).map((result) => result[request])) / results[0][request]
    printTable(`### ${title}`, requests, {
      Request: (request) => request,
      ...Object.fromEntries(
        results.map((result) => [result.label, (request) => micros(result[request])]),
      ),
      [`Growth (flat is under ${FLAT_RATIO}×)`]: (request) =>
        within(growthOf(request), FLAT_RATIO, times),
    })
  })
}

/** Leaves every partition with records past its checkpoint, stops the broker, and starts it. */
async function timeRestart(broker, signal) {
  const [{ baseOffset }] = await withProbe(broker, async (probe) => {
    await appendToProbed(probe, UNCHECKPOINTED_BYTES)
    return probe.produce(topicNames(MANY_TOPICS), PARTITIONS, oneRecord)
  })
  const stoppingAt = performance.now()
  await broker.stop(signal)
  const stopMs = performance.now() - stoppingAt
  await broker.startAgain()
  const [next] = await withProbe(broker, (probe) => probe.produce([PROBED], [0], oneRecord))
  const startMs = performance.now() - broker.startedAt
  if (next.baseOffset !== baseOffset + 1) throw new Error('The restart has lost records.')
  const rssBytes = peakRssBytes(broker.pid)
  // The next run must not inherit this one's tails.
  await broker.stop('SIGTERM')
  await broker.startAgain()
  return { stopMs, startMs, rssBytes }
}

/** From the start of the process to the first acknowledged record. */
export async function restart({ rounds, largeLogBytes }) {
  const title = `Restart with 5,000 written partitions and a ${gigabytes(largeLogBytes)} log`
  const entrants = [
    { label: 'A clean stop', signal: 'SIGTERM' },
    { label: '`kill -9`', signal: 'SIGKILL' },
  ]
  const results = await withServer(startOdradek(), async (broker) => {
    await fill(broker, { topicCount: MANY_TOPICS, logBytes: largeLogBytes })
    await broker.stop('SIGTERM')
    await broker.startAgain()
    return runRounds({ title, entrants, rounds }, ({ signal }) => timeRestart(broker, signal))
  })
  printTable(`### ${title}`, results, {
    After: (line) => line.label,
    'The stop': (line) => millis(line.stopMs),
    [`To the first acknowledged record (target ${RESTART_TARGET_MS} ms)`]: (line) =>
      within(line.startMs, RESTART_TARGET_MS, millis),
    'Peak RSS': (line) => megabytes(line.rssBytes),
  })
}
