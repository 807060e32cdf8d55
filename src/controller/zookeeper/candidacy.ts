import { formatAddress } from '../../network/address.js'
import { Alarm } from '../../runtime/alarm.js'
import { OdradekError } from '../../runtime/errors.js'
import type { BrokerInfo } from '../metadata-image.js'
import type { Candidate } from '../metadata-store.js'
import type { ZooKeeperOptions } from './client/options.js'
import type { Tree } from './client/tree.js'
import { register, resign, stand, type Election, type Roster } from './membership.js'

/** How many session timeouts a broker waits for its id. A dead holder's session ends within two. */
export const TIMEOUTS_TO_WAIT_FOR_ID = 2

/** Keeps one broker registered, and has it stand whenever there is no controller. */
export class Candidacy {
  readonly candidate: Candidate
  readonly #options: ZooKeeperOptions
  readonly #alarm: Alarm
  /** Set while another session holds the id. */
  #givesUpAt: number | undefined

  /** `onDue` asks for a call of `pursue` although nothing has changed. */
  constructor(candidate: Candidate, options: ZooKeeperOptions, onDue: () => void) {
    this.candidate = candidate
    this.#options = options
    this.#alarm = new Alarm(options.clock, onDue)
  }

  /** Takes the next step from what `tree` has just shown. Says whether to read again at once. */
  async pursue(tree: Tree, { members }: Roster, election: Election): Promise<boolean> {
    const { id: sessionId, timeoutMs } = tree.session
    const holder = members.find(({ info }) => info.id === this.candidate.id)
    if (holder !== undefined && holder.sessionId !== sessionId) {
      this.#waitFor(holder.info, TIMEOUTS_TO_WAIT_FOR_ID * timeoutMs)
      return false
    }
    this.stopWaiting()
    const { winner, epoch } = election
    if (holder === undefined) await register(tree, this.candidate)
    else if (winner === undefined) await stand(tree, this.candidate.id, election)
    else if (winner.sessionId === sessionId && winner.info.epoch < epoch)
      await resign(tree, election)
    else return false
    return true
  }

  /** Forgets how long the id has been waited for. */
  stopWaiting(): void {
    this.#givesUpAt = undefined
    this.#alarm.cancel()
  }

  #waitFor({ id, address }: BrokerInfo, waitMs: number): void {
    const { clock, logger } = this.#options
    const holder = formatAddress(address)
    if (this.#givesUpAt === undefined) {
      this.#givesUpAt = clock.monotonic() + waitMs
      logger.warn(
        { nodeId: id, holder, waitMs },
        'This node id is still registered; waiting for its session to expire, as it will after a crash',
      )
    }
    if (clock.monotonic() < this.#givesUpAt) return this.#alarm.ringBy(this.#givesUpAt)
    throw new OdradekError(
      'DUPLICATE_NODE_ID',
      `Node id ${id} is in use by the broker at ${holder}, which was still registered after ` +
        `${waitMs} ms. Stop that broker, or give this one another id.`,
    )
  }
}
