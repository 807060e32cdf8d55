import type { Clock } from '../runtime/clock.js'
import type { Logger } from '../runtime/logger.js'
import type { TaskLimiter } from '../runtime/task-limiter.js'
import type { Checkpointer } from './checkpointer.js'
import type { FileSystem } from './file-system.js'
import type { OpenFiles } from './open-files.js'
import type { ReadAhead } from './read-ahead.js'
import type { TailCache } from './tail-cache.js'

/** What the logs of one data directory share. */
export interface LogContext {
  readonly fileSystem: FileSystem
  readonly clock: Clock
  readonly logger: Logger
  readonly openFiles: OpenFiles
  /** Caps the writes, and so the syncs, that run at once. */
  readonly writers: TaskLimiter
  /** Caps the logs that apply retention at once. */
  readonly retainers: TaskLimiter
  /** Lets one log be compacted at a time, so that there is one map of keys. */
  readonly cleaners: TaskLimiter
  readonly checkpointer: Checkpointer
  readonly tailCache: TailCache
  readonly readAhead: ReadAhead
  /** If false, bytes count as durable once the operating system has them. */
  readonly syncWrites: boolean
  readonly producerExpirationMs: number
  /** The longest that retention may wait once it is due. */
  readonly retentionCheckIntervalMs: number
  /** The most memory that compaction may use to remember keys. */
  readonly cleanerBufferBytes: number
}
