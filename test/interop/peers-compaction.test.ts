import { afterAll, describe, expect, inject } from 'vitest'
import { EAGERLY_COMPACTED } from '../peers/apache-kafka.js'
import { test } from '../peers/fixtures.js'
import { readWithKcat } from '../peers/kcat.js'
import { createFreshTopic, readWithOdradek, startOdradek } from '../peers/odradek.js'
import { comparable } from '../peers/sample-records.js'
import { storedBatches } from '../peers/segment-files.js'

// A letter is a record's key, and a capital is a tombstone. Each batch has a producer of its own,
// and the cleaner keeps the header of a producer's last batch even when no record of it is left.
const BATCHES = [
  { keys: 'ab', survivors: [] },
  { keys: 'cdefg', survivors: [3, 5] },
  { keys: 'ab', survivors: [] },
  { keys: 'abceG', survivors: [9, 10, 11, 12, 13] },
  // The newest segment is never cleaned.
  { keys: 'z', survivors: [14] },
]
const SURVIVORS = BATCHES.flatMap(({ survivors }) => survivors)

function toRecord(letter, timestamp) {
  const key = letter.toLowerCase()
  const value = letter === key ? Buffer.from(`${key} at ${timestamp}`) : null
  return { key: Buffer.from(key), value, timestamp }
}

/** Writes the batches, and waits until the cleaner has left only their survivors. */
async function compactedTopic({ address, dataDir }, java, codec) {
  const topic = await createFreshTopic({ address, config: EAGERLY_COMPACTED })
  // Kafka closes a segment by the timestamps of its records.
  let timestamp = Date.now() - 60_000
  for (const { keys } of BATCHES) {
    const records = [...keys].map((letter) => toRecord(letter, (timestamp += 1000)))
    await java.write({ address, topic, records, codec })
  }
  await expect
    .poll(async () => (await storedBatches({ dataDir, topic })).map((batch) => batch.recordCount))
    .toEqual(BATCHES.map(({ survivors }) => survivors.length))
  return { address, topic }
}

const offsetsOf = (records) => records.map(({ offset }) => offset)

const odradek = await startOdradek({ config: { 'log.retention.check.interval.ms': 100 } })
afterAll(() => odradek.close())

const BROKERS = {
  'Apache Kafka': { address: inject('kafkaAddress'), dataDir: inject('kafkaDataDir') },
  Odradek: odradek,
}
const cases = Object.keys(BROKERS).flatMap((name) => ['none', 'lz4'].map((codec) => [name, codec]))

describe.for(cases)('reading a topic that %s compacted (%s)', ([name, codec]) => {
  const broker = BROKERS[name]

  test('gives what the Java client gives, tombstone included', async ({ java }) => {
    const source = await compactedTopic(broker, java, codec)
    const records = await readWithOdradek(source)
    expect(offsetsOf(records)).toEqual(SURVIVORS)
    expect(comparable(records)).toEqual(comparable(await java.read(source)))
  })

  test('gives kcat the same', async ({ java }) => {
    const source = await compactedTopic(broker, java, codec)
    expect(offsetsOf(await readWithKcat(source))).toEqual(SURVIVORS)
  })

  test('moves on from a fetch with nothing to deliver', async ({ java }) => {
    const source = await compactedTopic(broker, java, codec)
    const records = await readWithOdradek({ ...source, maxPartitionFetchBytes: 1 })
    expect(offsetsOf(records)).toEqual(SURVIVORS)
  })

  test('starts at the next survivor of any offset', async ({ java }) => {
    const source = await compactedTopic(broker, java, codec)
    for (let offset = 0; offset <= SURVIVORS.at(-1); offset++) {
      const records = await readWithOdradek({ ...source, offset })
      const expected = SURVIVORS.filter((survivor) => survivor >= offset)
      expect(offsetsOf(records), `from ${offset}`).toEqual(expected)
    }
  })
})
