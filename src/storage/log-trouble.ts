import { basename } from 'node:path'
import type { KafkaError } from '../protocol/errors.js'
import { corruptBatch } from '../records/errors.js'
import type { Logger } from '../runtime/logger.js'
import { DamageError, storageError } from './errors.js'

/** Tells the operator what has gone wrong with one log, and words it for clients. */
export class LogTrouble {
  readonly #logger: Logger
  readonly #path: string
  #reportedDamage: string | undefined

  constructor(logger: Logger, path: string) {
    this.#logger = logger
    this.#path = path
  }

  /** The error that clients get from now on. */
  wentOffline(cause: unknown): KafkaError {
    this.#logger.error({ path: this.#path, err: cause }, 'A log went offline')
    const what = `The log ${basename(this.#path)} is offline. Check the broker's disk, then restart it.`
    return storageError(what, cause)
  }

  /** The error for the reader. */
  readFailed(error: unknown): KafkaError {
    if (!(error instanceof DamageError)) {
      this.warn(error, 'Could not read a log')
      return storageError(`Could not read the log ${basename(this.#path)}.`, error)
    }
    // Clients retry, and once is enough for the operator.
    if (error.message !== this.#reportedDamage) {
      this.#reportedDamage = error.message
      this.#logger.error({ path: this.#path, err: error }, 'A log is damaged')
    }
    return corruptBatch(error.message, error)
  }

  warn(err: unknown, message: string): void {
    this.#logger.warn({ path: this.#path, err }, message)
  }
}
