// TCP between simulated hosts. What a link accepts arrives in order or not at all, and may arrive
// long after its sender has given the link up.

import { formatAddress } from '../../../src/network/address.js'
import { systemError } from '../../storage/simulated-disk.js'

const SIZE_BYTES = 4
/** What travels beside frames. */
const Signal = { open: 'open', opened: 'opened', end: 'end', reset: 'reset' }

/** One end of a connection: the `Link` of its process, and the packets on their way from it. */
class End {
  unsentBytes = 0
  isClosed = false
  /** Packets that have left the process and not reached the other host. */
  outbound = []
  #network
  #inbound = []
  #isPaused = false
  #isEnding = false

  constructor(network, connection, host, peer) {
    this.#network = network
    this.connection = connection
    this.host = host
    this.peer = peer
  }

  attach(process, options, listener) {
    Object.assign(this, { process, options, listener })
    this.#network.openEnds.add(this)
  }

  write(chunks, onReleased) {
    const isOpen = !this.isClosed && !this.#isEnding
    if (onReleased !== undefined) this.process.schedule(0, () => onReleased(isOpen))
    if (!isOpen) return
    const bytes = Buffer.concat(chunks)
    for (let start = 0, end; start < bytes.length; start = end) {
      end = start + SIZE_BYTES + bytes.readInt32BE(start)
      this.#network.send(this, bytes.subarray(start + SIZE_BYTES, end))
    }
  }

  pause() {
    this.#isPaused = true
  }

