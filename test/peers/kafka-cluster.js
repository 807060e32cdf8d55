import { randomBytes } from 'node:crypto'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freeAddresses } from './free-ports.js'
import { kafkaClassArguments, QUICK_START } from './java.js'
import { runKafkaTool } from './kafka-tools.js'
import { startProgram } from './program.js'

const IDS = [1, 2, 3]

const JVM_FLAGS = [
  ...QUICK_START,
  '-Xmx384M',
  '-Dorg.slf4j.simpleLogger.logFile=System.out',
  '-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info',
]

const SETTINGS = {
  'process.roles': 'broker,controller',
  'controller.listener.names': 'CONTROLLER',
  'default.replication.factor': 3,
  'min.insync.replicas': 2,
  'offsets.topic.num.partitions': 3,
  'group.initial.rebalance.delay.ms': 0,
  // A killed node is noticed after this long, rather than after 9 s.
  'broker.session.timeout.ms': 4000,
  'broker.heartbeat.interval.ms': 500,
  // The default takes a third of this heap.
  'log.cleaner.dedupe.buffer.size': 4 * 2 ** 20,
}

/**
 * Starts three nodes of Apache Kafka on loopback, in a temporary directory that `close` removes.
 * Each is a broker and a KRaft voter, so one may be down at a time. The controls have the names of
 * `startCluster`'s, but do not wait until the other nodes have noticed.
 * @param {object} [options]
 * @param {Record<string, string | number | boolean>} [options.config] settings of every node
 * @param {string[]} [options.jvmFlags] by default, those for a small heap and a quick start
 * @returns {Promise<{
 *   address: string, brokerIds: number[], addressOf(id: number): string, pidOf(id: number): number,
 *   killBroker(id: number): Promise<void>, stopBroker(id: number): Promise<void>,
 *   startBroker(id: number): Promise<void>, close(): Promise<void>
 * }>}
 */
export async function startKafkaCluster({ config, jvmFlags = JVM_FLAGS } = {}) {
  const javaArguments = await kafkaClassArguments('kafka.Kafka', jvmFlags)
  const free = await freeAddresses(2 * IDS.length)
  const home = await mkdtemp(join(tmpdir(), 'kafka-cluster-'))
  const clusterId = randomBytes(16).toString('base64url')
  const addressOf = (id) => free[id - 1]
  const controllerOf = (id) => free.at(-id)
  const fileOf = (id) => join(home, `${id}.properties`)
  const running = new Map()

  async function format(id) {
    const settings = {
      ...SETTINGS,
      'node.id': id,
      listeners: `PLAINTEXT://${addressOf(id)},CONTROLLER://${controllerOf(id)}`,
      'controller.quorum.voters': IDS.map((voter) => `${voter}@${controllerOf(voter)}`).join(),
      'log.dirs': join(home, String(id)),
      ...config,
    }
    const properties = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`)
    await writeFile(fileOf(id), properties.join(''))
    await runKafkaTool('StorageTool', ['format', `--cluster-id=${clusterId}`, '-c', fileOf(id)])
  }

  async function startBroker(id) {
    if (running.has(id)) return
    const node = startProgram('java', [...javaArguments, fileOf(id)])
    running.set(id, node)
    await node.waitForLine(/Kafka Server started/)
    node.ignoreOutput()
  }

  async function stop(id, signal) {
    await running.get(id)?.stop(signal)
    running.delete(id)
  }

  async function close() {
    await Promise.all(IDS.map((id) => stop(id, 'SIGKILL')))
    await rm(home, { recursive: true, force: true })
  }

  try {
    await Promise.all(IDS.map(format))
    await Promise.all(IDS.map(startBroker))
  } catch (error) {
    await close()
    throw error
  }
  return {
    address: IDS.map(addressOf).join(),
    brokerIds: [...IDS],
    addressOf,
    pidOf: (id) => running.get(id).pid,
    killBroker: (id) => stop(id, 'SIGKILL'),
    stopBroker: (id) => stop(id, 'SIGTERM'),
    startBroker,
    close,
  }
}
