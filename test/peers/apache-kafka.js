import { randomBytes } from 'node:crypto'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freeAddresses } from './free-ports.js'
import { kafkaClassArguments } from './java.js'
import { runKafkaTool } from './kafka-tools.js'
import { startProgram } from './program.js'

/** The heap and collector that Kafka's start script chooses, so that benchmarks meet the usual broker. */
export const USUAL_JVM_FLAGS = [
  '-Xms1G',
  '-Xmx1G',
  '-XX:+UseG1GC',
  '-XX:MaxGCPauseMillis=20',
  '-XX:InitiatingHeapOccupancyPercent=35',
  '-Dorg.slf4j.simpleLogger.logFile=System.out',
  '-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info',
]

const SINGLE_NODE = {
  'node.id': 1,
  'process.roles': 'broker,controller',
  'controller.listener.names': 'CONTROLLER',
  'group.initial.rebalance.delay.ms': 0,
  'offsets.topic.num.partitions': 1,
  'offsets.topic.replication.factor': 1,
  'transaction.state.log.num.partitions': 1,
  'transaction.state.log.replication.factor': 1,
  'transaction.state.log.min.isr': 1,
  'share.coordinator.state.topic.replication.factor': 1,
  'share.coordinator.state.topic.min.isr': 1,
}

/** Broker settings under which the log cleaner looks for work ten times a second. */
export const QUICK_CLEANER = { 'log.cleaner.backoff.ms': 100 }

/** Topic settings under which every closed segment is compacted, and segments close at once. */
export const EAGERLY_COMPACTED = {
  'cleanup.policy': 'compact',
  'min.cleanable.dirty.ratio': '0',
  'segment.ms': '1',
}

/**
 * Starts a one-node Apache Kafka on loopback, in a temporary directory that `close` removes.
 * `startedAt` is the `performance.now()` at which its process began, after formatting.
 * @param {{ config?: Record<string, string | number | boolean> }} [options] broker settings
 * @returns {Promise<{
 *   address: string, pid: number, dataDir: string, startedAt: number, close(): Promise<void>
 * }>}
 */
export async function startApacheKafka({ config } = {}) {
  const javaArguments = await kafkaClassArguments('kafka.Kafka', USUAL_JVM_FLAGS)
  const [address, controllerAddress] = await freeAddresses(2)
  const home = await mkdtemp(join(tmpdir(), 'apache-kafka-'))
  const dataDir = join(home, 'data')
  const propertiesFile = join(home, 'server.properties')
  const settings = {
    ...SINGLE_NODE,
    listeners: `PLAINTEXT://${address},CONTROLLER://${controllerAddress}`,
    'controller.quorum.voters': `1@${controllerAddress}`,
    'log.dirs': dataDir,
    ...config,
  }

  let server
  async function close() {
    await server?.stop()
    await rm(home, { recursive: true, force: true })
  }

  try {
    const properties = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`)
    await writeFile(propertiesFile, properties.join(''))
    const clusterId = `--cluster-id=${randomBytes(16).toString('base64url')}`
    await runKafkaTool('StorageTool', ['format', clusterId, '--config', propertiesFile])
    const startedAt = performance.now()
    server = startProgram('java', [...javaArguments, propertiesFile])
    await server.waitForLine(/Kafka Server started/)
    server.ignoreOutput()
    return { address, pid: server.pid, dataDir, startedAt, close }
  } catch (error) {
    await close()
    throw error
  }
}
