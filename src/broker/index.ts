// The public entry point `odradek/broker`.

import { Broker } from './broker.js'
import type { Cluster, ClusterOptions } from './cluster/in-process-cluster.js'
import type { BrokerOptions, ZooKeeperOptions } from './options.js'

export type { Logger } from '../runtime/logger.js'
export type { BrokerConfig } from './settings.js'
export type { Broker, BrokerOptions, Cluster, ClusterOptions, ZooKeeperOptions }

/**
 * Starts a Kafka broker in this process. By default it keeps its data in memory and listens on a
 * free loopback port; with `dataDir`, it acknowledges only what would survive a power cut.
 *
 * @example
 * await using broker = await startBroker({ config: { 'num.partitions': 3 } })
 * const producer = new Producer({ brokers: broker.address })
 */
export function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  return Broker.start(options)
}

/**
 * Starts a replicated cluster in this process, for tests. It runs the code of a real one, in
 * memory and on free loopback ports, and needs no ZooKeeper.
 *
 * @example
 * await using cluster = await startCluster({ brokers: 3 })
 * const producer = new Producer({ brokers: cluster.address })
 * await producer.send({ topic: 'orders', value: 'before' })
 * await cluster.killBroker(cluster.leaderOf('orders'))
 * await producer.send({ topic: 'orders', value: 'after' })
 */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { Cluster } = await import('./cluster/in-process-cluster.js')
  return Cluster.start(options)
}
