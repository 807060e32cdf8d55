// Looks into `.log` files without the code under test, from the batch layout in Kafka's guide.

import { createHash } from 'node:crypto'
import { readFile, readdir } from 'node:fs/promises'
import { join } from 'node:path'

const LENGTH_POSITION = 8
const LENGTH_END = 12
const ATTRIBUTES_POSITION = 21
const RECORD_COUNT_POSITION = 57
const CODEC_MASK = 0b111

/** Every codec, in the order of the ids that batches carry. */
export const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd']

/**
 * The paths of a partition's segments, oldest first, in our data directory or in Apache Kafka's.
 * @param {{ dataDir: string, topic: string, partition?: number }} location
 */
export async function segmentFiles({ dataDir, topic, partition = 0 }) {
  const directory = join(dataDir, `${topic}-${partition}`)
  const names = (await readdir(directory)).filter((name) => name.endsWith('.log'))
  return names.sort().map((name) => join(directory, name))
}

/**
 * What the header of each stored batch of a partition says.
 * @param {{ dataDir: string, topic: string, partition?: number }} location
 * @returns {Promise<{ baseOffset: number, codec: string, recordCount: number }[]>}
 */
export async function storedBatches(location) {
  const batches = []
  for (const file of await segmentFiles(location)) {
    let rest = await readFile(file)
    while (rest.length > 0) {
      batches.push({
        baseOffset: Number(rest.readBigInt64BE(0)),
        codec: CODECS[rest.readInt16BE(ATTRIBUTES_POSITION) & CODEC_MASK],
        recordCount: rest.readInt32BE(RECORD_COUNT_POSITION),
      })
      rest = rest.subarray(LENGTH_END + rest.readUInt32BE(LENGTH_POSITION))
    }
  }
  return batches
}

/**
 * The codecs among a partition's stored batches, each named once.
 * @param {{ dataDir: string, topic: string, partition?: number }} location
 */
export async function storedCodecs(location) {
  return [...new Set((await storedBatches(location)).map(({ codec }) => codec))]
}

/**
 * A digest of all the batches of a partition, wherever its segments happen to end.
 * @param {{ dataDir: string, topic: string, partition?: number }} location
 */
export async function digestOfBatches(location) {
  const hash = createHash('sha256')
  for (const file of await segmentFiles(location)) hash.update(await readFile(file))
  return hash.digest('hex')
}
