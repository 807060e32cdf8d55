import { setImmediate as nextTurn } from 'node:timers/promises'
import { startStandIn } from '../../src/controller/zookeeper/stand-in/stand-in.js'
import { FrameAssembler } from '../../src/network/frame-assembler.js'
import { openClient, SESSION_MS } from './stage.js'

const LATENCY_MS = 1
const ADDRESS = { host: 'zk1', port: 2181 }

/**
 * A stand-in, on a network and a clock that move only while the test waits with `run` or `until`.
 * Every host name leads to the one stand-in, as the servers of an ensemble lead to the same data.
 */
export async function virtualWorld(seed = 1) {
  let time = 0
  let state = seed
  let listening
  /** By the time they are due, and then by when they were set. */
  const timers = []
  const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647

  function after(delayMs, callback) {
    const timer = { dueAt: time + delayMs, callback }
    timers.splice(timers.findLastIndex(({ dueAt }) => dueAt <= timer.dueAt) + 1, 0, timer)
    const cancel = () => void (timers.includes(timer) && timers.splice(timers.indexOf(timer), 1))
    return { cancel, keepAlive() {} }
  }
  const clock = { now: () => time, monotonic: () => time, after, defer: (run) => after(0, run) }

  async function runWhile(isWanted, endsAt) {
    for (await nextTurn(); isWanted() && timers[0]?.dueAt <= endsAt; await nextTurn()) {
      const { dueAt, callback } = timers.shift()
      time = Math.max(time, dueAt)
      callback()
    }
  }

  /** One end of a link. `pass` gives the bytes that get through. */
  function linkEnd(peer, options, other, pass) {
    const end = { peer, isClosed: false }
    const assembler = new FrameAssembler(options, (frame) => end.listener.onFrame(frame))
    const later = (action) => after(LATENCY_MS, action)
    end.receive = (bytes) => {
      try {
        if (!end.isClosed) assembler.push(bytes)
      } catch (error) {
        end.close(error)
      }
    }
    end.close = (error) => {
      if (end.isClosed) return
      end.isClosed = true
      later(() => end.listener.onClose(error))
      later(() => other()?.close())
    }
    end.write = (chunks) => {
      const bytes = end.isClosed ? undefined : pass(Buffer.concat(chunks))
      if (bytes !== undefined) later(() => other().receive(bytes))
    }
    end.destroy = end.end = () => end.close()
    return end
  }

  /**
   * A client's machine. `onRequest(bytes, link)` and `onReply` return what gets through, if anything.
   * While it `isCut`, its connections are refused. `logged` has its warnings.
   */
  function machine(overrides = {}) {
    const links = []
    const host = { links, isCut: false, onRequest: (bytes) => bytes, onReply: (bytes) => bytes }
    function connect(address, options, listener) {
      let far
      const near = linkEnd(
        address,
        options,
        () => far,
        (bytes) => host.onRequest(bytes, near),
      )
      Object.assign(near, { listener, openedAt: time })
      links.push(near)
      after(LATENCY_MS, () => {
        if (near.isClosed) return
        if (host.isCut || listening === undefined) return near.close(new Error('ECONNREFUSED'))
        far = linkEnd(
          ADDRESS,
          listening.options,
          () => near,
          (bytes) => host.onReply(bytes, near),
        )
        far.listener = listening.accept(far)
        listener.onConnect()
      })
      return near
    }
    host.logged = []
    const warn = (fields, message) => host.logged.push({ ...fields, message })
    host.cut = () => {
      host.isCut = true
      for (const link of links) link.close()
    }
    host.options = {
      connect: 'zk1:2181/cluster',
      sessionTimeoutMs: SESSION_MS,
      connectionTimeoutMs: 10_000,
      network: { connect },
      clock,
      random,
      logger: { debug() {}, info() {}, warn, error: warn },
      ...overrides,
    }
    return host
  }

  async function listen(address, options, accept) {
    listening = { options, accept }
    return { address, close: async () => void (listening = undefined) }
  }

  const world = {
    clock,
    random,
    timers,
    machine,
    /** Replaces the stand-in with an empty one. */
    async wipe() {
      await world.standIn?.close()
      world.standIn = await startStandIn({ network: { listen }, clock, random }, ADDRESS)
    },
    /** Lets time pass with no timer run, as in a process that is stopped. */
    jump: (ms) => void (time += ms),
    async run(ms) {
      const endsAt = time + ms
      await runWhile(() => true, endsAt)
      time = endsAt
    },
    /** Runs until a promise settles or a condition holds. */
    async until(goal) {
      let isSettled = false
      const isMet = typeof goal === 'function' ? goal : () => isSettled
      if (goal !== isMet) Promise.allSettled([goal]).then(() => (isSettled = true))
      await runWhile(() => !isMet(), time + 120_000)
      if (!isMet()) throw new Error('Two virtual minutes have passed in vain.')
      return goal
    },
    /** Does `work` as an operator's client. */
    async operate(work) {
      const { client, tree } = await world.until(openClient(machine().options))
      const result = await world.until(work(tree))
      await world.until(client.close())
      return result
    },
  }
  await world.wipe()
  return world
}

/** The type in a request's header. A handshake has 0 there, the upper half of its zxid. */
export const typeOf = (request) => request.readInt32BE(8)

export const isNotification = (reply) => reply.readInt32BE(4) === -1
