import { wholeBatches } from '../../src/records/batch.js'
import { keyed } from './batches.js'
import { readBytes } from './open-log.js'

/** A batch as a leader stored it. With a `baseSequence`, it is from producer 7. */
export function stored(baseOffset, text, { leaderEpoch = 0, ...header } = {}) {
  const producer = 'baseSequence' in header ? { producerId: 7n, producerEpoch: 0 } : {}
  return keyed(text, { baseOffset, leaderEpoch, ...producer, ...header })
}

/** Appends copies of a leader's batches, and rejects unless they become durable. */
export async function replicate(log, batches) {
  for (const batch of batches) log.appendReplicated(batch.copy())
  const end = log.appendedOffset
  await log.atRest()
  if (log.durableOffset < end) throw log.failure ?? new Error('A simulated shortage')
}

/** Every batch in a log. */
export async function batchesOf(log) {
  return wholeBatches(await readBytes(log))
}

/** The offset of every batch in a log. */
export async function offsetsOf(log) {
  return (await batchesOf(log)).map(({ baseOffset }) => baseOffset)
}

/** What a log answers to a batch of producer 7: its offset, or the code of the error. */
export function answerTo(log, baseSequence, header = {}) {
  try {
    return log.append(stored(0, 'probe=0', { leaderEpoch: 99, baseSequence, ...header }))
  } catch (error) {
    return error.code
  }
}
