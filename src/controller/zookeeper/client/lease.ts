import { Alarm } from '../../../runtime/alarm.js'
import type { Clock } from '../../../runtime/clock.js'

/** Leaves room for a server's clock that runs faster than ours. */
const TRUSTED_SHARE = 0.95

/** The time during which a session surely has not expired. */
export class Lease {
  readonly #clock: Clock
  readonly #alarm: Alarm
  readonly #onChange: () => void
  #endsAt = -Infinity
  #wasHeld = false

  /** `onChange` is called when the lease lapses and when it is gained. */
  constructor(clock: Clock, onChange: () => void) {
    this.#clock = clock
    this.#onChange = onChange
    this.#alarm = new Alarm(clock, () => this.#report())
  }

  get isHeld(): boolean {
    return this.#clock.monotonic() < this.#endsAt
  }

  /** Notes that ZooKeeper's leader has heard from the session at `heardAt` or later. */
  renew(heardAt: number, timeoutMs: number): void {
    // A lapse that the timer has not reported yet may still have been seen through `isHeld`.
    const hasLapsed = this.#wasHeld && !this.isHeld
    this.#endsAt = Math.max(this.#endsAt, heardAt + timeoutMs * TRUSTED_SHARE)
    this.#report(hasLapsed)
  }

  /** Ends the lease without a report. */
  end(): void {
    this.#endsAt = -Infinity
    this.#alarm.cancel()
  }

  #report(isDue = false): void {
    const { isHeld } = this
    if (isHeld) this.#alarm.ringBy(this.#endsAt)
    if (isHeld === this.#wasHeld && !isDue) return
    this.#wasHeld = isHeld
    this.#onChange()
  }
}
