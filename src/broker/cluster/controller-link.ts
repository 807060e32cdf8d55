import type { Controller } from '../../controller/controller.js'
import type { ControllerCall, ControllerReply } from '../../controller/operations.js'
import { CallController } from '../../protocol/apis/between-brokers.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { messageOf } from '../../runtime/errors.js'
import { decodeCallValue, encodeCallValue } from './call-encoding.js'
import type { Membership } from './membership.js'
import { PeerLink, type PeerContext } from './peer-link.js'

const RETRY_MS = 100

/** Takes this broker's calls to the controller, wherever that is. */
export class ControllerLink {
  readonly #local: Controller
  readonly #membership: Membership
  readonly #context: PeerContext
  #link: PeerLink | undefined

  constructor(local: Controller, membership: Membership, context: PeerContext) {
    this.#local = local
    this.#membership = membership
    this.#context = context
  }

  /** Repeats a call only while it has surely not been applied, and for long enough to see an election. */
  async call(call: ControllerCall): Promise<unknown> {
    const { clock, settings } = this.#context
    const membership = this.#membership
    const deadline = clock.monotonic() + 2 * settings['zookeeper.session.timeout.ms']
    for (;;) {
      const { controllerId } = membership.image
      const reply = await this.#attempt(controllerId, call)
      if (typeof reply !== 'string') {
        if (await membership.until(() => membership.image.version >= reply.version, deadline))
          return reply.result
        throw timedOut('The change is stored, but this broker has not seen it yet.')
      }
      const retryAt = Math.min(deadline, clock.monotonic() + RETRY_MS)
      await membership.until(() => membership.image.controllerId !== controllerId, retryAt)
      if (clock.monotonic() >= deadline || membership.isClosed) throw timedOut(reply)
    }
  }

  /** Gives up the calls to a broker that is no longer the controller. */
  onImage(): void {
    if (this.#link?.peerId !== this.#membership.image.controllerId) this.close()
  }

  close(): void {
    this.#link?.disconnect()
    this.#link = undefined
  }

  /** Gives the reply, or the reason why the call has not reached an active controller. */
  async #attempt(controllerId: number, call: ControllerCall): Promise<ControllerReply | string> {
    if (controllerId < 0 || this.#membership.isClosed) return 'The cluster has no controller.'
    let isSent = false
    try {
      if (controllerId === this.#context.nodeId) return await this.#local.run(call)
      this.#link ??= new PeerLink(controllerId, this.#context)
      const response = await this.#link
        .request(CallController, 0, () => {
          isSent = true
          return { call: encodeCallValue(call) }
        })
        .catch((error: unknown) => {
          const message = `The controller, node ${controllerId}, did not answer. ${messageOf(error)}`
          throw isSent ? timedOut(message) : new KafkaError(ErrorCode.NOT_CONTROLLER, message)
        })
      const reply = decodeCallValue(response.reply) as ControllerReply | KafkaError
      if (reply instanceof KafkaError) throw reply
      return reply
    } catch (error) {
      if (error instanceof KafkaError && error.errorCode === ErrorCode.NOT_CONTROLLER)
        return error.message
      throw error
    }
  }
}

function timedOut(message: string): KafkaError {
  return new KafkaError(ErrorCode.REQUEST_TIMED_OUT, message)
}
