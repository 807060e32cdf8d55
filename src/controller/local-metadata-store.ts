import type { KafkaError } from '../protocol/errors.js'
import { BatchBuilder, sizeAlone } from '../records/batch-builder.js'
import { wholeBatches, type RecordBatch } from '../records/batch.js'
import { RecordCursor } from '../records/record-cursor.js'
import { MIB } from '../runtime/byte-size.js'
import type { Clock } from '../runtime/clock.js'
import { randomId } from '../runtime/random-id.js'
import type { Random } from '../runtime/random.js'
import type { DataDirectory } from '../storage/data-directory.js'
import { DamageError } from '../storage/errors.js'
import { KEEP_EVERYTHING } from '../storage/log-policy.js'
import type { Log } from '../storage/log.js'
import type { Reserve } from '../storage/reserve.js'
import {
  EMPTY_LOG,
  MIN_BYTES_BETWEEN_WHOLES,
  planCommit,
  replayCommits,
  sizesAfter,
  type StoredCommit,
} from './commit-log.js'
import {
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

/** The key of a whole commit. The others have none. */
const WHOLE = Buffer.from('whole')

function toBatch({ isWhole, payload }: StoredCommit, timestamp: number): RecordBatch {
  const record = { timestamp, key: isWhole ? WHOLE : null, value: payload, headers: null }
  const builder = new BatchBuilder(Buffer.allocUnsafe(sizeAlone(record)))
  builder.tryAppend(record, builder.buffer.length)
  const batch = builder.finish()
  batch.updateChecksum()
  return batch
}

/** Whether a change could end a full disk. Any other must leave the reserve to those that can. */
function mayFreeRoom(change: MetadataChange, { topics }: MetadataSnapshot): boolean {
  if (change.type === 'topic') return topics.has(change.topic.name)
  return change.type !== 'producerIds'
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
  readonly #reserve: Reserve | undefined
  readonly #clock: Clock
  #listener: StoreListener | undefined
  #sizes = EMPTY_LOG

  private constructor(directory: DataDirectory, clock: Clock, random: Random) {
    this.clusterId = directory.identity.clusterId
    this.secret = randomId(random)
    this.#log = directory.metadataLog()
    this.#reserve = directory.reserve
    this.#clock = clock
    this.#log.policy = { ...KEEP_EVERYTHING, segmentBytes: MIN_BYTES_BETWEEN_WHOLES }
  }

  /** Reads what the directory's metadata log holds. */
  static async open(
    directory: DataDirectory,
    clock: Clock,
    random: Random,
  ): Promise<LocalMetadataStore> {
    const store = new LocalMetadataStore(directory, clock, random)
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
    const planned = planCommit(this.snapshot, changes, this.#sizes)
    let error = await this.#write(planned)
    const reserve = changes.some((change) => mayFreeRoom(change, this.snapshot))
      ? this.#reserve
      : undefined
    // A full disk has room for the changes alone, at best.
    while (error !== undefined && this.#log.failure === undefined && (await reserve?.release())) {
      error = await this.#write(planCommit(this.snapshot, changes, EMPTY_LOG))
    }
    void this.#reserve?.fill()
    if (error !== undefined) {
      if (this.#log.failure === undefined) throw error
      this.#listener?.onFailure(error)
      return 'unknown'
    }
    this.snapshot = planned.after
    this.#listener?.onChange()
    return 'applied'
  }

  close(): Promise<void> {
    this.#listener = undefined
    return Promise.resolve()
  }

  async #read(): Promise<MetadataSnapshot> {
    const limits = { endOffset: this.#log.durableOffset, maxBytes: MIB, atLeastOneBatch: true }
    const commits: StoredCommit[] = []
    for (let offset = this.#log.startOffset; offset < limits.endOffset;) {
      const read = await this.#log.read(offset, limits).catch((error: unknown) => {
        // The log words its errors for clients. This one is for the operator.
        const { cause } = error as KafkaError
        throw cause instanceof DamageError ? cause : error
      })
      for (const batch of wholeBatches(read.bytes)) {
        const cursor = new RecordCursor(batch)
        cursor.next()
        const isWhole = cursor.hasKey
        commits.push({ isWhole, payload: cursor.value()! })
        this.#sizes = sizesAfter(this.#sizes, isWhole, batch.size)
      }
      offset = read.nextOffset
    }
    return replayCommits(EMPTY_SNAPSHOT, commits, limits.endOffset)
  }

  async #write(commit: StoredCommit): Promise<KafkaError | undefined> {
    const log = this.#log
    const batch = toBatch(commit, this.#clock.now())
    const error =
      log.failure ??
      (await new Promise<KafkaError | undefined>((resolve) => {
        log.listener = {
          highWatermark: 0,
          onDurable: () => resolve(undefined),
          onDiscarded: resolve,
        }
        log.append(batch)
      }))
    if (error !== undefined) return error
    this.#sizes = sizesAfter(this.#sizes, commit.isWhole, batch.size)
    // If this fails, the older commits only take room until the next time.
    if (commit.isWhole) await log.deleteBefore(batch.baseOffset).catch(() => {})
    return undefined
  }
}
