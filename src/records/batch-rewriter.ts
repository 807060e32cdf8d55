// Makes batches that hold only some of another's records. Offsets, timestamps and the producer's
// range of sequence numbers stay as they were.

import { Attribute, BATCH_HEADER_BYTES, RecordBatch } from './batch.js'
import { compressPayload } from './compression/index.js'
import type { RecordCursor } from './record-cursor.js'
import { varintSize, writeVarint } from './varint.js'

/** A record's timestamp may grow from one byte to eight, and its length by one. */
const MAX_GROWTH_BYTES = 8

/** The records that a rewritten batch will hold. */
export interface Selection {
  readonly count: number
  readonly minTimestamp: number
  readonly maxTimestamp: number
}

function finished(bytes: Buffer): RecordBatch {
  const batch = new RecordBatch(bytes)
  batch.size = bytes.length
  batch.updateChecksum()
  return batch
}

/** The header of `source`, with no records. */
export function emptied(source: RecordBatch): RecordBatch {
  const header = new RecordBatch(Buffer.from(source.bytes.subarray(0, BATCH_HEADER_BYTES)))
  header.attributes &= ~(Attribute.compression | Attribute.deleteHorizon)
  header.baseTimestamp = -1
  header.recordCount = 0
  return finished(header.bytes)
}

/** Copies chosen records to a batch with the header and the compression of their own. */
export class BatchRewriter {
  readonly #buffer: Buffer
  readonly #baseTimestamp: number
  #size = BATCH_HEADER_BYTES

  /** @param recordsBytes The size of all the records of `source`, after decompression. */
  constructor(
    source: RecordBatch,
    recordsBytes: number,
    { count, minTimestamp, maxTimestamp }: Selection,
    deleteHorizonMs: number | undefined,
  ) {
    this.#buffer = Buffer.allocUnsafe(BATCH_HEADER_BYTES + recordsBytes + count * MAX_GROWTH_BYTES)
    // From a base that is not negative, the distance to every timestamp is exact.
    this.#baseTimestamp = deleteHorizonMs ?? Math.max(0, minTimestamp)
    source.bytes.copy(this.#buffer, 0, 0, BATCH_HEADER_BYTES)
    const header = new RecordBatch(this.#buffer)
    header.attributes &= ~Attribute.deleteHorizon
    if (deleteHorizonMs !== undefined) header.attributes |= Attribute.deleteHorizon
    header.baseTimestamp = this.#baseTimestamp
    header.maxTimestamp = maxTimestamp
    header.recordCount = count
  }

  /** Appends the record that `cursor` is on. */
  add(cursor: RecordCursor): void {
    const buffer = this.#buffer
    const rest = cursor.afterTimestamp()
    const timestampDelta = cursor.timestamp - this.#baseTimestamp
    let position = writeVarint(buffer, this.#size, 1 + varintSize(timestampDelta) + rest.length)
    buffer[position++] = 0
    position = writeVarint(buffer, position, timestampDelta)
    buffer.set(rest, position)
    this.#size = position + rest.length
  }

  async finish(): Promise<RecordBatch> {
    const plain = new RecordBatch(this.#buffer.subarray(0, this.#size))
    if (plain.compressionId === 0) return finished(plain.bytes)
    const payload = await compressPayload(plain.compressionId, plain.payload)
    return finished(Buffer.concat([plain.bytes.subarray(0, BATCH_HEADER_BYTES), payload]))
  }
}
