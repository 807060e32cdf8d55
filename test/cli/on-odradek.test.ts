import { beforeAll } from 'vitest'
import { startBroker } from '../../src/broker/index.js'
import { clusterSuite } from './cluster-suite.js'

let broker

beforeAll(async () => {
  broker = await startBroker()
  return () => broker.close()
})

clusterSuite(() => broker.address)
