import type { ControllerChannel } from '../../controller/operations.js'
import type { Clock } from '../../runtime/clock.js'
import type { PartitionContext } from '../partition.js'
import type { Following } from './following.js'
import { IsrSender } from './isr-sender.js'
import type { Leadership } from './leadership.js'
import { ReplicaFetcher, type FetcherContext } from './replica-fetcher.js'

/** What {@link Replication} works with. */
export interface ReplicationOptions extends FetcherContext {
  readonly controller: ControllerChannel
  servingSince(): number | undefined
}

/** Does the I/O that a broker's partitions need as leaders and as followers. */
export class Replication implements PartitionContext {
  readonly nodeId: number
  readonly clock: Clock
  readonly maxLagMs: number
  readonly #options: ReplicationOptions
  readonly #isrSender: IsrSender
  /** By leader. One that has no partitions holds no connection and no timer. */
  readonly #fetchers = new Map<number, ReplicaFetcher>()

  constructor(options: ReplicationOptions) {
    this.nodeId = options.nodeId
    this.clock = options.clock
    this.maxLagMs = options.settings['replica.lag.time.max.ms']
    this.#options = options
    this.#isrSender = new IsrSender(options.controller, options.clock, options.logger)
  }

  servingSince(): number | undefined {
    return this.#options.servingSince()
  }

  propose(leadership: Leadership): void {
    this.#isrSender.add(leadership)
  }

  follow(following: Following): void {
    const { leader } = following
    const fetcher = this.#fetchers.get(leader) ?? new ReplicaFetcher(leader, this.#options)
    this.#fetchers.set(leader, fetcher)
    fetcher.add(following)
  }

  unfollow(following: Following): void {
    this.#fetchers.get(following.leader)!.remove(following)
  }

  /** Call it once every partition has given up its role. */
  close(): void {
    this.#isrSender.close()
  }
}
