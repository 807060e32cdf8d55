import type {
  BrokerInfo,
  MetadataImage,
  MetadataSnapshot,
} from '../../controller/metadata-image.js'
import type { MetadataStore } from '../../controller/metadata-store.js'
import type { Clock } from '../../runtime/clock.js'

/** Whether the controller has acted on this registration, and not yet on its end. */
function isAdmitted({ brokerRecords }: MetadataSnapshot, { id, epoch }: BrokerInfo): boolean {
  const record = brokerRecords.get(id)
  return record?.epoch === epoch && record.status !== 'down'
}

function imageOf({ snapshot, members, clusterId, controller }: MetadataStore): MetadataImage {
  const brokers = members.filter((member) => isAdmitted(snapshot, member))
  return { ...snapshot, clusterId, controllerId: controller?.id ?? -1, brokers }
}

/** This broker's standing in its cluster, and its image of that. */
export class Membership {
  image: MetadataImage
  /**
   * This broker's, once the controller has admitted it. Until then, the roles that the metadata
   * gives its id are those of an earlier process or session.
   */
  brokerEpoch: number | undefined
  isClosed = false
  readonly #store: MetadataStore
  readonly #clock: Clock
  readonly #waiters = new Set<() => void>()
  #servingSince: number | undefined

  constructor(store: MetadataStore, clock: Clock) {
    this.#store = store
    this.#clock = clock
    this.image = imageOf(store)
  }

  /** Since when this broker has been sure that it is a member, if it is now. Only then does it serve. */
  get servingSince(): number | undefined {
    return this.#store.hasLease() ? this.#servingSince : undefined
  }

  /** Looks at the store again. `apply` brings the broker in line before any waiter goes on. */
  refresh(apply: () => void): void {
    const { self, snapshot } = this.#store
    this.image = imageOf(this.#store)
    this.brokerEpoch = self !== undefined && isAdmitted(snapshot, self) ? self.epoch : undefined
    const mayServe = this.brokerEpoch !== undefined && this.#store.hasLease()
    // Set first, because leaders judge their followers' lag by it while they take in the image.
    this.#servingSince = mayServe ? (this.#servingSince ?? this.#clock.monotonic()) : undefined
    try {
      apply()
    } catch (error) {
      // The partitions are not what the image says, so nothing may be served.
      this.#servingSince = undefined
      throw error
    }
    for (const check of this.#waiters) check()
  }

  /** Resolves to whether `condition` came true, before `deadline` and before `close`. */
  until(condition: () => boolean, deadline: number): Promise<boolean> {
    if (condition() || this.isClosed) return Promise.resolve(condition())
    return new Promise((resolve) => {
      const finish = (): void => {
        timer.cancel()
        this.#waiters.delete(check)
        resolve(condition())
      }
      const check = (): void => void ((condition() || this.isClosed) && finish())
      const timer = this.#clock.after(Math.max(0, deadline - this.#clock.monotonic()), finish)
      this.#waiters.add(check)
    })
  }

  /** Ends every wait. */
  close(): void {
    this.isClosed = true
    for (const check of this.#waiters) check()
  }
}
