const LONGEST_TIMEOUT_MS = 2 ** 31 - 1
const START_OF_TIME = Date.UTC(2030, 0, 1)
const MAX_SKEW_MS = 300

/** A program on a host. All that it does starts from its events, so holding those back stops it. */
export class Process {
  isDead = false
  /** The timers that have neither fired nor been cancelled. */
  timers = new Set()
  #scheduler
  #pauses = 0
  #held = []

  constructor(scheduler, host, dice) {
    this.host = host
    this.dice = dice
    this.#scheduler = scheduler
    const wallOffset = START_OF_TIME + dice.between(-MAX_SKEW_MS, MAX_SKEW_MS)
    const startedAt = scheduler.now
    this.clock = {
      now: () => Math.floor(scheduler.now + wallOffset),
      monotonic: () => scheduler.now - startedAt,
      after: (delayMs, callback) => this.#setTimer(delayMs, callback),
      defer: (callback) => void this.schedule(0, callback),
    }
  }

  get isRunning() {
    return !this.isDead && this.#pauses === 0
  }

  schedule(delayMs, callback) {
    const event = { process: this, callback, isCancelled: false, at: 0, order: 0 }
    this.#scheduler.add(this.#scheduler.now + delayMs, event)
    return event
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.schedule(delayMs, resolve))
  }

  /** Whether an event that is due may run now. */
  admit(event) {
    if (!this.isDead && this.#pauses > 0) this.#held.push(event)
    return this.isRunning
  }

  /** As SIGSTOP. Returns the way to go on. */
  pause() {
    this.#pauses++
    return () => {
      if (--this.#pauses > 0) return
      // A process may wake to its sockets or to its timers first.
      const lateMs = this.dice.pick([0, 0.01])
      for (const event of this.#held.splice(0)) {
        this.#scheduler.add(this.#scheduler.now + (this.timers.has(event) ? lateMs : 0), event)
      }
    }
  }

  #setTimer(delayMs, callback) {
    const roundedMs = Math.min(Math.max(1, Math.ceil(delayMs)), LONGEST_TIMEOUT_MS)
    const event = this.schedule(roundedMs, () => {
      this.timers.delete(event)
      callback()
    })
    this.timers.add(event)
    return {
      cancel: () => {
        event.isCancelled = true
        this.timers.delete(event)
      },
      keepAlive() {},
    }
  }
}
