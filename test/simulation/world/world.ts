import { EventEmitter } from 'node:events'
import { inspect } from 'node:util'
import { Dice } from './dice.js'
import { SimulatedNetwork } from './network.js'
import { planFor } from './plan.js'
import { Process } from './process.js'
import { Scheduler } from './scheduler.js'

const POLL_MS = 50
const FNV_PRIME = 0x01000193

function describeFields(fields) {
  const pairs = Object.entries(fields).map(([name, value]) => {
    const text = value instanceof Error ? value.message : inspect(value, { breakLength: Infinity })
    return ` ${name}=${text}`
  })
  return pairs.join('')
}

/** What the parts of one run share: time, the network, the trace and the verdict. */
export class World {
  scheduler = new Scheduler()
  /** Announces the moments at which a fault is most likely to do harm. */
  moments = new EventEmitter().setMaxListeners(0)
  /** The first check that has failed, as `{ check, message }`. */
  failure
  /** Of the time of each event and of each line of the trace. */
  hash = 0
  /** How often things have happened, by name. */
  counts = {}
  #print

  /** `print` gets the trace, line by line. */
  constructor(seed, print) {
    this.#print = print
    this.dice = new Dice(seed)
    this.plan = planFor(this.dice.fork())
    /** Runs the faults and the checks, and is out of their reach. */
    this.director = this.spawn('director')
    this.network = new SimulatedNetwork(this.spawn('wires'), this.plan.latencyMs)
  }

  get now() {
    return this.scheduler.now
  }

  spawn(host) {
    return new Process(this.scheduler, host, this.dice.fork())
  }

  /** What the code in `process` is given in place of the real world. */
  environmentOf(process) {
    const { clock, dice } = process
    return { clock, random: dice.fork().random, network: this.network.viewOf(process) }
  }

  /** A logger into the trace. An error fails the run, unless `isExpected(err)`. */
  loggerOf({ host }, isExpected = () => false) {
    const log = (fields, message) => this.note(host, message, fields)
    return {
      debug: () => {},
      info: log,
      warn: log,
      error: (fields, message) => {
        log(fields, message)
        if (!isExpected(fields.err)) this.fail('logged error', `${host}: ${message}`, fields.err)
      },
    }
  }

  note(who, text, fields = {}) {
    for (let index = 0; index < text.length; index++) this.mix(text.charCodeAt(index))
    const time = (this.now / 1000).toFixed(4).padStart(9)
    this.#print?.(`${time} ${who.padEnd(11)} ${text}${describeFields(fields)}`)
  }

  mix(number) {
    this.hash = Math.imul(this.hash ^ number, FNV_PRIME) >>> 0
  }

  count(name, amount = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + amount
  }

  /** Ends the run after this event. */
  fail(check, text, cause) {
    if (this.failure !== undefined) return
    const message = cause === undefined ? text : `${text}\n${inspect(cause)}`
    this.failure = { check, message }
    this.note('FAILED', `${check}: ${text}`)
  }

  /** Resolves to whether `condition` came true in time. */
  async until(condition, timeoutMs) {
    const deadline = this.now + timeoutMs
    while (!condition() && this.now < deadline) await this.director.sleep(POLL_MS)
    return condition()
  }

  /** Fails `check` unless `findProblem` stops returning one in time. */
  async eventually(check, findProblem, timeoutMs = 60_000) {
    if (await this.until(() => findProblem() === undefined, timeoutMs)) return
    this.fail(check, `${findProblem()}, after ${timeoutMs} ms`)
  }

  /** Runs `task` as `process`, and hands its outcome back to the director. */
  runAs(process, task) {
    return new Promise((resolve, reject) => {
      const handBack = (settle) => (outcome) => this.director.schedule(0, () => settle(outcome))
      process.schedule(
        0,
        () => void (async () => task())().then(handBack(resolve), handBack(reject)),
      )
    })
  }

  /** Fails the run if a process that has closed all that it ran still has a timer or a socket. */
  checkAtRest(process) {
    const sockets = this.network.countSocketsOf(process)
    const timers = [...process.timers].map(({ at }) => `${Math.round(at - this.now)} ms`)
    if (sockets + timers.length === 0) return
    this.fail('left running', `${process.host} has ${sockets} sockets, and timers in [${timers}]`)
  }
}
