// What a coordinator's state machine and the runtime that drives it promise each other.

import type { Alarm } from '../../runtime/alarm.js'

/** One entry of an internal topic. A null value deletes its key. */
export interface CoordinatorRecord {
  readonly key: Buffer
  readonly value: Buffer | null
}

/** A response that a later operation gives, as the last member to join answers all the others. */
export class Held<Response> {
  /** Undefined until it is given. */
  response: Response | undefined
  onAnswer: ((response: Response) => void) | undefined

  answer(response: Response): void {
    this.response = response
    this.onAnswer?.(response)
  }
}

/** What an operation has decided. Its shard has changed already, as if the records were stored. */
export interface Outcome<Response> {
  readonly response: Response | Held<Response>
  /** Beyond 1 MiB they take several batches, so each prefix of them must be a valid state. */
  readonly records?: readonly CoordinatorRecord[]
}

/** Makes an alarm that runs an operation when it rings. */
export type AlarmFactory = (operation: () => Outcome<void>) => Pick<Alarm, 'ringBy' | 'cancel'>

/**
 * The state that one partition of an internal topic holds. It is synchronous and does no I/O. It
 * never has to undo anything: after a failed write it is dropped, and another is loaded.
 */
export interface Shard {
  /** Takes in a stored record. All of them come, in order, before `start`. */
  replay(record: CoordinatorRecord): void
  /** Loading is over, and time-outs begin to run. */
  start(): void
  /** Some topics are gone. What it holds of them can go too. */
  onTopicsDeleted(): void
  /** Cancels its alarms. No operation follows. */
  stop(): void
}
