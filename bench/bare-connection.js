// A connection to one broker, without a client around it.

import { parseAddress } from '../dist/network/address.js'
import { Connection } from '../dist/network/connection.js'
import { tcpNetwork } from '../dist/network/tcp-network.js'
import { errorName } from '../dist/protocol/errors.js'
import { systemClock } from '../dist/runtime/clock.js'

export const TIMEOUT_MS = 120_000
/** The last version of Produce and Fetch that names topics. */
export const BY_NAME = { maxVersion: 12 }

/** Resolves once the connection is ready for requests. */
export function connect(address, allocateFrame) {
  const options = {
    network: tcpNetwork,
    clock: systemClock,
    clientId: 'bench',
    connectionTimeoutMs: TIMEOUT_MS,
    requestTimeoutMs: TIMEOUT_MS,
    connectionsMaxIdleMs: -1,
    maxResponseBytes: 2 ** 27,
    allocateFrame,
  }
  return new Promise((resolve, onClose) => {
    const listener = { onReady: () => resolve(connection), onThrottle() {}, onClose }
    const connection = new Connection(parseAddress(address), options, listener)
  })
}

/** A refusal would be quick, and must not pass for an answer. */
export function succeeded(answers) {
  const failed = answers.find(({ errorCode }) => errorCode !== 0)
  if (failed) throw new Error(`A request failed with ${errorName(failed.errorCode)}.`)
  return answers
}
