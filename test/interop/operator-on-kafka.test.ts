import { operatorSuite } from '../cluster/operator-suite.js'
import { startKafkaCluster } from '../peers/kafka-cluster.js'

operatorSuite(startKafkaCluster)
