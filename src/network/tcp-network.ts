import { once } from 'node:events'
import net from 'node:net'
import tls from 'node:tls'
import { ProtocolError } from '../protocol/reader.js'
import { KIB } from '../runtime/byte-size.js'
import type { Address } from './address.js'
import { FrameAssembler } from './frame-assembler.js'
import type { Link, LinkListener, LinkOptions, Network } from './network.js'

const socketOptions = {
  noDelay: true,
  keepAlive: true,
  // Well under the four minutes after which some load balancers drop a silent connection.
  keepAliveInitialDelay: 30_000,
}

const SHARED_READ_BYTES = 64 * KIB
let sharedReadBuffer: Buffer | undefined

class TcpLink implements Link {
  readonly peer: Address
  readonly #socket: net.Socket

  constructor(socket: net.Socket, peer: Address) {
    this.#socket = socket
    this.peer = peer
  }

  get unsentBytes(): number {
    return this.#socket.writableLength
  }

  write(chunks: readonly Uint8Array[], onReleased?: (sent: boolean) => void): void {
    const socket = this.#socket
    const callback =
      onReleased && ((error?: Error | null) => onReleased(!error && !socket.destroyed))
    const last = chunks.length - 1
    if (last === 0) {
      socket.write(chunks[0]!, callback)
      return
    }
    socket.cork()
    chunks.forEach((chunk, index) => socket.write(chunk, index === last ? callback : undefined))
    socket.uncork()
  }

  pause(): void {
    this.#socket.pause()
  }

  resume(): void {
    this.#socket.resume()
  }

  keepAlive(wanted: boolean): void {
    if (wanted) this.#socket.ref()
    else this.#socket.unref()
  }

  end(): void {
    this.#socket.end()
  }

  destroy(): void {
    this.#socket.destroy()
  }

  /** Reports the socket's end to `listener`. */
  reportClose(listener: LinkListener): void {
    let failure: Error | undefined
    this.#socket.on('error', (error) => (failure ??= error))
    // Without this, unsent bytes would hold a socket that the peer has left in CLOSE_WAIT.
    this.#socket.on('end', () => this.#socket.destroy())
    this.#socket.on('close', () => listener.onClose(failure))
  }

  /** An assembler that delivers to `listener` for as long as the socket is open. */
  assembleFor(listener: LinkListener, options: LinkOptions): FrameAssembler {
    return new FrameAssembler(options, (frame) => {
      if (!this.#socket.destroyed) listener.onFrame(frame)
    })
  }

  /** Reads the socket as a stream, and delivers its frames to `listener`. */
  reportFrames(listener: LinkListener, options: LinkOptions): void {
    const assembler = this.assembleFor(listener, options)
    this.#socket.on('data', (chunk) => {
      try {
        assembler.push(chunk)
      } catch (error) {
        this.#socket.destroy(error as Error)
      }
    })
  }
}

function connectWithTls(address: Address, options: LinkOptions, listener: LinkListener): Link {
  // Node sends no server name unless told to, and an IP address may not be one.
  const servername = net.isIP(address.host) === 0 ? address.host : undefined
  const socket = tls.connect({ servername, ...options.tls, ...address })
  socket.setNoDelay(socketOptions.noDelay)
  socket.setKeepAlive(socketOptions.keepAlive, socketOptions.keepAliveInitialDelay)
  const link = new TcpLink(socket, address)
  link.reportClose(listener)
  link.reportFrames(listener, options)
  socket.on('secureConnect', () => listener.onConnect?.())
  return link
}

/** Reads a socket into frames: small ones out of one shared buffer, large ones straight into place. */
class FrameReceiver implements net.OnReadOpts {
  /** It can only be made once the socket has been, which already asks for a buffer. */
  assembler: FrameAssembler | undefined
  readonly #shared = (sharedReadBuffer ??= Buffer.allocUnsafeSlow(SHARED_READ_BYTES))
  readonly #onError: (error: Error) => void

  constructor(onError: (error: Error) => void) {
    this.#onError = onError
  }

  readonly buffer = (): Buffer => {
    const { assembler } = this
    return assembler && assembler.missingBytes > SHARED_READ_BYTES ? assembler.gap() : this.#shared
  }

  readonly callback = (byteLength: number, buffer: Uint8Array): boolean => {
    try {
      if (buffer === this.#shared) this.assembler?.push(this.#shared, byteLength)
      else this.assembler?.advance(byteLength)
    } catch (error) {
      this.#onError(error as Error)
    }
    return true
  }
}

function connect(address: Address, options: LinkOptions, listener: LinkListener): Link {
  if (options.tls !== undefined) return connectWithTls(address, options, listener)
  const onread = new FrameReceiver((error) => {
    socket.destroy(error)
    // Anything else is a fault on this side, which must not pass for a lost connection.
    if (!(error instanceof ProtocolError)) throw error
  })
  const socket: net.Socket = net.connect({ ...address, ...socketOptions, onread })
  const link = new TcpLink(socket, address)
  onread.assembler = link.assembleFor(listener, options)
  link.reportClose(listener)
  socket.on('connect', () => listener.onConnect?.())
  return link
}

/**
 * Moves an accepted connection, which must be paused, to a socket that has `onread`. A server cannot
 * be given that option, and without it Node allocates a buffer for every read.
 */
function withOnRead(accepted: net.Socket, onread: net.OnReadOpts): net.Socket {
  const owner = accepted as net.Socket & { _handle: unknown }
  const options = { handle: owner._handle, onread } as net.SocketConstructorOpts
  owner._handle = null
  // The server counts the connection as open until the socket that it made is destroyed.
  return new net.Socket(options).on('close', () => accepted.destroy())
}

/** TCP, with Nagle's delay off and keep-alive on. */
export const tcpNetwork: Network = {
  connect,

  async listen(address, options, accept) {
    const server = net.createServer({ ...socketOptions, pauseOnConnect: true }, (accepted) => {
      const peer = { host: accepted.remoteAddress ?? '', port: accepted.remotePort ?? 0 }
      const onread = new FrameReceiver((error) => socket.destroy(error))
      const socket: net.Socket = withOnRead(accepted, onread)
      const link = new TcpLink(socket, peer)
      const listener = accept(link)
      onread.assembler = link.assembleFor(listener, options)
      link.reportClose(listener)
    })
    await once(server.listen(address), 'listening')
    // A failed accept, as when descriptors run out, concerns that one connection.
    server.on('error', () => {})
    const bound = server.address() as net.AddressInfo
    return {
      address: { host: bound.address, port: bound.port },
      close: () => new Promise((resolve) => server.close(() => resolve())),
    }
  },
}
