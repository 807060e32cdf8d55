import { expect } from 'vitest'
import { recordsIn } from './batches.js'
import { readRecords } from './open-log.js'

/** The value that each key ends up with. */
function stateOf(records) {
  const state = new Map(
    records.filter(({ key }) => key !== null).map(({ key, value }) => [key, value]),
  )
  return Object.fromEntries([...state].filter(([, value]) => value !== null))
}

/** Remembers all that a log was given and promised, to hold what it reads to that. */
export class LogModel {
  /** By offset. */
  records = []
  acknowledgedOffset = 0
  /** The start offset is at least the first, and at most the second. */
  promisedStart = 0
  allowedStart = 0

  async write({ log, write }, batch) {
    batch.baseOffset = log.appendedOffset
    this.records.length = batch.baseOffset
    this.records.push(...recordsIn(batch.bytes))
    await write(batch)
    this.acknowledgedOffset = batch.nextOffset
  }

  async deleteBefore({ log }, offset) {
    this.allowedStart = Math.max(this.allowedStart, offset)
    await log.deleteBefore(offset)
    this.promisedStart = log.startOffset
  }

  /** Returns the log's records. Unless `isSynced`, it may have lost the last that were written. */
  async check({ log }, { isSynced = true, limits = {} } = {}) {
    const { startOffset, durableOffset, policy } = log
    expect(startOffset).toBeGreaterThanOrEqual(this.promisedStart)
    expect(startOffset).toBeLessThanOrEqual(this.allowedStart)
    if (isSynced) expect(durableOffset).toBeGreaterThanOrEqual(this.acknowledgedOffset)
    const written = this.records.slice(startOffset, durableOffset)
    const found = await readRecords(log, limits)
    const offsets = new Set(found.map(({ offset }) => offset))
    expect(found).toEqual(written.filter(({ offset }) => !policy.compacts || offsets.has(offset)))
    expect(stateOf(found)).toEqual(stateOf(written))
    expect(log.maxTimestamp).toBe(Math.max(-1, ...found.map(({ timestamp }) => timestamp)))
    return found
  }
}
