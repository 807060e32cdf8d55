import { inject } from 'vitest'
import { clusterSuite } from '../cli/cluster-suite.js'

clusterSuite(() => inject('kafkaAddress'))
