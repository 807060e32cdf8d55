// How long writes wait when one of three brokers goes. The figure is the longest that any record,
// of any partition, took to be acknowledged, so it includes working off the backlog.

import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { Admin } from '../../dist/index.js'
import { javaProgramArguments } from '../../test/peers/java.js'
import { startProgram } from '../../test/peers/program.js'
import { startOurCluster } from '../clusters.js'
import { millis, printTable, within } from '../markdown.js'
import { withServer } from '../servers.js'
import { percentile } from '../statistics.js'
import { createTopic, untilItWorks } from '../topics.js'
import { chosenDrivers } from './side-by-side.js'

const PARTITIONS = 1000
/** The broker's default. */
const SESSION_TIMEOUT_MS = 6000
/** Every partition is written twice in this time. */
const CALM_MS = 2000
const WARM_UP_MS = 6000

const sourceFile = (name) => join(import.meta.dirname, '..', name)

const WRITERS = {
  odradek: {
    label: 'Odradek',
    start: (args) => startProgram(process.execPath, [sourceFile('steady-writer.js'), ...args]),
  },
  java: {
    label: 'Java',
    async start(args) {
      const source = sourceFile('clients/JavaSteadyWriter.java')
      return startProgram('java', [...(await javaProgramArguments(source, ['-Xmx512M'])), ...args])
    },
  },
}

const VICTIMS = {
  'A leader': ({ brokers, controllerId }) => brokers.find(({ id }) => id !== controllerId).id,
  'A leader and the controller': ({ controllerId }) => controllerId,
}

/** Starts a writer. `waits(ms)` gives those of the records that are under way in the next `ms`. */
async function startWriting(writer, cluster, topic) {
  const address = cluster.brokerIds.map(cluster.addressOf).join()
  const program = await writer.start([address, topic, `${PARTITIONS}`])
  const records = []
  let unbrokenCount = 0
  let ending
  void program
    .forEachLine((line) => {
      const [serial, dueAt, waitedMs] = line.split(' ').map(Number)
      records[serial] = { dueAt, waitedMs }
      while (records[unbrokenCount] !== undefined) unbrokenCount++
    })
    .then((error) => (ending = error))

  async function waits(durationMs) {
    const from = Date.now()
    const to = from + durationMs
    await delay(durationMs)
    await untilItWorks(() => {
      if (records[unbrokenCount - 1]?.dueAt >= to) return
      throw ending ?? new Error('Records are not being acknowledged.')
    })
    return records
      .filter(({ dueAt, waitedMs }) => dueAt + waitedMs >= from && dueAt <= to)
      .map(({ waitedMs }) => waitedMs)
  }
  return { waits, close: () => program.stop() }
}

/** Waits until all replicas are in sync, and each broker leads its third again. */
function untilBalanced(admin, name) {
  return untilItWorks(async () => {
    await delay(200)
    const { partitions } = await admin.describeTopic({ name })
    const isSettled = ({ leader, replicas, inSyncReplicas }) =>
      leader === replicas[0] && inSyncReplicas.length === replicas.length
    if (!partitions.every(isSettled)) throw new Error('The cluster has not recovered.')
  })
}

async function measure({ cluster, admin, topic, writing }, chooseVictim, { control, targetMs }) {
  const id = chooseVictim(await admin.describeCluster())
  const calm = await writing.waits(CALM_MS)
  const [waits] = await Promise.all([writing.waits(targetMs + CALM_MS), cluster[control](id)])
  await cluster.startBroker(id)
  await untilBalanced(admin, topic)
  await writing.waits(CALM_MS / 2)
  return { calmMs: percentile(calm, 0.99), pauseMs: Math.max(...waits) }
}

async function failover(fault, settings) {
  const title = `The longest wait of a write after ${fault.name}, with 1,000 partitions`
  const lines = []
  await withServer(startOurCluster({ profileFile: settings.profileFile }), async (cluster) => {
    const topic = await createTopic(cluster, { partitions: PARTITIONS })
    await withServer(new Admin({ brokers: cluster.address }), async (admin) => {
      for (const writer of chosenDrivers(WRITERS, settings)) {
        await withServer(startWriting(writer, cluster, topic), async (writing) => {
          await writing.waits(WARM_UP_MS)
          for (const [victim, choose] of Object.entries(VICTIMS)) {
            const runs = []
            while (runs.length < settings.rounds) {
              runs.push(await measure({ cluster, admin, topic, writing }, choose, fault))
              console.error(`${victim}, from ${writer.label}: ${millis(runs.at(-1).pauseMs)}`)
            }
            lines.push({ victim, writer: writer.label, runs })
          }
        })
      }
    })
  })
  const figure = ({ runs }, name, fraction) =>
    percentile(
      runs.map((run) => run[name]),
      fraction,
    )
  printTable(`### ${title}`, lines, {
    'The broker is': (line) => line.victim,
    'Written by': (line) => line.writer,
    'p99 before': (line) => millis(figure(line, 'calmMs', 0.5)),
    Median: (line) => millis(figure(line, 'pauseMs', 0.5)),
    [`Worst (target ${millis(fault.targetMs)})`]: (line) =>
      within(figure(line, 'pauseMs', 1), fault.targetMs, millis),
  })
}

/** After `kill -9`, which only the end of the broker's session reveals. */
export const crash = (settings) =>
  failover(
    { name: 'a crash', control: 'killBroker', targetMs: SESSION_TIMEOUT_MS + 1000 },
    settings,
  )

/** After SIGTERM, on which the broker hands its partitions over. */
export const cleanStop = (settings) =>
  failover({ name: 'a clean stop', control: 'stopBroker', targetMs: 500 }, settings)
