// Three brokers of either kind, in the shape of the servers in servers.js. `pid` lists all three.

import { USUAL_JVM_FLAGS } from '../test/peers/apache-kafka.js'
import { startKafkaCluster } from '../test/peers/kafka-cluster.js'
import { startOdradekCluster } from '../test/peers/odradek-cluster.js'
import { startZooKeeper } from '../test/peers/zookeeper.js'

/** Kafka's own defaults, in place of those that make tests quick. */
const KAFKA_SETTINGS = {
  'broker.session.timeout.ms': 9000,
  'broker.heartbeat.interval.ms': 2000,
  'log.segment.delete.delay.ms': 0,
}

function asServer(cluster) {
  const { addressOf, brokerIds, pidOf } = cluster
  return { ...cluster, address: addressOf(1), pid: brokerIds.map(pidOf), replicationFactor: 3 }
}

/** Our brokers with their defaults, and a ZooKeeper. With `profileFile`, each writes one on stopping. */
export async function startOurCluster({ config, profileFile } = {}) {
  const zooKeeper = await startZooKeeper()
  const cluster = await startOdradekCluster({
    zookeeper: `${zooKeeper.connect}/bench`,
    config,
    nodeFlags: (id) => (profileFile ? ['--cpu-prof', `--cpu-prof-name=${id}-${profileFile}`] : []),
  })
  return {
    ...asServer(cluster),
    async close() {
      try {
        for (const id of cluster.brokerIds) await cluster.stopBroker(id)
      } finally {
        await Promise.all([cluster.close(), zooKeeper.close()])
      }
    },
  }
}

/** Apache Kafka, each node both broker and controller. Three JVMs take longer to warm up than one. */
export async function startTheirCluster(config) {
  const options = { config: { ...KAFKA_SETTINGS, ...config }, jvmFlags: USUAL_JVM_FLAGS }
  return { ...asServer(await startKafkaCluster(options)), warmUps: 5 }
}
