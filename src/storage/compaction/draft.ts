import type { RecordBatch } from '../../records/batch.js'
import { KIB, MIB } from '../../runtime/byte-size.js'
import { writeFully } from '../file-access.js'
import type { File } from '../file-system.js'
import type { LogContext } from '../log-context.js'
import { Segment } from '../segment.js'

const WRITE_BYTES = 512 * KIB
/** One sync of a whole segment would hold up the syncs that producers wait for. */
const SYNC_BYTES = 16 * MIB

/** Writes a compacted segment to a file that is not yet part of the log. */
export class Draft {
  readonly #context: LogContext
  readonly #file: File
  readonly #buffer = Buffer.allocUnsafe(WRITE_BYTES)
  /** Gathers the index and the times. Its name is not known until the last source is. */
  readonly #content: Segment
  #bufferedBytes = 0
  #writtenBytes = 0
  #syncedBytes = 0

  constructor(context: LogContext, directory: string, file: File, baseOffset: number) {
    this.#context = context
    this.#file = file
    this.#content = new Segment(context, directory, { baseOffset, generation: 0 })
  }

  get size(): number {
    return this.#content.size
  }

  async add(batch: RecordBatch): Promise<void> {
    this.#content.extend(batch, this.#context.clock.now())
    // A copy, because a small batch that was kept as it is would hold on to all that was read.
    for (let done = 0; done < batch.bytes.length;) {
      const copied = batch.bytes.copy(this.#buffer, this.#bufferedBytes, done)
      done += copied
      this.#bufferedBytes += copied
      if (this.#bufferedBytes === WRITE_BYTES) await this.#flush(SYNC_BYTES)
    }
  }

  /** Syncs the file, and returns the segment that it will be in the place of `sources`. */
  async finish(sources: readonly Segment[]): Promise<Segment> {
    await this.#flush(0)
    const segment = this.#content.renamed({
      baseOffset: this.#content.baseOffset,
      endOffset: sources.at(-1)!.nextOffset,
      generation: 1 + sources.reduce((max, { name }) => Math.max(max, name.generation), 0),
    })
    segment.times.inheritAge(sources.map(({ times }) => times))
    return segment
  }

  async #flush(maxUnsyncedBytes: number): Promise<void> {
    const bytes = this.#buffer.subarray(0, this.#bufferedBytes)
    if (bytes.length > 0) await writeFully(this.#file, [bytes], this.#writtenBytes)
    this.#writtenBytes += bytes.length
    this.#bufferedBytes = 0
    if (this.#writtenBytes - this.#syncedBytes < maxUnsyncedBytes) return
    await this.#file.sync()
    this.#syncedBytes = this.#writtenBytes
  }
}
