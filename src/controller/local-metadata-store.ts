import type { KafkaError } from '../protocol/errors.js'
import { BatchBuilder, sizeAlone } from '../records/batch-builder.js'
import { wholeBatches, type RecordBatch } from '../records/batch.js'
import { RecordCursor } from '../records/record-cursor.js'
import { KIB, MIB } from '../runtime/byte-size.js'
import type { Clock } from '../runtime/clock.js'
import { randomId } from '../runtime/random-id.js'
import type { Random } from '../runtime/random.js'
import { DamageError } from '../storage/errors.js'
import { KEEP_EVERYTHING } from '../storage/log-policy.js'
import type { Log } from '../storage/log.js'
import {
  applyChanges,
  changesOf,
  EMPTY_SNAPSHOT,
  type BrokerInfo,
  type MetadataChange,
  type MetadataSnapshot,
} from './metadata-image.js'
import type {
  Candidate,
  CommitOutcome,
  ControllerInfo,
  Fence,
  MetadataStore,
  StoreListener,
} from './metadata-store.js'

/** Marks a commit that holds all of the metadata, so that those before it are not needed. */
const WHOLE = Buffer.from('whole')
/** The log is cut down when this much, and as much as a whole commit takes, follows one. */
const MIN_BYTES_BETWEEN_WHOLES = 256 * KIB

function encodeCommit(
  key: Buffer | null,
  changes: readonly MetadataChange[],
  timestamp: number,
): RecordBatch {
  const value = Buffer.from(JSON.stringify(changes))
  const record = { timestamp, key, value, headers: null }
  const builder = new BatchBuilder(Buffer.allocUnsafe(sizeAlone(record)))
  builder.tryAppend(record, builder.buffer.length)
  const batch = builder.finish()
  batch.updateChecksum()
  return batch
}

/**
 * The metadata store of a cluster of one. A commit is one record in an ordinary log, so it is as
 * atomic and as durable as users' records. Epochs never change, because the data directory's lock
 * has already fenced any other process. So a restart writes nothing, and works on a full disk.
 */
export class LocalMetadataStore implements MetadataStore {
  readonly clusterId: string
  readonly secret: string
  snapshot = EMPTY_SNAPSHOT
  members: readonly BrokerInfo[] = []
  self: BrokerInfo | undefined
  controller: ControllerInfo | undefined
  readonly #log: Log
  readonly #clock: Clock
  #listener: StoreListener | undefined
  /** The size of the last whole commit, and that of the commits after it. */
  #sizes = { whole: 0, since: 0 }

  private constructor(clusterId: string, log: Log, clock: Clock, random: Random) {
    this.clusterId = clusterId
    this.secret = randomId(random)
    this.#log = log
    this.#clock = clock
    log.policy = { ...KEEP_EVERYTHING, segmentBytes: MIN_BYTES_BETWEEN_WHOLES }
  }

  /** Reads what `log` holds. */
  static async open(
    clusterId: string,
    log: Log,
    clock: Clock,
    random: Random,
  ): Promise<LocalMetadataStore> {
    const store = new LocalMetadataStore(clusterId, log, clock, random)
    store.snapshot = await store.#read()
    return store
  }

  hasLease(): boolean {
    return this.self !== undefined
  }

  join(candidate: Candidate, listener: StoreListener): Promise<void> {
    this.self = { ...candidate, epoch: 0 }
    this.members = [this.self]
    this.controller = { id: candidate.id, epoch: 0 }
    this.#listener = listener
    listener.onChange()
    return Promise.resolve()
  }

  async commit(changes: readonly MetadataChange[], { version }: Fence): Promise<CommitOutcome> {
    if (version !== this.snapshot.version) return 'conflict'
    const next = applyChanges(this.snapshot, changes, version + 1)
    const error = this.#log.failure ?? (await this.#store(changes, next))
    if (error !== undefined) {
      if (this.#log.failure === undefined) throw error
      this.#listener?.onFailure(error)
      return 'unknown'
    }
    this.snapshot = next
    this.#listener?.onChange()
    return 'applied'
  }

  close(): Promise<void> {
    this.#listener = undefined
    return Promise.resolve()
  }

  async #read(): Promise<MetadataSnapshot> {
    const limits = { endOffset: this.#log.durableOffset, maxBytes: MIB, atLeastOneBatch: true }
    let commits: MetadataChange[][] = []
    for (let offset = this.#log.startOffset; offset < limits.endOffset;) {
      const read = await this.#log.read(offset, limits).catch((error: unknown) => {
        // The log words its errors for clients. This one is for the operator.
        const { cause } = error as KafkaError
        throw cause instanceof DamageError ? cause : error
      })
      for (const batch of wholeBatches(read.bytes)) {
        const cursor = new RecordCursor(batch)
        cursor.next()
        const isWhole = cursor.key() !== null
        if (isWhole) commits = []
        commits.push(JSON.parse(String(cursor.value())) as MetadataChange[])
        this.#count(batch, isWhole)
      }
      offset = read.nextOffset
    }
    return applyChanges(EMPTY_SNAPSHOT, commits.flat(), limits.endOffset)
  }

  async #store(
    changes: readonly MetadataChange[],
    next: MetadataSnapshot,
  ): Promise<KafkaError | undefined> {
    const { whole, since } = this.#sizes
    const now = this.#clock.now()
    if (since < Math.max(whole, MIN_BYTES_BETWEEN_WHOLES)) {
      return this.#write(encodeCommit(null, changes, now), false)
    }
    const error = await this.#write(encodeCommit(WHOLE, changesOf(next), now), true)
    // If this fails, the older commits only take room until the next time.
    if (error === undefined) await this.#log.deleteBefore(next.version - 1).catch(() => {})
    return error
  }

  #count({ size }: RecordBatch, isWhole: boolean): void {
    if (isWhole) this.#sizes = { whole: size, since: 0 }
    else this.#sizes.since += size
  }

  #write(batch: RecordBatch, isWhole: boolean): Promise<KafkaError | undefined> {
    return new Promise((resolve) => {
      const onDurable = (): void => {
        this.#count(batch, isWhole)
        resolve(undefined)
      }
      this.#log.listener = { highWatermark: 0, onDurable, onDiscarded: resolve }
      this.#log.append(batch)
    })
  }
}
