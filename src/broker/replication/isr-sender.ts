import type { ControllerChannel } from '../../controller/operations.js'
import { Alarm } from '../../runtime/alarm.js'
import type { Clock } from '../../runtime/clock.js'
import type { Logger } from '../../runtime/logger.js'
import type { Leadership } from './leadership.js'

const RETRY_MS = 100

/** Takes leaders' proposals to the controller, all in one call, until the metadata has ended them. */
export class IsrSender {
  readonly #controller: Pick<ControllerChannel, 'changeIsrs'>
  readonly #clock: Clock
  readonly #logger: Logger
  readonly #alarm: Alarm
  readonly #proposers = new Set<Leadership>()
  #isSending = false

  constructor(controller: Pick<ControllerChannel, 'changeIsrs'>, clock: Clock, logger: Logger) {
    this.#controller = controller
    this.#clock = clock
    this.#logger = logger
    this.#alarm = new Alarm(clock, () => void this.#send())
  }

  add(leadership: Leadership): void {
    this.#proposers.add(leadership)
    if (!this.#isSending) this.#alarm.ringBy(this.#clock.monotonic())
  }

  /** Call it once every leadership has ended. */
  close(): void {
    this.#proposers.clear()
    this.#alarm.cancel()
  }

  async #send(): Promise<void> {
    const sent = new Set([...this.#proposers].flatMap(({ proposal }) => proposal ?? []))
    this.#isSending = true
    if (sent.size > 0) {
      await this.#controller.changeIsrs([...sent]).catch((err: unknown) => {
        this.#logger.debug({ err }, 'Could not reach the controller with changes of the ISR')
      })
    }
    this.#isSending = false
    for (const leadership of this.#proposers) {
      const { proposal } = leadership
      if (proposal === undefined) this.#proposers.delete(leadership)
      else this.#alarm.ringBy(this.#clock.monotonic() + (sent.has(proposal) ? RETRY_MS : 0))
    }
  }
}
