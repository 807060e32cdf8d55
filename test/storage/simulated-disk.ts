// A file system that keeps only the promises that POSIX makes. When the power is cut, each
// unsynced write is kept, dropped or torn, and each unsynced name is kept or dropped.

import { basename, dirname } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'

/** Numbers in [0, 1) that depend only on `seed`. */
export function seededRandom(seed) {
  let state = seed >>> 0
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32
  }
}

/** An error as Node's `fs` raises it. */
export function systemError(code, syscall) {
  return Object.assign(new Error(`${code}: simulated, ${syscall}`), { code, syscall })
}

class Content {
  buffer = Buffer.alloc(0)
  size = 0

  get bytes() {
    return this.buffer.subarray(0, this.size)
  }

  /** A change without bytes is a truncation. */
  apply({ position, bytes }) {
    const end = position + (bytes?.length ?? 0)
    if (end > this.buffer.length) this.buffer = Buffer.concat([this.bytes], end * 2)
    if (bytes === undefined) this.buffer.fill(0, end)
    else bytes.copy(this.buffer, position)
    this.size = bytes === undefined ? end : Math.max(this.size, end)
  }
}

class Names {
  entries = new Map()

  /** A change without a node is a removal. */
  apply({ name, node, from }) {
    this.entries.delete(from)
    if (node !== undefined) this.entries.set(name, node)
  }
}

/** A file or a directory: as processes see it, as the disk has it, and the changes between. */
class Node {
  unsynced = []

  constructor(State) {
    this.State = State
    this.cached = new State()
    this.durable = new State()
  }

  change(change) {
    this.cached.apply(change)
    this.unsynced.push(change)
    return change
  }

  persist(changes) {
    for (const change of changes) if (this.unsynced.includes(change)) this.durable.apply(change)
    this.unsynced = this.unsynced.filter((change) => !changes.includes(change))
  }

  losePower(survivorOf) {
    for (const change of this.unsynced.splice(0)) {
      const survivor = survivorOf(change)
      if (survivor !== undefined) this.durable.apply(survivor)
    }
    this.cached = new this.State()
    if (this.State === Content) this.cached.apply({ position: 0, bytes: this.durable.bytes })
    for (const [name, node] of this.durable.entries ?? []) {
      this.cached.apply({ name, node })
      node.losePower(survivorOf)
    }
  }
}

export class SimulatedDisk {
  /** Each step that has begun, as `{ kind, path, bytes? }`. */
  steps = []
  /** Writes take at most this many bytes at a time. */
  maxWriteBytes = Infinity
  /** Writes fail with ENOSPC once they have used this up. Removing a file gives its bytes back. */
  freeBytes = Infinity
  /** Otherwise someone else is taken to have used them at once. */
  freesTruncatedBytes = false
  openFiles = 0
  #root = new Node(Names)
  #random
  #traps = new Set()
  #locks = new Set()
  #life = 0

  constructor(seed = 1) {
    this.#random = seededRandom(seed)
  }

  /** Ends the process that uses the disk. The page cache stays. */
  kill() {
    this.#life++
    this.#locks.clear()
    this.#traps.clear()
  }

  /** Ends the process, and loses everything that was not synced. */
  cutPower() {
    this.kill()
    this.#root.losePower(() => undefined)
  }

  /** Ends the process, and keeps of what was not synced only the removals. */
  cutPowerKeepingRemovals() {
    this.kill()
    this.#root.losePower((change) => (change.from && !change.node ? change : undefined))
  }

  /** Ends the process, and keeps of what was not synced only the changes to directories. */
  cutPowerKeepingNames() {
    this.kill()
    this.#root.losePower((change) => (change.position === undefined ? change : undefined))
  }

