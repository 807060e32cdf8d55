import type { BrokerInfo, MetadataChange, MetadataSnapshot } from './metadata-image.js'

/** What a broker says of itself when it registers. */
export type Candidate = Omit<BrokerInfo, 'epoch'>

/** The winner of an election. Each election has a higher epoch than the one before. */
export interface ControllerInfo {
  readonly id: number
  readonly epoch: number
}

/** The conditions under which a commit is applied. */
export interface Fence {
  /** No later controller may have been elected. */
  readonly controllerEpoch: number
  /** The store must still be at this version. */
  readonly version: number
}

/** What became of a commit. After `unknown`, only a later snapshot can tell. */
export type CommitOutcome = 'applied' | 'conflict' | 'fenced' | 'unknown'

/** Learns what happens in a store. */
export interface StoreListener {
  /** One of the store's fields has changed, or `hasLease` has. */
  onChange(): void
  /** The store has stopped for good, and the broker must too. */
  onFailure(cause: Error): void
}

/**
 * Where a cluster's metadata lives, as one broker sees it. A single node and a cluster differ only
 * below this. An open store follows the metadata by itself.
 */
export interface MetadataStore {
  readonly clusterId: string
  /** Known to those who can read the store. It proves to a broker that its peer is one too. */
  readonly secret: string
  /** The newest that this broker has seen. Its version never falls. */
  readonly snapshot: MetadataSnapshot
  /** The registered brokers, by rising id. A change replaces the array. */
  readonly members: readonly BrokerInfo[]
  /** This broker's registration, while it has one. */
  readonly self: BrokerInfo | undefined
  /**
   * Who won the last election, while that broker's session lasts. It names this broker only once
   * `snapshot` and `members` are at least as new as that election.
   */
  readonly controller: ControllerInfo | undefined
  /** Whether the registration surely still stands. It goes by the clock, and so holds after a pause. */
  hasLease(): boolean
  /**
   * Registers this broker and stands for election. After a lost session it does both again, under a
   * new broker epoch. Rejects if another broker has the id.
   */
  join(candidate: Candidate, listener: StoreListener): Promise<void>
  /**
   * Applies all of `changes` durably, or none. It rejects only if it has surely applied none. After
   * `applied` and `conflict`, `snapshot` is past `fence.version`. After `fenced`, `controller` no
   * longer has the fence's epoch. Calls must not overlap.
   */
  commit(changes: readonly MetadataChange[], fence: Fence): Promise<CommitOutcome>
  /** Gives up the registration and any controllership at once. The listener hears no more. */
  close(): Promise<void>
}
