// Requests, cached batches and responses share reused buffers. None may change while it is needed.

import { expect, test } from 'vitest'
import { batchOf } from '../storage/batches.js'
import { SEGMENTS } from '../storage/open-log.js'
import { watchedNetwork } from './watched-network.js'
import { startWithTopic } from './wire-client.js'

const valueOf = (index, length) => `${index}`.padEnd(length, `-${index}`)
const summaryOf = (values) => values.map((value) => `${value.slice(0, 6)}…${value.slice(-6)}`)

test('a reader at the end is served from memory, and one far behind from the disk', async () => {
  const { client, disk } = await startWithTopic()
  await client.fetch()
  const values = Array.from({ length: 100 }, (_, index) => valueOf(index, 100_000))
  for (const [index, value] of values.entries()) {
    await client.produce(batchOf([value]))
    if (index < 3) continue
    const fetched = await client.fetch({ fetchOffset: index - 3 })
    expect(summaryOf(fetched.values)).toEqual(summaryOf(values.slice(index - 3, index + 1)))
  }
  expect(disk.stepsOf('read', SEGMENTS)).toEqual([])

  expect(summaryOf((await client.fetch()).values)).toEqual(summaryOf(values.slice(0, 10)))
  expect(disk.stepsOf('read', SEGMENTS)).toHaveLength(1)
})

test('a response that its client is slow to take stays intact while others come and go', async () => {
  const network = watchedNetwork()
  const { client, connect } = await startWithTopic({ network })
  const values = Array.from({ length: 28 }, (_, index) => valueOf(index, 500_000))
  for (const value of values) await client.produce(batchOf([value]))
  const partitionMaxBytes = 7_100_000
  const slowReaders = [connect(), connect()]
  for (const { link } of slowReaders) link.pause()
  const late = slowReaders.map((reader) => reader.fetch({ partitionMaxBytes }))
  await expect.poll(() => network.ends.filter(({ link }) => link.unsentBytes > 0)).toHaveLength(2)

  for (let n = 0; n < 2; n++) await client.fetch({ fetchOffset: 14, partitionMaxBytes })
  for (const { link } of slowReaders) link.resume()
  for (const fetched of await Promise.all(late)) {
    expect(summaryOf(fetched.values)).toEqual(summaryOf(values.slice(0, 14)))
  }
})

test('a reader that is catching up finds its next batches read, whatever size it asks for', async () => {
  const { client, disk } = await startWithTopic()
  const values = Array.from({ length: 60 }, (_, index) => valueOf(index, 100_000))
  for (const value of values) await client.produce(batchOf([value]))
  const read = []
  async function fetchNext(partitionMaxBytes) {
    const fetched = await client.fetch({ fetchOffset: read.length, partitionMaxBytes })
    read.push(...fetched.values)
    return fetched.values.length
  }
  const diskReads = () => disk.stepsOf('read', SEGMENTS).length

  await fetchNext(2 ** 20)
  expect(diskReads()).toBe(1)
  await fetchNext(2 ** 20)
  await expect.poll(diskReads).toBe(3)
  expect([await fetchNext(250_000), await fetchNext(650_000)]).toEqual([2, 6])
  expect(diskReads()).toBe(3)
  expect(await fetchNext(1)).toBe(1)
  while (read.length < values.length) await fetchNext(2 ** 20)
  expect(summaryOf(read)).toEqual(summaryOf(values))
})