  /** Ends the process, and keeps, drops or tears each unsynced change at random. */
  cutPowerRoughly() {
    this.kill()
    this.#root.losePower((change) => {
      const roll = this.#random()
      if (roll < 0.5 || change.bytes === undefined) return roll < 0.25 ? change : undefined
      const cut = Math.floor(this.#random() * change.bytes.length)
      if (roll < 0.7) return { ...change, bytes: change.bytes.subarray(0, cut) }
      const [start, end] = roll < 0.85 ? [0, cut] : [cut, change.bytes.length]
      return { ...change, bytes: Buffer.from(change.bytes).fill(0, start, end) }
    })
  }

  /** Calls `action(step)` before each matching step, which waits for it. Returns a way to stop that. */
  trap(kind, pathPattern, action) {
    const trap = { kind, pathPattern, action }
    this.#traps.add(trap)
    return () => this.#traps.delete(trap)
  }

  /** Makes the next matching step fail. */
  failOnce(kind, pathPattern, error) {
    const stop = this.trap(kind, pathPattern, () => {
      stop()
      throw error
    })
  }

  /** Holds matching steps: `count` of them now, until `releaseOne` or `release`. */
  hold(kind, pathPattern) {
    const held = []
    const stop = this.trap(kind, pathPattern, () => new Promise((resolve) => held.push(resolve)))
    return {
      count: () => held.length,
      releaseOne: () => held.shift()(),
      /** Leaves the oldest out of `release`, and returns the way to resume it. */
      takeOne: () => held.shift(),
      release() {
        stop()
        for (const resume of held.splice(0)) resume()
      },
    }
  }

  /** The steps so far of one kind, on matching paths. */
  stepsOf(kind, pathPattern) {
    return this.steps.filter((step) => step.kind === kind && pathPattern.test(step.path))
  }

  /** A copy of a file as processes see it. */
  contentOf(path) {
    return Buffer.from(this.#find(path).cached.bytes)
  }

  namesIn(path) {
    return [...this.#find(path).cached.entries.keys()].sort()
  }

  /** Changes a file behind the broker's back. `edit` returns its new content. */
  alter(path, edit) {
    const bytes = edit(this.contentOf(path))
    const node = this.#find(path)
    node.change({ position: 0 })
    node.change({ position: 0, bytes })
    node.persist(node.unsynced)
  }

  remove(path) {
    const { cached, durable } = this.#find(dirname(path))
    for (const names of [cached, durable]) names.entries.delete(basename(path))
  }

  /** The file system of one process. After that has ended, its every call fails. */
  mount({ wait = () => nextTurn() } = {}) {
    const life = this.#life
    const step = async (kind, path, details = {}) => {
      const checkAlive = () => {
        if (life !== this.#life) throw systemError('EIO', kind)
      }
      checkAlive()
      this.steps.push({ kind, path, ...details })
      await wait(kind)
      for (const trap of [...this.#traps]) {
        const matches = [kind, 'any'].includes(trap.kind) && trap.pathPattern.test(path)
        if (matches && life === this.#life) await trap.action({ kind, path, ...details })
      }
      checkAlive()
    }
    const sync = async (kind, path, node, changes = [...node.unsynced]) => {
      await step(kind, path)
      node.persist(changes)
    }
    const add = (path, State) => {
      const node = new Node(State)
      this.#find(dirname(path)).change({ name: basename(path), node })
    }
    const exists = (path) => this.#find(dirname(path)).cached.entries.has(basename(path))
    return {
      open: async (path, { create = false, writeThrough = false } = {}) => {
        await step('open', path, { create })
        if (create && !exists(path)) add(path, Content)
        return this.#open(path, writeThrough, step, sync)
      },
      list: (path) => step('list', path).then(() => this.namesIn(path)),
      makeDirectory: async (path) => {
        await step('mkdir', path)
        if (exists(path)) throw systemError('EEXIST', 'mkdir')
        add(path, Names)
      },
      syncDirectory: (path) => sync('syncDirectory', path, this.#find(path)),
      rename: async (from, to) => {
        await step('rename', to)
        const node = this.#find(from)
        this.#find(dirname(to)).change({ name: basename(to), node, from: basename(from) })
      },
      remove: async (path) => {
        await step('remove', path)
        if (!exists(path)) return
        this.freeBytes += this.#find(path).cached.size ?? 0
        this.#find(dirname(path)).change({ from: basename(path) })
      },
      tryLock: async (path) => {
        if (this.#locks.has(path)) return undefined
        this.#locks.add(path)
        return { release: async () => void (life === this.#life && this.#locks.delete(path)) }
      },
    }
  }

  #open(path, writeThrough, step, sync) {
    const node = this.#find(path)
    this.openFiles++
    return {
      read: async (buffer, position) => {
        await step('read', path, { bytes: buffer.length })
        return node.cached.bytes.subarray(position).copy(buffer)
      },
      write: async (chunks, position) => {
        await step('write', path)
        if (this.freeBytes === 0) throw systemError('ENOSPC', 'write')
        const whole = Buffer.concat(chunks)
        const bytes = whole.subarray(0, Math.min(whole.length, this.maxWriteBytes, this.freeBytes))
        this.freeBytes -= bytes.length
        const change = node.change({ position, bytes })
        if (writeThrough) await sync('sync', path, node, [change])
        return bytes.length
      },
      sync: () => sync('sync', path, node),
      truncate: async (size) => {
        await step('truncate', path)
        if (this.freesTruncatedBytes) this.freeBytes += Math.max(0, node.cached.size - size)
        node.change({ position: size })
      },
      size: () => step('stat', path).then(() => node.cached.size),
      close: async () => void this.openFiles--,
    }
  }

  #find(path) {
    if (dirname(path) === path) return this.#root
    const node = this.#find(dirname(path)).cached.entries.get(basename(path))
    if (node === undefined) throw systemError('ENOENT', 'open')
    return node
  }
}
