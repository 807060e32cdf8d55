import { systemClock } from '../../src/runtime/clock.js'
import { DataDirectory } from '../../src/storage/data-directory.js'
import { steppedClock } from '../broker/stepped-clock.js'
import { recordsIn, valuesIn } from './batches.js'

export const LOG_PATH = '/data/orders-0'
export const TOPIC_ID = 'topic-id'
export const IDENTITY = {
  clusterId: 'cluster',
  nodeId: 1,
  directoryId: 'directory',
  isClustered: false,
}
export const FIRST_SEGMENT = `${LOG_PATH}/00000000000000000000.log`
/** Matches the segments of partitions, and not that of the metadata. */
export const SEGMENTS = /-\d+\/\d+\.log$/

/** A logger that keeps what it is told in `lines`. */
export function recordingLogger() {
  const lines = []
  const method = (level) => (fields, message) => lines.push({ level, message, ...fields })
  const levels = ['debug', 'info', 'warn', 'error']
  return { lines, ...Object.fromEntries(levels.map((level) => [level, method(level)])) }
}

/** Opens `/data` on a file system. */
export function openDirectory(fileSystem, options = {}) {
  return DataDirectory.open({
    fileSystem,
    path: '/data',
    clock: systemClock,
    logger: recordingLogger(),
    syncWrites: true,
    producerExpirationMs: 60_000,
    maxConcurrentWrites: 3,
    checkpointIntervalMs: 3_600_000,
    retentionCheckIntervalMs: 0,
    cleanerBufferBytes: 2 ** 20,
    identify: (stored) => stored ?? IDENTITY,
    ...options,
  })
}

/** Gives a log a `write` that resolves with a batch's offset once it is durable. */
export function writerFor(log) {
  let waiting = []
  log.listener = {
    get highWatermark() {
      return log.durableOffset
    },
    onDurable() {
      for (const { end, resolve } of waiting) if (end <= log.durableOffset) resolve()
      waiting = waiting.filter(({ end }) => end > log.durableOffset)
    },
    onDiscarded: (error) => waiting.splice(0).forEach(({ reject }) => reject(error)),
  }
  return async (batch) => {
    const offset = log.append(batch)
    const end = offset + batch.recordCount
    if (end > log.durableOffset) {
      await new Promise((resolve, reject) => waiting.push({ end, resolve, reject }))
    }
    return offset
  }
}

/** Starts a process on a simulated disk, and opens the log of `orders[0]` in it. */
export async function openLog(disk, { segmentBytes = 2 ** 30, policy = {}, ...options } = {}) {
  const logger = recordingLogger()
  const directory = await openDirectory(disk.mount(), { logger, ...options })
  const log = directory.partitionLog('orders', 0, TOPIC_ID)
  log.policy = { ...log.policy, segmentBytes, ...policy }
  return { directory, log, write: writerFor(log), logged: logger.lines }
}

/** Reads from `offset` with generous limits, unless others are given. */
export function readAt(log, offset, limits = {}) {
  const defaults = { endOffset: Infinity, maxBytes: 2 ** 20, atLeastOneBatch: true }
  return log.read(offset, { ...defaults, ...limits })
}

/** Every batch in a log. */
export async function readBytes(log, limits = {}) {
  const parts = []
  for (let offset = log.startOffset; offset < log.durableOffset;) {
    const { bytes, nextOffset } = await readAt(log, offset, limits)
    if (nextOffset <= offset) throw new Error(`A read at ${offset} did not advance.`)
    parts.push(bytes)
    offset = nextOffset
  }
  return Buffer.concat(parts)
}

/** Every value in a log. */
export async function readAll(log) {
  return valuesIn(await readBytes(log))
}

/** Every record in a log from its start offset on. */
export async function readRecords(log, limits = {}) {
  return recordsIn(await readBytes(log, limits)).filter(({ offset }) => offset >= log.startOffset)
}

/** The names of the segments of `orders[0]`, without their leading zeros. */
export function segmentNames(disk) {
  const names = disk.namesIn(LOG_PATH).filter((name) => name.endsWith('.log'))
  return names.map((name) => name.replace(/^0+(?=\d)/, ''))
}

/** A clock that stands at `startMs` until `advance`. `timers` holds those that are set. */
export function manualClock(startMs = 1000) {
  const clock = steppedClock()
  return { ...clock, now: () => startMs + clock.monotonic() }
}

/** Inverts one byte, counted from the end if `position` is negative. For `disk.alter`. */
export function flipByte(position) {
  return (bytes) => {
    bytes[(position + bytes.length) % bytes.length] ^= 0xff
    return bytes
  }
}
