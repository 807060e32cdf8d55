import { startStandIn, type StandIn } from '../../controller/zookeeper/stand-in/stand-in.js'
import type { PartitionInfo } from '../../controller/metadata-image.js'
import { formatAddress, parseAddress } from '../../network/address.js'
import { tcpNetwork } from '../../network/tcp-network.js'
import { KafkaError } from '../../protocol/errors.js'
import { systemClock } from '../../runtime/clock.js'
import { OdradekError } from '../../runtime/errors.js'
import type { Logger } from '../../runtime/logger.js'
import { anObject, checkOptions, integer, withMethods, type Rules } from '../../runtime/options.js'
import { systemRandom } from '../../runtime/random.js'
import { TaskLimiter } from '../../runtime/task-limiter.js'
import { MemoryFileSystem } from '../../storage/memory-file-system.js'
import { Broker } from '../broker.js'
import type { BrokerNode } from '../node.js'
import { clusterDefaults } from '../settings/broker-registry.js'
import type { BrokerConfig } from '../settings/broker-settings.js'

const MAX_BROKERS = 50
const PATIENCE_MS = 30_000

/** How to start a cluster in this process. */
export interface ClusterOptions {
  /** How many. Their ids count from 1. Default: 3. */
  readonly brokers?: number
  /** Settings under Kafka's keys, for every broker. */
  readonly config?: BrokerConfig
  /** A pino-shaped logger. Without it, nothing is printed. */
  readonly logger?: Logger
}

const rules: Rules<ClusterOptions> = {
  brokers: integer(1, MAX_BROKERS),
  config: anObject,
  logger: withMethods('debug', 'info', 'warn', 'error'),
}

/** What outlasts a restart of one broker. */
interface Slot {
  readonly fileSystem: MemoryFileSystem
  address: string | undefined
  broker: Broker | undefined
}

/**
 * Several brokers in this process, for tests. They keep their data in memory, also while they are
 * stopped. Each control resolves once every running broker knows of what it did.
 */
export class Cluster implements AsyncDisposable {
  readonly #options: ClusterOptions
  readonly #zookeeper: StandIn
  readonly #slots = new Map<number, Slot>()
  readonly #turns = new TaskLimiter(1)
  #closing: Promise<void> | undefined
  #isClosed = false

  private constructor(options: ClusterOptions, zookeeper: StandIn) {
    this.#options = options
    this.#zookeeper = zookeeper
  }

