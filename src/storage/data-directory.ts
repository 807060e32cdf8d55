import { dirname, join } from 'node:path'
import { OdradekError } from '../runtime/errors.js'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { Checkpointer } from './checkpointer.js'
import { establishIdentity, type DirectoryIdentity, type Identify } from './directory-identity.js'
import { hasCode, type DirectoryLock, type DiskSpace, type FileSystem } from './file-system.js'
import type { LogContext } from './log-context.js'
import { Log } from './log.js'
import { OpenFiles } from './open-files.js'
import { Reserve } from './reserve.js'
import { ReadAhead } from './read-ahead.js'
import { TailCache } from './tail-cache.js'
import { Trash } from './trash.js'

/** Enough that the thread pool never runs dry. Waking its threads costs more than their work. */
const MAX_CONCURRENT_RECOVERIES = 32
const MAX_CONCURRENT_RETENTIONS = 2
const MAX_REMEMBERED_DELETIONS = 10_000
const MAX_OPEN_SEGMENTS = 2048
/** No partition has this name, because it does not end in a number. */
const METADATA_LOG = 'metadata'
const PARTITION_LOG = /^([\w.-]+)-(0|[1-9]\d*)$/
const RESERVE_FILE = 'reserve'
const KAFKA_IDENTITY_FILE = 'meta.properties'

/** How a {@link DataDirectory} is opened. */
export interface DataDirectoryOptions extends Pick<
  LogContext,
  | 'fileSystem'
  | 'clock'
  | 'logger'
  | 'syncWrites'
  | 'producerExpirationMs'
  | 'retentionCheckIntervalMs'
  | 'cleanerBufferBytes'
> {
  /** An absolute path. It is made if it is missing. */
  readonly path: string
  /** Called under the lock, before any log is opened. */
  readonly identify: Identify
  readonly checkpointIntervalMs: number
  /** How many logs may write, and so sync, at once. */
  readonly maxConcurrentWrites: number
}

/** A partition that has a directory. */
export interface StoredPartition {
  readonly topic: string
  readonly partition: number
  readonly topicId: string | undefined
}

/** Their names are synced when the directory gets its identity. */
async function makeDirectories(fileSystem: FileSystem, path: string): Promise<void> {
  // A broker that starts beside this one may be making the same parents.
  const make = (): Promise<void> =>
    fileSystem.makeDirectory(path).catch((error: unknown) => {
      if (!hasCode(error, 'EEXIST')) throw error
    })
  try {
    await make()
  } catch (error) {
    if (!hasCode(error, 'ENOENT') || dirname(path) === path) throw error
    await makeDirectories(fileSystem, dirname(path))
    await make()
  }
}

/** The directory that holds all of a broker's logs, and that it alone owns until `close`. */
export class DataDirectory {
  readonly path: string
  /** Undefined where there is no volume that could fill up. */
  readonly reserve: Reserve | undefined
  readonly #lock: DirectoryLock
  readonly #context: LogContext
  readonly #logs = new Map<string, Log>()
  readonly #stored = new Map<string, StoredPartition>()
  /** The highest producer id of each deleted log. Its producers go on counting in its successor. */
  readonly #formerProducers = new Map<string, bigint>()
  readonly #trash: Trash
  #isClosed = false
  #identity!: DirectoryIdentity

