import { startCluster } from '../../src/broker/index.js'
import { operatorSuite } from './operator-suite.js'

operatorSuite(startCluster)