  /** @internal */
  static async start(options: ClusterOptions): Promise<Cluster> {
    const { brokers = 3, config, logger } = checkOptions('startCluster', options, rules)
    const defaults = Object.entries(clusterDefaults).map(
      ([key, value]) => [key, Math.min(value, brokers)] as const,
    )
    const cluster = new Cluster(
      // A paused debugger or a busy machine is no reason for a broker to lose its place.
      {
        logger,
        config: {
          ...Object.fromEntries(defaults),
          'zookeeper.session.timeout.ms': PATIENCE_MS,
          ...config,
        },
      },
      await startStandIn({ network: tcpNetwork, clock: systemClock, random: systemRandom }),
    )
    try {
      for (let id = 1; id <= brokers; id++) {
        cluster.#slots.set(id, {
          fileSystem: new MemoryFileSystem(),
          address: undefined,
          broker: undefined,
        })
        await cluster.startBroker(id)
      }
    } catch (error) {
      await cluster.close()
      throw error
    }
    return cluster
  }

  /** Every broker's `host:port`, separated by commas. A restart keeps them. */
  get address(): string {
    return Array.from(this.#slots.values(), ({ address }) => address).join()
  }

  /** The ids of all brokers, running or not. */
  get brokerIds(): number[] {
    return [...this.#slots.keys()]
  }

  /** The id of the controller, or -1 if there is none. */
  get controllerId(): number {
    return this.#nodes[0]?.image.controllerId ?? -1
  }

  /** One broker's `host:port`. */
  addressOf(id: number): string {
    return this.#slot(id).address!
  }

  /** The id of a partition's leader, or -1 if it has none. */
  leaderOf(topic: string, partition = 0): number {
    const [newest] = this.#nodes.sort((first, second) => second.image.version - first.image.version)
    const info = newest && partitionIn(newest, topic, partition)
    if (info !== undefined) return info.leader
    throw new OdradekError('INVALID_OPTION', `No running broker knows of ${topic}[${partition}].`)
  }

  /** Stops a broker cleanly: it hands its partitions over first. */
  stopBroker(id: number): Promise<void> {
    return this.#turns.run(() => this.#stop(id, (broker) => broker.close()))
  }

  /** Stops a broker as a crash would: its connections are cut, and the others take over afterwards. */
  killBroker(id: number): Promise<void> {
    return this.#turns.run(() => this.#stop(id, (broker) => broker.kill()))
  }

  /** Starts a stopped broker again, with its data. It may still have to catch up. */
  startBroker(id: number): Promise<void> {
    return this.#turns.run(async () => {
      const slot = this.#slot(id)
      if (slot.broker !== undefined) return
      const { config, logger } = this.#options
      const port = slot.address === undefined ? 0 : parseAddress(slot.address).port
      const zookeeper = formatAddress(this.#zookeeper.address)
      slot.broker = await Broker.start(
        { port, zookeeper, logger, config: { ...config, 'node.id': id } },
        { fileSystem: slot.fileSystem },
      )
      slot.address = slot.broker.address
      await this.#untilAll(
        `learn of node ${id}`,
        ({ image }) => image.brokers.length === this.#nodes.length,
      )
    })
  }

  /** Stops a broker cleanly, starts it, and waits until it is in sync again. */
  async restartBroker(id: number): Promise<void> {
    await this.stopBroker(id)
    await this.startBroker(id)
    await this.#untilAll(`see node ${id} in sync`, ({ image }) =>
      [...image.topics.values()].every(({ partitions }) =>
        partitions.every(
          ({ replicas, isr, leader }) => isr.includes(id) || !replicas.includes(id) || leader < 0,
        ),
      ),
    )
  }

  /** Makes the broker `to`, one of the partition's replicas, its preferred and its actual leader. */
  moveLeader(topic: string, partition: number, to: number): Promise<void> {
    return this.#turns.run(async () => {
      const name = `${topic}[${partition}]`
      const node = this.#slot(to).broker?.node
      if (node === undefined)
        throw new OdradekError('INVALID_OPTION', `Node ${to} is stopped, and cannot lead ${name}.`)
      // Throws for a partition that does not exist, which no wait would bring in sync.
      this.leaderOf(topic, partition)
      await this.#untilAll(`see node ${to} in sync for ${name}`, (each) => {
        const info = partitionIn(each, topic, partition)
        if (info?.replicas.includes(to) === false) return true
        return info?.isr.includes(to) === true
      })
      const { replicas } = partitionIn(node, topic, partition)!
      if (!replicas.includes(to)) {
        throw new OdradekError(
          'INVALID_OPTION',
          `${name} is on the nodes ${replicas.join(', ')}, not on ${to}.`,
        )
      }
      const ref = { topic, index: partition }
      await node.controller.reassignPartitions(
        [{ ...ref, replicas: [...new Set([to, ...replicas])] }],
        false,
      )
      const [refusal] = await node.controller.electLeaders('preferred', [ref])
      if (refusal instanceof KafkaError && refusal.code !== 'ELECTION_NOT_NEEDED') throw refusal
      await this.#untilAll(
        `see node ${to} lead ${name}`,
        (each) => partitionIn(each, topic, partition)?.leader === to,
      )
    })
  }

  /** Stops every broker. It is final, and may be called again. */
  close(): Promise<void> {
    return (this.#closing ??= this.#turns.run(async () => {
      const slots = [...this.#slots.values()]
      await Promise.all(slots.flatMap(({ broker }) => broker?.kill() ?? []))
      for (const slot of slots) slot.broker = undefined
      this.#isClosed = true
      await this.#zookeeper.close()
    }))
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  get #nodes(): BrokerNode[] {
    return [...this.#slots.values()].flatMap(({ broker }) => broker?.node ?? [])
  }

  #slot(id: number): Slot {
    if (this.#isClosed) throw new OdradekError('CLOSED', 'The cluster is closed.')
    const slot = this.#slots.get(id)
    if (slot !== undefined) return slot
    throw new OdradekError(
      'INVALID_OPTION',
      `The cluster has the nodes 1 to ${this.#slots.size}, and no ${id}.`,
    )
  }

  async #stop(id: number, stop: (broker: Broker) => Promise<void>): Promise<void> {
    const slot = this.#slot(id)
    const { broker } = slot
    if (broker === undefined) return
    slot.broker = undefined
    await stop(broker)
    await this.#untilAll(
      `notice that node ${id} has gone`,
      ({ image }) => image.brokerRecords.get(id)?.status === 'down',
    )
  }

  async #untilAll(what: string, condition: (node: BrokerNode) => boolean): Promise<void> {
    const deadline = systemClock.monotonic() + PATIENCE_MS
    for (const node of this.#nodes) {
      if (await node.membership.until(() => condition(node), deadline)) continue
      throw new OdradekError(
        'TIMED_OUT',
        `Node ${node.id} did not ${what} within ${PATIENCE_MS} ms.`,
      )
    }
  }
}

function partitionIn(
  { image }: BrokerNode,
  topic: string,
  index: number,
): PartitionInfo | undefined {
  return image.topics.get(topic)?.partitions[index]
}
