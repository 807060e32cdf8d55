import { readInt64 } from '../protocol/reader.js'
import { writeInt64 } from '../protocol/writer.js'
import { crc32c } from './crc32c.js'
import { corruptBatch } from './errors.js'

// Where the fields of a version 2 batch header are.
const BASE_OFFSET = 0
const LENGTH = 8
const LEADER_EPOCH = 12
const MAGIC = 16
const CRC = 17
const ATTRIBUTES = 21
const LAST_OFFSET_DELTA = 23
const BASE_TIMESTAMP = 27
const MAX_TIMESTAMP = 35
const PRODUCER_ID = 43
const PRODUCER_EPOCH = 51
const BASE_SEQUENCE = 53
const RECORD_COUNT = 57

/** The size of a batch header. The records follow it. */
export const BATCH_HEADER_BYTES = 61
/** The offset and length that start a batch, which its length does not count. */
export const BATCH_PREFIX_BYTES = 12
/** The only record format that Odradek speaks. */
export const CURRENT_MAGIC = 2
export const NO_PRODUCER_ID = -1n

/** The bits of a batch's attributes. */
export const Attribute = {
  compression: 0x07,
  logAppendTime: 0x08,
  transactional: 0x10,
  control: 0x20,
  deleteHorizon: 0x40,
} as const

/** The sequence number `count` records after `sequence`. They wrap to 0 after 2^31 - 1. */
export function addToSequence(sequence: number, count: number): number {
  return (sequence + count) & 0x7fffffff
}

/** The whole size that the batch at `position` declares. Its prefix must be in the buffer. */
export function declaredBatchSize(buffer: Buffer, position: number): number {
  return BATCH_PREFIX_BYTES + buffer.readInt32BE(position + LENGTH)
}

/** What is wrong with the header at `position`, of which at least the magic byte is in the buffer. */
function headerProblem(buffer: Buffer, position: number): string | undefined {
  const size = declaredBatchSize(buffer, position)
  const magic = buffer.readInt8(position + MAGIC)
  if (magic !== CURRENT_MAGIC)
    return `A batch has record format ${magic}; only ${CURRENT_MAGIC} is supported.`
  return size < BATCH_HEADER_BYTES ? `A batch declares only ${size} bytes.` : undefined
}

/** The size of the batch at `position`, or 0 if the buffer ends before it does, or if it is bad and `isLenient`. */
function wholeBatchSize(buffer: Buffer, position: number, isLenient = false): number {
  if (buffer.length - position <= MAGIC) return 0
  const problem = headerProblem(buffer, position)
  if (problem !== undefined && !isLenient) throw corruptBatch(problem)
  const size = declaredBatchSize(buffer, position)
  return problem !== undefined || size > buffer.length - position ? 0 : size
}

/**
 * Splits `buffer` into its batches, without checking their contents. A fetch may end in part of a
 * batch, which is left out.
 */
export function wholeBatches(buffer: Buffer): RecordBatch[] {
  const batches: RecordBatch[] = []
  for (let start = 0, size; (size = wholeBatchSize(buffer, start)) > 0; start += size) {
    batches.push(new RecordBatch(buffer.subarray(start, start + size)))
  }
  return batches
}

/**
 * Where the whole batches end, or the first that reaches `enoughBytes`, and where the last starts.
 * A bad header throws only if it comes first, so that the batches before it can still be read.
 */
export function wholeBatchesEnd(
  buffer: Buffer,
  enoughBytes = Infinity,
): { lastStart: number; end: number } {
  let lastStart = 0
  let end = 0
  for (
    let size;
    end < enoughBytes && (size = wholeBatchSize(buffer, end, end > 0)) > 0;
    end += size
  ) {
    lastStart = end
  }
  return { lastStart, end }
}

/** Whether any of the whole batches that make up `buffer` has a record. */
export function holdsRecords(buffer: Buffer): boolean {
  for (let start = 0; start < buffer.length; start += declaredBatchSize(buffer, start)) {
    if (buffer.readInt32BE(start + RECORD_COUNT) > 0) return true
  }
  return false
}

/**
 * A view of one record batch, which stays bytes from socket to disk to socket. The header alone
 * is enough for everything but the checksum and the records.
 */
export class RecordBatch {
  readonly bytes: Buffer

  constructor(bytes: Buffer) {
    this.bytes = bytes
  }

  /** Outside the checksum, so the broker sets it freely. */
  get baseOffset(): number {
    return readInt64(this.bytes, BASE_OFFSET)
  }

  set baseOffset(offset: number) {
    writeInt64(this.bytes, BASE_OFFSET, offset)
  }

