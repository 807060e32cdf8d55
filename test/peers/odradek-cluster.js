import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { HOST, freePorts } from './free-ports.js'
import { startProgram } from './program.js'

const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js')
const IDS = [1, 2, 3]

/**
 * The arguments with which Node runs one member of a cluster, from the built package.
 * @param {{ id: number, zookeeper: string, dataDir: string, port?: number, config?: object }} member
 */
export function memberArguments({ id, zookeeper, dataDir, port = 0, config = {} }) {
  return [
    ...[COMMAND, 'broker', '--id', `${id}`, '--zookeeper', zookeeper],
    ...['--port', `${port}`, '--data-dir', dataDir],
    ...Object.entries(config).flatMap(([key, value]) => ['--set', `${key}=${value}`]),
  ]
}

/**
 * Starts three `odradek broker` processes on loopback, in a temporary directory that `close` removes.
 * The controls are those of `startKafkaCluster`. They reject if the broker had ended by itself.
 * @param {object} options
 * @param {string} options.zookeeper as `host:port/chroot`
 * @param {Record<string, string | number | boolean>} [options.config] settings of every broker
 * @param {(id: number) => string[]} [options.nodeFlags]
 */
export async function startOdradekCluster({ zookeeper, config, nodeFlags = () => [] }) {
  const ports = await freePorts(IDS.length)
  const home = await mkdtemp(join(tmpdir(), 'odradek-cluster-'))
  const addressOf = (id) => `${HOST}:${ports[id - 1]}`
  const dataDirOf = (id) => join(home, String(id))
  const running = new Map()
  const started = []

  async function startBroker(id) {
    const member = { id, zookeeper, config, dataDir: dataDirOf(id), port: ports[id - 1] }
    const program = startProgram(process.execPath, [...nodeFlags(id), ...memberArguments(member)])
    const broker = { program }
    running.set(id, broker)
    started.push({ id, program })
    await program.waitForLine(/^listening on/)
    broker.ended = program.forEachLine(() => {})
  }

  async function stop(id, signal, outcome) {
    const { program, ended } = running.get(id)
    running.delete(id)
    await program.stop(signal)
    const ending = await ended
    if (!ending.message.includes(` ended with ${outcome}.`)) throw ending
  }

  async function close() {
    await Promise.all(started.map(({ program }) => program.stop()))
    await rm(home, { recursive: true, force: true })
  }

  try {
    await Promise.all(IDS.map(startBroker))
  } catch (error) {
    await close()
    throw error
  }
  return {
    address: IDS.map(addressOf).join(),
    brokerIds: [...IDS],
    addressOf,
    dataDirOf,
    pidOf: (id) => running.get(id).program.pid,
    /** The end of the log of every process that there has been. */
    logs: () => started.map(({ id, program }) => `Broker ${id}:\n${program.errorOutput()}`),
    killBroker: (id) => stop(id, 'SIGKILL', 'SIGKILL'),
    stopBroker: (id) => stop(id, 'SIGTERM', 'exit code 0'),
    startBroker,
    close,
  }
}
