import { Broker } from '../../../src/broker/broker.js'
import { SimulatedDisk } from '../../storage/simulated-disk.js'

/** Where the stand-in for ZooKeeper listens. */
export const ZOOKEEPER = { host: 'zookeeper', port: 2181 }
/** Where each broker keeps its data. */
export const DATA_DIR = '/data'
const PORT = 9092
const RESTART_MS = 300
/** How a start may fail while ZooKeeper or the controller is out of reach. */
const START_FAILURES = ['TIMED_OUT', 'ZOOKEEPER_UNREACHABLE']

function isFromDisk(error) {
  return error !== undefined && (['EIO', 'ENOSPC'].includes(error.code) || isFromDisk(error.cause))
}

/** The topic of offsets may first be needed while too few brokers are up. */
function mayBeLogged(error) {
  return isFromDisk(error) || error?.code === 'INVALID_REPLICATION_FACTOR'
}

/** A host with a disk, and a supervisor that keeps one broker running on it unless told not to. */
export class Machine {
  /** The broker's, while there is one. */
  process
  /** Set once the process has started to serve. */
  broker
  /** The partitions of the latest process. */
  replicas
  /** Whether a fault has taken the broker down, and will bring it back. */
  isTaken = false
  /** How many times slower than usual the disk is. */
  diskSlowness = 1
  /** Whether the disk has reported an error to this process. */
  hasDiskFailed = false
  #world

  constructor(world, id) {
    this.#world = world
    this.id = id
    this.host = `broker-${id}`
    this.address = `${this.host}:${PORT}`
    this.wipe()
  }

  start() {
    const world = this.#world
    const process = (this.process = world.spawn(this.host))
    this.isTaken = false
    this.hasDiskFailed = false
    this.replicas = undefined
    this.disk.openFiles = 0
    const options = {
      host: this.host,
      port: PORT,
      insecure: true,
      dataDir: DATA_DIR,
      zookeeper: `${ZOOKEEPER.host}:${ZOOKEEPER.port}`,
      config: { ...world.plan.brokerConfig, 'node.id': this.id },
      logger: world.loggerOf(process, mayBeLogged),
    }
    const fileSystem = this.disk.mount({ wait: (kind) => process.sleep(this.#diskDelayMs(kind)) })
    const environment = { ...world.environmentOf(process), fileSystem }
    world.note(this.host, 'starts')
    process.schedule(0, async () => {
      try {
        this.broker = await Broker.start(options, environment)
      } catch (error) {
        world.director.schedule(0, () => this.#onFailedStart(process, error))
      }
    })
  }

  /** As `kill -9`. */
  kill() {
    if (this.process === undefined) return
    this.process.isDead = true
    this.#world.network.closeSocketsOf(this.process)
    this.disk.kill()
    this.process = this.broker = undefined
  }

  /** Returns the way to bring the power back, which does not start the broker. */
  cutPower() {
    this.kill()
    const ways = ['cutPower', 'cutPowerRoughly', 'cutPowerKeepingNames', 'cutPowerKeepingRemovals']
    this.disk[this.#world.director.dice.pick(ways)]()
    return this.#world.network.powerOff(this.host)
  }

  /** Closes the broker, and checks that it leaves nothing behind. */
  async stop() {
    const world = this.#world
    const { process, broker } = this
    let isClosed = false
    void world.runAs(process, () => broker.close()).then(() => (isClosed = true))
    await world.eventually('stuck', () =>
      isClosed || process.isDead ? undefined : `${this.host} has not closed`,
    )
    if (process.isDead) return
    world.checkAtRest(process)
    const { openFiles } = this.disk
    if (openFiles > 0) world.fail('left running', `${this.host} has ${openFiles} open files`)
    this.kill()
  }

  /** Puts in an empty disk. */
  wipe() {
    this.disk = new SimulatedDisk(this.#world.dice.below(2 ** 32))
    this.replicas = undefined
  }

  #diskDelayMs(kind) {
    const usualMs = kind.startsWith('sync') ? this.#world.plan.syncMs : 0.05
    return usualMs * this.diskSlowness * this.#world.director.dice.between(0.5, 2)
  }

  #onFailedStart(process, error) {
    const world = this.#world
    if (process.isDead) return
    world.note(this.host, 'could not start', { error })
    const isExpected = START_FAILURES.includes(error.code) || isFromDisk(error)
    if (!isExpected) world.fail('failed start', this.host, error)
    world.checkAtRest(process)
    this.kill()
    world.director.schedule(RESTART_MS, () => this.isTaken || this.process || this.start())
  }
}
