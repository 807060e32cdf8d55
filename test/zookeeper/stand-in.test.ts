import { afterAll, describe } from 'vitest'
import { startStandIn } from '../../src/controller/zookeeper/stand-in/stand-in.js'
import { formatAddress } from '../../src/network/address.js'
import { clientSuite } from './client-suite.js'
import { realRuntime } from './stage.js'
import { storeSuite } from './store-suite.js'

const standIn = await startStandIn(realRuntime)
afterAll(() => standIn.close())

describe('the client', () => clientSuite(() => formatAddress(standIn.address)))
describe('the store', () => storeSuite(() => formatAddress(standIn.address)))
