import { BatchBuilder } from '../../src/records/batch-builder.js'
import { wholeBatches } from '../../src/records/batch.js'
import { RecordCursor } from '../../src/records/record-cursor.js'

/**
 * A batch of records, each a string or `{ key, value, timestamp }`. `header` sets fields of the batch,
 * such as `producerId`, before its checksum is taken.
 */
export function batchOf(records, { codec = undefined, ...header } = {}) {
  const encoded = records
    .map((record) => (typeof record === 'string' ? { value: record } : record))
    .map(({ key = null, value, timestamp = 1000 }) => ({
      timestamp,
      key: key === null ? null : Buffer.from(key),
      value: value === null ? null : Buffer.from(value),
      headers: null,
    }))
  const room = encoded.reduce(
    (sum, { key, value }) => sum + (key?.length ?? 0) + (value?.length ?? 0) + 32,
    256,
  )
  const builder = new BatchBuilder(Buffer.alloc(room))
  for (const record of encoded) builder.tryAppend(record, room)
  const plain = builder.finish()
  const batch = codec ? builder.finishCompressed(codec, codec.compress(plain.payload)) : plain
  Object.assign(batch, header)
  batch.updateChecksum()
  return batch
}

/** A batch from an idempotent producer. */
export function sequenced(producerId, baseSequence, values, producerEpoch = 0) {
  return batchOf(values, { producerId: BigInt(producerId), producerEpoch, baseSequence })
}

/** The values of all the records in some batches, as text. */
export function valuesIn(bytes) {
  const values = []
  for (const batch of wholeBatches(bytes)) {
    const cursor = new RecordCursor(batch)
    while (cursor.next()) values.push(String(cursor.value()))
  }
  return values
}

/** All the records in some batches, with keys and values as text. */
export function recordsIn(bytes) {
  const records = []
  for (const batch of wholeBatches(bytes)) {
    for (const cursor = new RecordCursor(batch); cursor.next();) {
      const [key, value] = [cursor.key(), cursor.value()].map((field) => field && String(field))
      records.push({ offset: cursor.offset, key, value, timestamp: cursor.timestamp })
    }
  }
  return records
}

/** A batch of records that are written `key=value`, or `key` alone for a tombstone. */
export function keyed(text, { timestamp = undefined, ...header } = {}) {
  const records = text.split(' ').map((each) => each.split('='))
  return batchOf(
    records.map(([key, value = null]) => ({ key, value, timestamp })),
    header,
  )
}
