import type { DeliveryError, Producer, ProducerRecord } from '../../index.js'
import type { Input } from './input.js'
import { LineError, type LineCursor } from './lines.js'
import type { LineParser } from './text-records.js'

/** A broker with default settings takes a line of up to this size, with room for the batch around it. */
const USUAL_MAX_LINE_BYTES = 1_000_000

/**
 * Sends lines as records, and names the first line that is refused.
 *
 * Following every record to its outcome would halve the speed, and is not needed. A broker refuses
 * a record for its size, its timestamp, its partition or its lack of a key, so the first that it
 * refuses goes further in one of those than all before it. Only such records are followed.
 */
export class LineSender {
  /** The refused line with the lowest number so far. */
  refusal: LineError | undefined
  /** Records that failed, and may have been stored all the same. */
  doubtful = 0
  /** The number of the last line that was handed to the producer. */
  lastLineSent = 0
  readonly #producer: Producer
  readonly #parse: LineParser
  /** Its reason is the first failure of any kind. */
  readonly #stop = new AbortController()
  #hasFailed = false
  #highestPartition = -1
  #longestLineBytes = 0
  #earliestTimestamp = Infinity
  #latestTimestamp = -Infinity
  #hasSentKeyless = false

  constructor(producer: Producer, parse: LineParser) {
    this.#producer = producer
    this.#parse = parse
    producer.on('error', ({ records }) =>
      records.forEach(({ error }) => this.#onUndelivered(error)),
    )
  }

  /**
   * Sends the input up to the first failure, and settles when every record has its outcome. Lines
   * that were read before an interruption are still delivered.
   */
  async send(lines: LineCursor, input: Input, interruption: AbortSignal): Promise<void> {
    const stop = AbortSignal.any([interruption, this.#stop.signal])
    try {
      const reading = lines.read(input.chunks(stop))
      while (!this.#hasFailed && !(await reading.next()).done) {
        for (let wait = this.#sendSome(lines); wait; wait = this.#sendSome(lines)) await wait
      }
    } catch (error) {
      this.#fail((stop.aborted ? stop.reason : error) as Error)
    }
    await this.#producer.close().catch((error: Error) => this.#fail(error))
    if (this.#hasFailed) throw this.refusal ?? (this.#stop.signal.reason as Error)
  }

  /** Sends lines until there are no more, or returns what must be awaited first. */
  #sendSome(lines: LineCursor): Promise<void> | undefined {
    const producer = this.#producer
    try {
      while (!this.#hasFailed && lines.next()) {
        const record = this.#parse(lines)
        const lineBytes = lines.end - lines.start
        const goesFurther = this.#goesFurther(record, lineBytes)
        if (this.#isRisky(record, lineBytes)) return this.#sendAlone(record, lines.number)
        if (goesFurther) {
          void this.#follow(record, lines.number)
          return producer.ready()
        }
        this.lastLineSent = lines.number
        if (!producer.enqueue(record)) return producer.ready()
      }
    } catch (cause) {
      this.#fail(new LineError(lines.number, cause))
    }
    return undefined
  }

  /** Whether the record is likely enough to be refused that the lines after it should wait. */
  #isRisky({ key = null, partition = 0 }: ProducerRecord, lineBytes: number): boolean {
    const isNewKind = partition > this.#highestPartition || (key === null && !this.#hasSentKeyless)
    if (isNewKind) {
      this.#highestPartition = Math.max(partition, this.#highestPartition)
      this.#hasSentKeyless ||= key === null
    }
    return isNewKind || lineBytes > USUAL_MAX_LINE_BYTES
  }

  #goesFurther({ timestamp }: ProducerRecord, lineBytes: number): boolean {
    let isFurther = lineBytes > this.#longestLineBytes
    if (isFurther) this.#longestLineBytes = lineBytes
    if (
      timestamp !== undefined &&
      (timestamp < this.#earliestTimestamp || timestamp > this.#latestTimestamp)
    ) {
      this.#earliestTimestamp = Math.min(timestamp, this.#earliestTimestamp)
      this.#latestTimestamp = Math.max(timestamp, this.#latestTimestamp)
      isFurther = true
    }
    return isFurther
  }

  async #sendAlone(record: ProducerRecord, line: number): Promise<void> {
    await this.#producer.flush()
    // A flush spares the record its linger.
    if (!this.#hasFailed) await Promise.all([this.#follow(record, line), this.#producer.flush()])
  }

  #follow(record: ProducerRecord, line: number): Promise<void> {
    this.lastLineSent = line
    return new Promise((resolve) =>
      this.#producer.send(record, (error) => {
        // An outage is no line's fault, and may have cost earlier lines too.
        if (error?.retriable === false) this.#fail(new LineError(line, error))
        if (error !== null) this.#onUndelivered(error)
        resolve()
      }),
    )
  }

  #onUndelivered(error: DeliveryError): void {
    if (error.outcome === 'unknown') this.doubtful++
    this.#fail(error)
  }

  #fail(failure: Error): void {
    if (failure instanceof LineError && failure.line < (this.refusal?.line ?? Infinity)) {
      this.refusal = failure
    }
    this.#hasFailed = true
    this.#stop.abort(failure)
  }
}
