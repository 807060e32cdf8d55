import type { ControllerChannel } from '../controller/operations.js'
import { TaskLimiter } from '../runtime/task-limiter.js'

/** Hands out producer ids from blocks that the controller has durably reserved. */
export class ProducerIds {
  readonly #controller: ControllerChannel
  readonly #turns = new TaskLimiter(1)
  #next = 0
  #end = 0

  constructor(controller: ControllerChannel) {
    this.#controller = controller
  }

  /** An id that no producer of this cluster has had. */
  take(): Promise<bigint> {
    return this.#turns.run(async () => {
      if (this.#next === this.#end) {
        const { first, end } = await this.#controller.allocateProducerIds()
        this.#next = first
        this.#end = end
      }
      return BigInt(this.#next++)
    })
  }
}