  private constructor(options: DataDirectoryOptions, lock: DirectoryLock, maxOpenSegments: number) {
    this.path = options.path
    this.reserve =
      options.fileSystem.space && new Reserve(options.fileSystem, join(options.path, RESERVE_FILE))
    this.#lock = lock
    this.#context = {
      ...options,
      openFiles: new OpenFiles(options.fileSystem, maxOpenSegments),
      writers: new TaskLimiter(options.maxConcurrentWrites),
      retainers: new TaskLimiter(MAX_CONCURRENT_RETENTIONS),
      cleaners: new TaskLimiter(1),
      checkpointer: new Checkpointer(options.clock, options.checkpointIntervalMs),
      tailCache: new TailCache(),
      readAhead: new ReadAhead(options.clock),
    }
    this.#trash = new Trash(this.#context, options.path)
  }

  /** Locks the directory and recovers its logs. */
  static async open(options: DataDirectoryOptions): Promise<DataDirectory> {
    const { fileSystem, path } = options
    // Idle segments are closed only above this cap, so it must leave room for sockets.
    const maxDescriptors = (await fileSystem.maxDescriptors?.()) ?? Infinity
    const maxOpenSegments = Math.min(MAX_OPEN_SEGMENTS, Math.floor(maxDescriptors / 2))
    await makeDirectories(fileSystem, path)
    const lock = await fileSystem.tryLock(path)
    if (lock === undefined) {
      throw new OdradekError(
        'DATA_DIRECTORY_LOCKED',
        `The data directory ${path} is in use by another broker. Stop that one, or use another.`,
      )
    }
    const directory = new DataDirectory(options, lock, maxOpenSegments)
    try {
      await directory.#recover(options.identify)
    } catch (error) {
      await directory.close()
      throw error
    }
    return directory
  }

  get identity(): DirectoryIdentity {
    return this.#identity
  }

  /** The log in which a single node keeps the cluster's metadata. */
  metadataLog(): Log {
    return this.#log(METADATA_LOG)
  }

  /** A partition's log. Throws if the directory holds that of another topic with the same name. */
  partitionLog(topic: string, partition: number, topicId: string): Log {
    const name = `${topic}-${partition}`
    const log = this.#log(name)
    log.producers.inheritExpired(this.#formerProducers.get(name) ?? -1n)
    this.#formerProducers.delete(name)
    if (log.claimFor(topicId)) return log
    throw new OdradekError(
      'DATA_DIRECTORY_MISMATCH',
      `${join(this.path, name)} belongs to another topic of the same name. Move it away.`,
    )
  }

  /** The partitions that had a topic or records at the start, and have not been deleted since. */
  storedPartitions(): StoredPartition[] {
    return [...this.#stored.values()]
  }

  /**
   * Closes a partition's log and frees its name at once, and then removes its files. Never
   * rejects: after a failure, the next start finishes the job or lists the partition as stored.
   */
  deletePartition(topic: string, partition: number): Promise<void> {
    return this.#delete(`${topic}-${partition}`)
  }

  /** Deletes the metadata log, if there is one. Once this resolves, no start finds it again. */
  async deleteMetadataLog(): Promise<void> {
    await this.#delete(METADATA_LOG)
    // The name is still taken only after a failure, which the caller must learn of.
    await this.#trash.vacancyOf(METADATA_LOG)?.()
  }

  /** The size of the volume, and what is left of it. Undefined in memory. */
  async space(): Promise<DiskSpace | undefined> {
    return this.#context.fileSystem.space?.(this.path)
  }

  /** Writes what is queued, checkpoints every log, and gives up the directory. */
  async close(): Promise<void> {
    this.#isClosed = true
    const closing = Array.from(this.#logs.values(), (log) => log.close())
    await Promise.all([this.#context.checkpointer.stop(), ...closing])
    await Promise.all([this.#trash.settle(), this.reserve?.settle()])
    await this.#context.openFiles.close()
    await this.#lock.release()
  }

  async #recover(identify: Identify): Promise<void> {
    const { fileSystem } = this.#context
    const names = await fileSystem.list(this.path)
    const logNames = names.filter((name) => name === METADATA_LOG || PARTITION_LOG.test(name))
    const holdsData = logNames.length > 0 || names.includes(KAFKA_IDENTITY_FILE)
    this.#identity = await establishIdentity(fileSystem, this.path, identify, holdsData)
    this.#trash.resume(names)

    const recoveries = new TaskLimiter(MAX_CONCURRENT_RECOVERIES)
    const recover = async (name: string): Promise<void> => {
      const log = await Log.recover(this.#contextOf(name), join(this.path, name))
      this.#logs.set(name, log)
      const [, topic, partition] = PARTITION_LOG.exec(name) ?? []
      if (topic === undefined || log.isBlank) return
      this.#stored.set(name, { topic, partition: Number(partition), topicId: log.topicId })
    }
    // All must have ended before the lock can be given up.
    const outcomes = await Promise.allSettled(
      logNames.map((name) => recoveries.run(() => recover(name))),
    )
    for (const outcome of outcomes) {
      // A plain file, such as a rotated `broker.log-20260101`, only has a partition's kind of name.
      if (outcome.status === 'rejected' && !hasCode(outcome.reason, 'ENOTDIR')) throw outcome.reason
    }
  }

  async #delete(name: string): Promise<void> {
    const log = this.#logs.get(name)
    if (log === undefined || this.#isClosed) return
    this.#logs.delete(name)
    this.#stored.delete(name)
    this.#formerProducers.set(name, log.producers.highestId)
    if (this.#formerProducers.size > MAX_REMEMBERED_DELETIONS) {
      this.#formerProducers.delete(this.#formerProducers.keys().next().value!)
    }
    await this.#trash.discard(name, log.abandon())
  }

  #log(name: string): Log {
    const log =
      this.#logs.get(name) ??
      Log.create(this.#contextOf(name), join(this.path, name), this.#trash.vacancyOf(name))
    this.#logs.set(name, log)
    return log
  }

  /** Metadata is always synced: a producer id that is handed out twice loses records silently. */
  #contextOf(name: string): LogContext {
    return name === METADATA_LOG ? { ...this.#context, syncWrites: true } : this.#context
  }
}
