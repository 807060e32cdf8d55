import { formatAddress, type Address } from '../network/address.js'
import { borrow, emptyPool } from '../network/buffer-pool.js'
import type { Network, Server as Listener } from '../network/network.js'
import { messageOf, OdradekError } from '../runtime/errors.js'
import { ClientConnection, type ConnectionContext } from './client-connection.js'

/** How long closing waits for requests at work, and for clients to take their answers. */
const DRAIN_TIMEOUT_MS = 5000

/** A listening socket and the connections that it has accepted. */
export class Server {
  readonly #listener: Listener
  readonly #context: ConnectionContext
  readonly #connections: ReadonlySet<ClientConnection>

  private constructor(
    listener: Listener,
    context: ConnectionContext,
    connections: ReadonlySet<ClientConnection>,
  ) {
    this.#listener = listener
    this.#context = context
    this.#connections = connections
  }

  /** Starts to accept clients. */
  static async listen(
    network: Network,
    address: Address,
    context: ConnectionContext,
  ): Promise<Server> {
    const connections = new Set<ClientConnection>()
    const maxFrameBytes = context.services.settings['socket.request.max.bytes']
    const options = { maxFrameBytes, allocateFrame: borrow }
    try {
      const listener = await network.listen(address, options, (link) => {
        const connection = new ClientConnection(link, context)
        connections.add(connection)
        void connection.closed.then(() => connections.delete(connection))
        return connection
      })
      return new Server(listener, context, connections)
    } catch (cause) {
      throw new OdradekError(
        'LISTEN_FAILED',
        `Could not listen on ${formatAddress(address)} (${messageOf(cause)}). ` +
          'Choose another host or port, or stop what is using this one.',
        { cause },
      )
    }
  }

  /** The address that it is bound to. */
  get address(): Address {
    return this.#listener.address
  }

  /** Closes the connections that there are, without waiting for anything. */
  hangUp(): void {
    for (const connection of this.#connections) connection.destroy()
  }

  /** Stops accepting, answers the requests at work, and closes every connection. */
  async close(): Promise<void> {
    const listenerClosed = this.#listener.close()
    const connections = [...this.#connections]
    for (const connection of connections) connection.drain()
    await new Promise<void>((resolve) => {
      const deadline = this.#context.services.clock.after(DRAIN_TIMEOUT_MS, resolve)
      void Promise.all(connections.map(({ closed }) => closed)).then(() => {
        deadline.cancel()
        resolve()
      })
    })
    this.hangUp()
    await listenerClosed
    emptyPool()
  }
}
