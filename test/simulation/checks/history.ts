import { RecordCursor } from '../../../src/records/record-cursor.js'

/** The records of a batch, as `{ offset, key, value }` in text. */
export function recordsOf(batch) {
  const records = []
  for (const cursor = new RecordCursor(batch); cursor.next();) {
    const [key, value] = [cursor.key(), cursor.value()].map((bytes) => bytes?.toString('latin1'))
    records.push({ offset: cursor.offset, key, value })
  }
  return records
}

/** All that was ever committed to one partition, whatever has been deleted or compacted since. */
export class History {
  /** By offset, as `{ offset, key, value, leaderEpoch }`. */
  committed = []
  /** The highest start offset that any replica has had. */
  startOffset = 0
  /** By leader epoch, the process that wrote in it. */
  writers = new Map()
  /** By broker id, the highest durable offset that it has had. */
  reached = new Map()
  /** The answers to "latest" of leaders that had been replaced and did not know yet. */
  staleLatest = new Set()
  #written = new Map()
  #lastOffsetByKey = new Map()

  constructor(name, isCompacted) {
    this.name = name
    this.isCompacted = isCompacted
  }

  /** Notes a batch that a leader has appended. */
  noteWritten(batch) {
    const { leaderEpoch } = batch
    for (const record of recordsOf(batch)) {
      this.#written.set(`${leaderEpoch}/${record.offset}`, { ...record, leaderEpoch })
    }
  }

  /** Commits the next offset, as written in `leaderEpoch`. Returns false if nothing was. */
  commitNext(leaderEpoch) {
    const record = this.#written.get(`${leaderEpoch}/${this.committed.length}`)
    if (record === undefined) return false
    this.committed.push(record)
    this.#lastOffsetByKey.set(record.key, record.offset)
    return true
  }

  /** Whether compaction may have removed the committed record at `offset`. */
  isSuperseded(offset) {
    return this.isCompacted && this.#lastOffsetByKey.get(this.committed[offset].key) > offset
  }

  /** What is wrong with finding `record` next when reading from `position`, if anything is. */
  problemWith({ offset, value }, position) {
    const { name, committed } = this
    if (offset < position) return `${name} went back from offset ${position} to ${offset}`
    if (offset >= committed.length) return `${name} showed offset ${offset} before its commit`
    if (value !== committed[offset].value) {
      return `${name} has both ${committed[offset].value} and ${value} at offset ${offset}`
    }
    return this.problemWithGap(position, offset)
  }

  /** What is wrong with finding nothing from `start` up to `end`, if anything is. */
  problemWithGap(start, end) {
    for (let offset = Math.max(start, this.startOffset); offset < end; offset++) {
      if (!this.isSuperseded(offset)) return `${this.name} lacks offset ${offset}`
    }
    return undefined
  }
}