  resume() {
    this.#isPaused = false
    this.process.schedule(0, () => this.#read())
  }

  keepAlive() {}

  end() {
    if (!this.isClosed && !this.#isEnding) this.#network.send(this, Signal.end)
    this.#isEnding = true
  }

  destroy(error) {
    if (this.isClosed) return
    this.end()
    this.forget()
    this.process.schedule(0, () => this.listener.onClose(error))
  }

  /** Closes without a word to anyone. */
  forget() {
    this.isClosed = true
    this.#network.openEnds.delete(this)
  }

  /** The host has a packet, which the process reads when it next runs. */
  receive(packet) {
    this.#inbound.push(packet)
    this.process.schedule(0, () => this.#read())
  }

  #read() {
    while (!this.isClosed && !this.#isPaused && this.#inbound.length > 0) {
      const packet = this.#inbound.shift()
      if (packet === Signal.open) this.listener = this.listener(this)
      else if (packet === Signal.opened) this.listener.onConnect?.()
      else if (packet === Signal.end) this.destroy()
      else if (packet === Signal.reset) this.destroy(systemError('ECONNRESET', 'read'))
      else {
        const frame = (this.options.allocateFrame ?? Buffer.allocUnsafe)(packet.length)
        packet.copy(frame)
        this.listener.onFrame(frame)
      }
    }
  }
}

/**
 * The links between all hosts. A fault picks routes with `matches(from, to, connection)`, where the
 * connection has the `apiKey` of its latest request.
 */
export class SimulatedNetwork {
  openEnds = new Set()
  /** Called with the host and the API key of each request, or with noise for ZooKeeper's. */
  onRequest = () => {}
  #wires
  #latencyMs
  #servers = new Map()
  #rules = new Set()
  #stalled = new Set()
  #darkHosts = new Set()
  #transmitting = new Set()
  #nextPort = 30_000

  /** `wires` is the process that moves packets. It is never paused. */
  constructor(wires, latencyMs) {
    this.#wires = wires
    this.#latencyMs = latencyMs
  }

  /** The `Network` of one process. */
  viewOf(process) {
    return {
      connect: (address, options, listener) => this.#connect(process, address, options, listener),
      listen: async (address, options, accept) => {
        const key = formatAddress(address)
        if (this.#servers.has(key)) throw systemError('EADDRINUSE', 'listen')
        this.#servers.set(key, { process, options, accept })
        return { address, close: async () => void this.#servers.delete(key) }
      },
    }
  }

  /** Holds packets back until the returned function is called. */
  stall(matches) {
    return this.#addRule({ matches, isStalled: true })
  }

  /** Makes packets take up to `delayMs` longer. */
  slow(matches, delayMs) {
    return this.#addRule({ matches, delayMs })
  }

  /** Resets the connections that there are, and refuses new ones. */
  cut(matches) {
    this.reset(matches)
    return this.#addRule({ matches, isRefused: true })
  }

  /** Tells both ends of each connection that it is broken. What was on its way is lost. */
  reset(matches) {
    for (const end of new Set([...this.openEnds, ...this.#transmitting])) {
      if (!matches(end.host, end.other.host, end.connection)) continue
      for (const side of [end, end.other]) {
        side.outbound.length = 0
        if (side.process !== undefined) side.receive(Signal.reset)
      }
    }
  }

  /** The links and listening sockets that a process has. */
  countSocketsOf(process) {
    const sockets = [...this.openEnds, ...this.#servers.values()]
    return sockets.filter((socket) => socket.process === process).length
  }

  /** Does what the operating system does for a process that has died. */
  closeSocketsOf(process) {
    for (const [key, server] of this.#servers) {
      if (server.process === process) this.#servers.delete(key)
    }
    for (const end of this.openEnds) if (end.process === process) end.destroy()
  }

  /** The host forgets what it had to send and answers nothing, until the returned call. */
  powerOff(host) {
    for (const end of this.#transmitting) if (end.host === host) end.outbound.length = 0
    this.#darkHosts.add(host)
    return () => {
      this.#darkHosts.delete(host)
      this.#retransmit()
    }
  }

  send(end, packet) {
    const { dice } = this.#wires
    let delayMs = this.#latencyMs * (dice.chance(0.02) ? dice.between(1, 30) : dice.between(0.5, 2))
    if (typeof packet !== 'string' && end.isClient) {
      this.onRequest(end.host, (end.connection.apiKey = packet.readInt16BE(0)))
    }
    for (const rule of this.#rulesFor(end)) delayMs += dice.random() * (rule.delayMs ?? 0)
    end.outbound.push({ packet, arrivesAt: this.#wires.clock.monotonic() + delayMs })
    if (!this.#transmitting.has(end)) this.#transmitAfter(delayMs, end)
  }

  #connect(process, address, options, listener) {
    const connection = { apiKey: undefined }
    const source = { host: process.host, port: this.#nextPort++ }
    const client = new End(this, connection, process.host, address)
    const server = new End(this, connection, address.host, source)
    Object.assign(client, { other: server, isClient: true })
    server.other = client
    client.attach(process, options, listener)
    this.send(client, Signal.open)
    return client
  }

  #rulesFor({ host, other, connection }) {
    return [...this.#rules].filter(({ matches }) => matches(host, other.host, connection))
  }

  #addRule(rule) {
    this.#rules.add(rule)
    return () => {
      this.#rules.delete(rule)
      this.#retransmit()
    }
  }

  /** Each connection has backed off by itself, so a new one may overtake an old one. */
  #retransmit() {
    for (const end of this.#stalled) this.#transmitAfter(this.#wires.dice.spread(0.1, 400), end)
    this.#stalled.clear()
  }

  #transmitAfter(delayMs, end) {
    this.#transmitting.add(end)
    this.#wires.schedule(delayMs, () => this.#transmit(end))
  }

  #transmit(end) {
    const rules = this.#rulesFor(end)
    const isBlocked = this.#darkHosts.has(end.other.host) || rules.some((rule) => rule.isStalled)
    if (isBlocked && end.outbound.length > 0) return void this.#stalled.add(end)
    const isRefused = rules.some((rule) => rule.isRefused)
    const now = this.#wires.clock.monotonic()
    if (end.outbound.length > 0) {
      do this.#arrive(end.other, end.outbound.shift().packet, isRefused)
      while (end.outbound[0]?.arrivesAt <= now)
    }
    if (end.outbound.length === 0) this.#transmitting.delete(end)
    else this.#transmitAfter(end.outbound[0].arrivesAt - now, end)
  }

  #arrive(end, packet, isRefused) {
    if (packet === Signal.open) {
      const server = this.#servers.get(formatAddress(end.other.peer))
      if (server === undefined || isRefused) end.forget()
      else {
        end.attach(server.process, server.options, server.accept)
        this.send(end, Signal.opened)
      }
    }
    if (end.process !== undefined && !end.isClosed) end.receive(packet)
    else if (packet !== Signal.reset && packet !== Signal.end) this.send(end, Signal.reset)
  }
}
