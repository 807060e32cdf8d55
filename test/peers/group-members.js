// Programs that consume a topic in a group, one for each client. Each prints `PARTITION OFFSET` for
// every record, commits by itself, starts at the earliest record where nothing is committed, and
// leaves the group on SIGTERM. Only their intervals differ from the clients' defaults.

import { join } from 'node:path'
import { cachedDirectory } from './cache.js'
import { QUICK_START, javaProgramArguments } from './java.js'
import { runProgram, startProgram } from './program.js'

/** @typedef {{ address: string, topic: string, groupId: string, clientId: string, expectsOutage?: boolean }} MemberJob */

/** Between heartbeats, between commits, and the longest wait of a fetch. */
const INTERVAL_MS = 100
const BUILD_TIMEOUT_MS = 600_000

const memberFile = (name) => join(import.meta.dirname, 'members', name)

/** The Python of an environment that has confluent-kafka. */
async function confluentPython() {
  const requirements = memberFile('requirements.txt')
  const environment = await cachedDirectory('python', requirements, async (directory) => {
    await runProgram('python3', ['-m', 'venv', directory])
    const install = ['install', '--only-binary=:all:', '--requirement', requirements]
    await runProgram(join(directory, 'bin/pip'), install, { timeoutMs: BUILD_TIMEOUT_MS })
  })
  return join(environment, 'bin/python')
}

/** The path of the program that is franz-go's member, or with `writes` in its job, its writer. */
export async function franzGoProgram() {
  const cwd = memberFile('franz-go')
  const sources = ['main.go', 'writer.go', 'go.mod'].map((name) => join(cwd, name))
  const built = await cachedDirectory('franz-go', sources, (directory) =>
    runProgram('go', ['build', '-buildvcs=false', '-o', join(directory, 'member')], {
      cwd,
      timeoutMs: BUILD_TIMEOUT_MS,
    }),
  )
  return join(built, 'member')
}

/** Installs and compiles ahead what would not fit in a test's time. */
export async function prepareMembers() {
  await confluentPython()
  await franzGoProgram()
}

const asJson = (job) => JSON.stringify({ ...job, intervalMs: INTERVAL_MS })

/** The settings that Java and librdkafka name alike, as `name=value`. */
function asProperties({ address, groupId, clientId }, assignor) {
  return [
    `bootstrap.servers=${address}`,
    `group.id=${groupId}`,
    `client.id=${clientId}`,
    'auto.offset.reset=earliest',
    `heartbeat.interval.ms=${INTERVAL_MS}`,
    `auto.commit.interval.ms=${INTERVAL_MS}`,
    ...(assignor ? [`partition.assignment.strategy=${assignor}`] : []),
  ]
}

function librdkafkaProperties(job, assignor) {
  return [...asProperties(job, assignor), `fetch.wait.max.ms=${INTERVAL_MS}`]
}

const nodeMember = (file) => (job) =>
  startProgram(process.execPath, [memberFile(file), asJson(job)])

const javaMember = (assignor) => async (job) =>
  startProgram('java', [
    ...(await javaProgramArguments(memberFile('JavaMember.java'), QUICK_START)),
    job.topic,
    ...asProperties(job, assignor),
    `fetch.max.wait.ms=${INTERVAL_MS}`,
  ])

const confluentMember = (assignor) => async (job) =>
  startProgram(await confluentPython(), [
    memberFile('confluent_member.py'),
    job.topic,
    ...librdkafkaProperties(job, assignor),
  ])

/** It commits only every 5 s: kcat takes `auto.commit.interval.ms` for the topic setting of that name. */
function kcatMember(job) {
  const settings = librdkafkaProperties(job).flatMap((setting) => ['-X', setting])
  const output = ['-u', '-f', '%p %o\\n']
  return startProgram('kcat', [
    '-b',
    job.address,
    '-G',
    job.groupId,
    ...settings,
    ...output,
    job.topic,
  ])
}

/**
 * What starts a member, by the name of its client.
 * @type {Record<string, (job: MemberJob) => ReturnType<startProgram> | Promise<ReturnType<startProgram>>>}
 */
export const MEMBERS = {
  Odradek: nodeMember('odradek.js'),
  KafkaJS: nodeMember('kafkajs.js'),
  '@platformatic/kafka': nodeMember('platformatic.js'),
  kcat: kcatMember,
  'confluent-kafka': confluentMember(),
  'cooperative confluent-kafka': confluentMember('cooperative-sticky'),
  'franz-go': async (job) => startProgram(await franzGoProgram(), [asJson(job)]),
  Java: javaMember(),
  'cooperative Java': javaMember('org.apache.kafka.clients.consumer.CooperativeStickyAssignor'),
}
