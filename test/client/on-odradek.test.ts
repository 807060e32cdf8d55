import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeAll } from 'vitest'
import { startBroker } from '../../src/broker/index.js'
import { clientSuites } from './suites.js'

let broker

beforeAll(async () => {
  const dataDir = await mkdtemp(join(tmpdir(), 'odradek-'))
  broker = await startBroker({ dataDir, config: { 'log.retention.check.interval.ms': 100 } })
  return async () => {
    await broker.close()
    await rm(dataDir, { recursive: true })
  }
})

clientSuites(() => broker.address)