  /** The size that the header declares, prefix included. */
  get size(): number {
    return declaredBatchSize(this.bytes, 0)
  }

  set size(size: number) {
    this.bytes.writeInt32BE(size - BATCH_PREFIX_BYTES, LENGTH)
  }

  /** Outside the checksum, so the broker sets it freely. */
  get leaderEpoch(): number {
    return this.bytes.readInt32BE(LEADER_EPOCH)
  }

  set leaderEpoch(epoch: number) {
    this.bytes.writeInt32BE(epoch, LEADER_EPOCH)
  }

  get magic(): number {
    return this.bytes.readInt8(MAGIC)
  }

  set magic(magic: number) {
    this.bytes.writeInt8(magic, MAGIC)
  }

  get attributes(): number {
    return this.bytes.readInt16BE(ATTRIBUTES)
  }

  set attributes(attributes: number) {
    this.bytes.writeInt16BE(attributes, ATTRIBUTES)
  }

  get compressionId(): number {
    return this.attributes & Attribute.compression
  }

  /** Whether `maxTimestamp` is the broker's time, and stands for every record's timestamp. */
  get hasLogAppendTime(): boolean {
    return (this.attributes & Attribute.logAppendTime) !== 0
  }

  get isTransactional(): boolean {
    return (this.attributes & Attribute.transactional) !== 0
  }

  /** Whether the batch holds a marker from the broker rather than users' records. */
  get isControl(): boolean {
    return (this.attributes & Attribute.control) !== 0
  }

  /** When compaction may drop the batch's tombstones, once it has decided that (KIP-534). */
  get deleteHorizonMs(): number | undefined {
    return (this.attributes & Attribute.deleteHorizon) === 0 ? undefined : this.baseTimestamp
  }

  /** Compaction keeps this as it was, even when it removes the last record. */
  get lastOffsetDelta(): number {
    return this.bytes.readInt32BE(LAST_OFFSET_DELTA)
  }

  set lastOffsetDelta(delta: number) {
    this.bytes.writeInt32BE(delta, LAST_OFFSET_DELTA)
  }

  /** The offset at which the next batch starts. */
  get nextOffset(): number {
    return this.baseOffset + this.lastOffsetDelta + 1
  }

  get baseTimestamp(): number {
    return readInt64(this.bytes, BASE_TIMESTAMP)
  }

  set baseTimestamp(timestamp: number) {
    writeInt64(this.bytes, BASE_TIMESTAMP, timestamp)
  }

  get maxTimestamp(): number {
    return readInt64(this.bytes, MAX_TIMESTAMP)
  }

  set maxTimestamp(timestamp: number) {
    writeInt64(this.bytes, MAX_TIMESTAMP, timestamp)
  }

  get producerId(): bigint {
    return this.bytes.readBigInt64BE(PRODUCER_ID)
  }

  set producerId(id: bigint) {
    this.bytes.writeBigInt64BE(id, PRODUCER_ID)
  }

  get producerEpoch(): number {
    return this.bytes.readInt16BE(PRODUCER_EPOCH)
  }

  set producerEpoch(epoch: number) {
    this.bytes.writeInt16BE(epoch, PRODUCER_EPOCH)
  }

  get baseSequence(): number {
    return this.bytes.readInt32BE(BASE_SEQUENCE)
  }

  set baseSequence(sequence: number) {
    this.bytes.writeInt32BE(sequence, BASE_SEQUENCE)
  }

  get lastSequence(): number {
    return addToSequence(this.baseSequence, this.lastOffsetDelta)
  }

  get recordCount(): number {
    return this.bytes.readInt32BE(RECORD_COUNT)
  }

  set recordCount(count: number) {
    this.bytes.writeInt32BE(count, RECORD_COUNT)
  }

  /** The records as they are stored, which may be compressed. */
  get payload(): Buffer {
    return this.bytes.subarray(BATCH_HEADER_BYTES)
  }

  /** Makes `timestamp` that of every record. The records themselves are not touched. */
  stampAppendTime(timestamp: number): void {
    this.attributes |= Attribute.logAppendTime
    this.maxTimestamp = timestamp
    this.updateChecksum()
  }

  /** The same batch in memory of its own. */
  copy(): RecordBatch {
    return new RecordBatch(Buffer.from(this.bytes))
  }

  hasValidChecksum(): boolean {
    return this.bytes.readUInt32BE(CRC) === this.#computeChecksum()
  }

  /** Must follow any change from the attributes on. */
  updateChecksum(): void {
    this.bytes.writeUInt32BE(this.#computeChecksum(), CRC)
  }

  #computeChecksum(): number {
    return crc32c(this.bytes.subarray(ATTRIBUTES))
  }
}
