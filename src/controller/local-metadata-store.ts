import type { KafkaError } from '../protocol/errors.js'
import { BatchBuilder, sizeAlone } from '../records/batch-builder.js'
import { wholeBatches, type RecordBatch } from '../records/batch.js'
import { RecordCursor } from '../records/record-cursor.js'
import { KIB, MIB } from '../runtime/byte-size.js'
import type { Clock } from '../runtime/clock.js'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { DamageError } from '../storage/errors.js'
import { KEEP_EVERYTHING } from '../storage/log-policy.js'
import type { Log } from '../storage/log.js'
import type { Reserve } from '../storage/reserve.js'
import {
  applyChanges,
  changesOf,
  EMPTY_SNAPSHOT,
  type BrokerInfo,
  type MetadataChange,
  type MetadataSnapshot,
} from './metadata-image.js'
import type { CommitOutcome, Fence, MetadataStore, SessionListener } from './metadata-store.js'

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

/** Whether a change could end a full disk. Any other must leave the reserve to those that can. */
function mayFreeRoom(change: MetadataChange, version: number): boolean {
  if (change.type === 'topic') return change.topic.createdInVersion <= version
  return change.type !== 'producerIds'
}

/**
 * The metadata store of a cluster of one. A commit is one record in an ordinary log, so it is as
 * atomic and as durable as users' records. Epochs need not outlive the process, because the data
 * directory's lock has already fenced any other.
 */
export class LocalMetadataStore implements MetadataStore {
  readonly clusterId: string
  readonly #log: Log
  readonly #clock: Clock
  readonly #reserve: Reserve | undefined
  readonly #commits = new TaskLimiter(1)
  #session: { readonly broker: BrokerInfo; readonly listener: SessionListener } | undefined
  #brokerEpoch = 0
  #controllerEpoch = 0
  /** The size of the last whole commit, and that of the commits after it. */
  #sizes = { whole: 0, since: 0 }

  constructor(clusterId: string, log: Log, clock: Clock, reserve?: Reserve) {
    this.#reserve = reserve
    this.clusterId = clusterId
    this.#log = log
    this.#clock = clock
    log.policy = { ...KEEP_EVERYTHING, segmentBytes: MIN_BYTES_BETWEEN_WHOLES }
  }

  register(broker: BrokerInfo, listener: SessionListener): Promise<number> {
    this.#session = { broker, listener }
    listener.onBrokersChanged()
    return Promise.resolve(++this.#brokerEpoch)
  }

  brokers(): readonly BrokerInfo[] {
    return this.#session === undefined ? [] : [this.#session.broker]
  }

  elect(): Promise<number> {
    return Promise.resolve(++this.#controllerEpoch)
  }

  async snapshot(): Promise<MetadataSnapshot> {
    if (this.#log.failure !== undefined) throw this.#log.failure
    const limits = { endOffset: this.#log.durableOffset, maxBytes: MIB, atLeastOneBatch: true }
    let commits: MetadataChange[][] = []
    this.#sizes = { whole: 0, since: 0 }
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

  commit(changes: readonly MetadataChange[], fence: Fence): Promise<CommitOutcome> {
    return this.#commits.run(async () => {
      if (fence.controllerEpoch !== this.#controllerEpoch) return 'fenced'
      if (fence.version !== this.#log.durableOffset) return 'conflict'
      const error = this.#log.failure ?? (await this.#store(changes))
      if (error === undefined) return 'applied'
      if (this.#log.failure === undefined) throw error
      this.#session?.listener.onSessionLost(error)
      return 'unknown'
    })
  }

  async #store(changes: readonly MetadataChange[]): Promise<KafkaError | undefined> {
    const { whole, since } = this.#sizes
    const now = this.#clock.now()
    if (since >= Math.max(whole, MIN_BYTES_BETWEEN_WHOLES)) {
      const before = await this.snapshot()
      const all = changesOf(applyChanges(before, changes, before.version + 1))
      if ((await this.#write(encodeCommit(WHOLE, all, now), true)) === undefined) {
        // If this fails, the older commits only take room until the next time.
        await this.#log.deleteBefore(before.version).catch(() => {})
        return undefined
      }
    }
    const mayUseReserve = changes.some((change) => mayFreeRoom(change, this.#log.durableOffset))
    let error: KafkaError | undefined
    do error = this.#log.failure ?? (await this.#write(encodeCommit(null, changes, now), false))
    while (
      error !== undefined &&
      this.#log.failure === undefined &&
      mayUseReserve &&
      (await this.#reserve?.release())
    )
    void this.#reserve?.fill()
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
