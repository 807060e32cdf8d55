import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { Alarm } from '../runtime/alarm.js'
import type { Clock } from '../runtime/clock.js'
import type { Logger } from '../runtime/logger.js'
import type { Random } from '../runtime/random.js'
import { TaskLimiter } from '../runtime/task-limiter.js'
import type { ControllerState, Decision } from './decision.js'
import { planRebalance } from './leadership-planning.js'
import { planMembership } from './membership-planning.js'
import type { BrokerInfo, MetadataSnapshot, TopicInfo } from './metadata-image.js'
import type { MetadataStore } from './metadata-store.js'
import { operations, type ControllerCall, type ControllerReply } from './operations.js'

const MAX_COMMIT_ATTEMPTS = 3
const RECONCILE_RETRY_MS = 200

/** What a {@link Controller} works with. */
export interface ControllerOptions {
  readonly nodeId: number
  readonly store: MetadataStore
  readonly clock: Clock
  readonly random: Random
  readonly logger: Logger
  /** How long after a change leadership goes back to preferred replicas. Infinity for never. */
  readonly rebalanceDelayMs: number
  readonly allowsUncleanElection: (topic: TopicInfo, snapshot: MetadataSnapshot) => boolean
}

type Plan = (state: ControllerState, ...args: readonly unknown[]) => Decision<unknown>

/**
 * The only writer of metadata. Every broker has one, which acts while the store names that broker.
 * It keeps no state of its own: it decides on the store's snapshot, one commit at a time, and the
 * brokers learn of the result from the store.
 */
export class Controller {
  readonly #options: ControllerOptions
  readonly #turns = new TaskLimiter(1)
  readonly #retryAlarm: Alarm
  readonly #rebalanceAlarm: Alarm
  #seenEpoch: number | undefined
  #seenMembers: readonly BrokerInfo[] | undefined
  #isClosed = false

  constructor(options: ControllerOptions) {
    this.#options = options
    this.#retryAlarm = new Alarm(options.clock, () => this.#reconcileSoon())
    this.#rebalanceAlarm = new Alarm(options.clock, () => {
      this.#decide(planRebalance).catch(() => this.#scheduleRebalance())
    })
  }

  /** Whether this broker is the controller, as far as it knows. */
  get isActive(): boolean {
    return this.#epoch !== undefined
  }

  /** Acts on a new election, or on brokers that have come or gone. */
  onStoreChange(): void {
    const { store, logger } = this.#options
    const epoch = this.#epoch
    if (epoch === this.#seenEpoch && store.members === this.#seenMembers) return
    if (epoch !== this.#seenEpoch && store.snapshot.brokerRecords.size > 1) {
      logger.info(
        { epoch },
        epoch === undefined ? 'No longer the controller' : 'Elected controller',
      )
    }
    this.#seenEpoch = epoch
    this.#seenMembers = store.members
    this.#reconcileSoon()
  }

  /** Resolves once the metadata reflects the registered brokers. */
  async reconcile(): Promise<void> {
    await this.#decide((state) => planMembership(state, this.#options.store.members))
    this.#scheduleRebalance()
  }

  /** Runs an operation. After NOT_CONTROLLER it has surely not been applied. */
  async run({ name, args }: ControllerCall): Promise<ControllerReply> {
    const reply = await this.#decide((state) => (operations[name] as Plan)(state, ...args))
    // The new settings may allow an unclean election.
    if (name === 'replaceConfigs') this.#reconcileSoon()
    return reply
  }

  close(): void {
    this.#isClosed = true
    this.#retryAlarm.cancel()
    this.#rebalanceAlarm.cancel()
  }

  get #epoch(): number | undefined {
    const { controller } = this.#options.store
    return controller?.id === this.#options.nodeId && !this.#isClosed ? controller.epoch : undefined
  }

  #reconcileSoon(): void {
    const { clock, logger } = this.#options
    if (!this.isActive) return
    this.reconcile().catch((err: unknown) => {
      if (!this.isActive) return
      logger.debug({ err }, 'The controller could not store a change of membership, and will retry')
      this.#retryAlarm.ringBy(clock.monotonic() + RECONCILE_RETRY_MS)
    })
  }

  #scheduleRebalance(): void {
    const { clock, store, rebalanceDelayMs } = this.#options
    if (!this.isActive || store.members.length < 2) return
    this.#rebalanceAlarm.ringBy(clock.monotonic() + rebalanceDelayMs)
  }

  #decide(plan: Plan): Promise<ControllerReply> {
    const { store, nodeId, random, allowsUncleanElection } = this.#options
    return this.#turns.run(async () => {
      for (let attempt = 0; attempt < MAX_COMMIT_ATTEMPTS; attempt++) {
        const controllerEpoch = this.#epoch
        // Without a lease the snapshot may be stale, and so would a refusal be.
        if (controllerEpoch === undefined || !store.hasLease()) {
          throw new KafkaError(ErrorCode.NOT_CONTROLLER, `Node ${nodeId} is not the controller.`)
        }
        const { snapshot } = store
        const { version } = snapshot
        const { changes, result } = plan({
          ...snapshot,
          random,
          allowsUncleanElection: (topic) => allowsUncleanElection(topic, snapshot),
        })
        if (changes.length === 0) return { result, version }
        const outcome = await store.commit(changes, { controllerEpoch, version })
        if (outcome === 'unknown') break
        if (outcome !== 'applied') continue
        this.#scheduleRebalance()
        return { result, version: version + 1 }
      }
      const message = 'The metadata store did not confirm the change, which may yet take effect.'
      throw new KafkaError(ErrorCode.REQUEST_TIMED_OUT, message)
    })
  }
}
