import type { BrokerInfo } from '../../controller/metadata-image.js'
import { borrow } from '../../network/buffer-pool.js'
import { Connection, ConnectionError } from '../../network/connection.js'
import type { Network } from '../../network/network.js'
import type { Api, RequestInput, Response } from '../../protocol/api.js'
import { BrokerLogin } from '../../protocol/apis/between-brokers.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import type { Clock } from '../../runtime/clock.js'
import type { Logger } from '../../runtime/logger.js'
import type { Random } from '../../runtime/random.js'
import type { BrokerSettings } from '../settings/broker-settings.js'

const CONNECTION_TIMEOUT_MS = 3000
const LARGEST_FRAME_BYTES = 2 ** 31 - 1

/** What a broker needs to reach the others. */
export interface PeerContext {
  readonly nodeId: number
  readonly settings: BrokerSettings
  readonly network: Network
  readonly clock: Clock
  readonly random: Random
  readonly logger: Logger
  readonly store: { readonly secret: string; readonly members: readonly BrokerInfo[] }
}

/** A connection to another broker, which is made and logged in when a request needs it. */
export class PeerLink {
  readonly peerId: number
  readonly #context: PeerContext
  #connection: Connection | undefined
  #ready: Promise<Connection> | undefined
  #requestsOut = 0

  constructor(peerId: number, context: PeerContext) {
    this.peerId = peerId
    this.#context = context
  }

  /**
   * Sends the request that `build` makes once there is a connection. If `build` was not called, the
   * peer has heard nothing. It may hold the request for `extraWaitMs`. The bytes in the response are
   * views of one pooled frame, which the caller may `release`.
   */
  async request<Of extends Api>(
    api: Of,
    extraWaitMs: number,
    build: () => RequestInput<Of>,
  ): Promise<Response<Of>> {
    const connection = await (this.#ready ??= this.#connect())
    this.#requestsOut++
    return ask(connection, api, build(), extraWaitMs).finally(() => this.#requestsOut--)
  }

  /** Fails the requests that are out, and says whether there were any. */
  interrupt(): boolean {
    if (this.#requestsOut === 0) return false
    this.disconnect()
    return true
  }

  disconnect(): void {
    this.#connection?.close()
  }

  #connect(): Promise<Connection> {
    const { nodeId, settings, network, clock, store } = this.#context
    const peer = store.members.find(({ id }) => id === this.peerId)
    if (peer === undefined) {
      throw new ConnectionError('CONNECTION_FAILED', `Node ${this.peerId} is not registered.`)
    }
    const options = {
      network,
      clock,
      clientId: `odradek-broker-${nodeId}`,
      connectionTimeoutMs: CONNECTION_TIMEOUT_MS,
      requestTimeoutMs: settings['replica.socket.timeout.ms'],
      connectionsMaxIdleMs: -1,
      maxResponseBytes: LARGEST_FRAME_BYTES,
      allocateFrame: borrow,
    }
    return new Promise((resolve, reject) => {
      const connection: Connection = new Connection(peer.address, options, {
        onReady: () => void this.#logIn(connection).then(() => resolve(connection), reject),
        onThrottle: () => {},
        onClose: (error) => {
          this.#connection = this.#ready = undefined
          reject(error ?? new ConnectionError('CONNECTION_FAILED', 'The connection was given up.'))
        },
      })
      this.#connection = connection
    })
  }

  async #logIn(connection: Connection): Promise<void> {
    const login = { targetId: this.peerId, secret: this.#context.store.secret }
    const { errorCode } = await ask(connection, BrokerLogin, login, 0)
    if (errorCode === ErrorCode.NONE) return
    // Deferred, so that the caller learns this cause rather than that the connection has closed.
    this.#context.clock.defer(() => connection.close())
    const message = `${connection.broker} is not node ${this.peerId} of this cluster. Check its advertised.listeners.`
    throw new KafkaError(errorCode, message)
  }
}

function ask<Of extends Api>(
  connection: Connection,
  api: Of,
  body: RequestInput<Of>,
  extraWaitMs: number,
): Promise<Response<Of>> {
  return new Promise((onResponse, onFailure) => {
    const version = api.key >= BrokerLogin.key ? api.maxVersion : connection.versionOf(api)
    connection.send(api, version, body, { extraWaitMs, onResponse, onFailure })
  })
}
