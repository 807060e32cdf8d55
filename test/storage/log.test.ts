import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { batchOf, valuesIn } from './batches.js'
import {
  FIRST_SEGMENT,
  LOG_PATH,
  openLog,
  TOPIC_ID,
  readAll,
  readAt,
  SEGMENTS,
  writerFor,
} from './open-log.js'
import { SimulatedDisk, systemError } from './simulated-disk.js'

describe('durability', () => {
  test('shows a batch only once it is synced', async () => {
    const disk = new SimulatedDisk()
    const { log, write } = await openLog(disk)
    const syncs = disk.hold('sync', SEGMENTS)
    const written = write(batchOf(['a', 'b']))
    await expect.poll(syncs.count).toBe(1)
    expect([log.appendedOffset, log.durableOffset]).toEqual([2, 0])
    expect((await readAt(log, 0)).bytes).toHaveLength(0)
    syncs.release()
    await written
    expect(await readAll(log)).toEqual(['a', 'b'])
  })

  test('does not let a sync vouch for what came after it began, and gives all that one more', async () => {
    const disk = new SimulatedDisk()
    const { log, write } = await openLog(disk)
    const syncs = disk.hold('sync', SEGMENTS)
    const first = write(batchOf(['first']))
    await expect.poll(syncs.count).toBe(1)
    const later = Array.from({ length: 50 }, () => write(batchOf(['later'])))
    syncs.releaseOne()
    await first
    expect(log.durableOffset).toBe(1)
    syncs.release()
    await Promise.all(later)
    expect(disk.stepsOf('sync', SEGMENTS)).toHaveLength(2)
  })

  test('leaves a thread free for reads while many logs sync', async () => {
    const disk = new SimulatedDisk()
    const { directory, log, write } = await openLog(disk)
    const writers = [1, 2, 3, 4, 5, 6].map((n) =>
      writerFor(directory.partitionLog('t', n, TOPIC_ID)),
    )
    const writeToAll = () => Promise.all([write, ...writers].map((each) => each(batchOf(['x']))))
    await writeToAll()
    const syncs = disk.hold('sync', SEGMENTS)
    const written = writeToAll()
    await expect.poll(syncs.count).toBeGreaterThanOrEqual(3)
    expect(await readAll(log)).toEqual(['x'])
    expect(syncs.count()).toBe(3)
    syncs.release()
    await written
  })

  test('syncs no append when syncing is off, but does before a roll and a checkpoint', async () => {
    const disk = new SimulatedDisk()
    const options = { syncWrites: false, segmentBytes: 150 }
    const { log, write } = await openLog(disk, options)
    await write(batchOf(['a']))
    await write(batchOf(['b']))
    expect(disk.stepsOf('sync', SEGMENTS)).toEqual([])
    await write(batchOf(['rolled']))
    await log.checkpoint()
    await write(batchOf(['lost']))
    disk.cutPower()
    expect(await readAll((await openLog(disk, options)).log)).toEqual(['a', 'b', 'rolled'])
  })

  test('writes what is queued when it closes, and then refuses more', async () => {
    const disk = new SimulatedDisk()
    const { directory, log } = await openLog(disk)
    log.append(batchOf(['queued']))
    await directory.close()
    expect(() => log.append(batchOf(['late']))).toThrow(/closed/)
    expect(disk.openFiles).toBe(0)
    disk.cutPower()
    expect(await readAll((await openLog(disk)).log)).toEqual(['queued'])
  })
})

describe('a failing disk', () => {
  test.each(['EIO', 'ENOSPC'])('goes offline for good when a sync fails with %s', async (code) => {
    const disk = new SimulatedDisk()
    const { directory, log, write, logged } = await openLog(disk)
    await write(batchOf(['kept']))
    disk.failOnce('sync', SEGMENTS, systemError(code, 'fdatasync'))
    await expect(write(batchOf(['doubtful']))).rejects.toThrow(/orders-0 is offline/)
    await expect(write(batchOf(['next']))).rejects.toMatchObject({ code: 'KAFKA_STORAGE_ERROR' })
    await expect(readAt(log, 0)).rejects.toThrow(/offline/)
    expect(log.durableOffset).toBe(1)
    expect(logged).toMatchObject([{ level: 'error', path: LOG_PATH }])
    expect(await writerFor(directory.partitionLog('other', 0, TOPIC_ID))(batchOf(['x']))).toBe(0)

    await directory.close()
    expect(await readAll((await openLog(disk)).log)).toEqual(['kept'])
  })

  test('carries on after short writes', async () => {
    const disk = new SimulatedDisk()
    disk.maxWriteBytes = 7
    const { write } = await openLog(disk)
    await Promise.all(['a', 'b', 'c'].map((value) => write(batchOf([value]))))
    disk.cutPower()
    expect(await readAll((await openLog(disk)).log)).toEqual(['a', 'b', 'c'])
  })

  test('refuses writes on a full disk, serves reads, and recovers when there is room', async () => {
    const disk = new SimulatedDisk()
    const { log, write } = await openLog(disk)
    await write(batchOf(['before']))
    disk.freeBytes = 100
    const outcomes = await Promise.allSettled([write(batchOf(['fits'])), write(batchOf(['not']))])
    const refused = {
      reason: { code: 'KAFKA_STORAGE_ERROR', message: expect.stringMatching(/room/) },
    }
    expect(outcomes).toMatchObject([refused, refused])
    expect(valuesIn(disk.contentOf(FIRST_SEGMENT))).toEqual(['before'])
    await log.checkpoint()
    expect(await readAll(log)).toEqual(['before'])

    disk.freeBytes = Infinity
    expect(await write(batchOf(['after']))).toBe(1)
    disk.cutPower()
    expect(await readAll((await openLog(disk)).log)).toEqual(['before', 'after'])
  })

  test('finishes a roll that failed halfway before it writes again', async () => {
    const disk = new SimulatedDisk()
    const { write } = await openLog(disk, { segmentBytes: 200 })
    await write(batchOf(['a']))
    disk.failOnce('syncDirectory', /orders-0/, systemError('EMFILE', 'open'))
    await expect(write(batchOf(['large'.repeat(40)]))).rejects.toThrow(/EMFILE/)
    await write(batchOf(['b']))
    disk.kill()
    expect(await readAll((await openLog(disk)).log)).toEqual(['a', 'b'])
  })
})

describe('reading', () => {
  test('stores batches as they are, in files named after their first offsets', async () => {
    const disk = new SimulatedDisk()
    const { write } = await openLog(disk, { segmentBytes: 160 })
    const batches = [batchOf(['a', 'b']), batchOf(['c']), batchOf(['d'])]
    await Promise.all(batches.map(write))
    expect(disk.contentOf(FIRST_SEGMENT)).toEqual(
      Buffer.concat([batches[0].bytes, batches[1].bytes]),
    )
    expect(disk.contentOf(`${LOG_PATH}/00000000000000000003.log`)).toEqual(batches[2].bytes)
  })

  test('keeps to its limits', async () => {
    const { log, write } = await openLog(new SimulatedDisk())
    await Promise.all([['a', 'b'], ['c'], ['d']].map((values) => write(batchOf(values))))
    const read = async (offset, limits) => valuesIn((await readAt(log, offset, limits)).bytes)
    expect(await read(1, { endOffset: 3 })).toEqual(['a', 'b', 'c'])
    expect(await read(2, { maxBytes: 100 })).toEqual(['c'])
    expect(await read(2, { maxBytes: 1 })).toEqual(['c'])
    expect(await read(2, { maxBytes: 1, atLeastOneBatch: false })).toEqual([])
  })

  test('holds little more memory than it returns', async () => {
    const { log, write } = await openLog(new SimulatedDisk())
    for (const length of [10_000, 2 ** 20]) await write(batchOf(['x'.repeat(length)]))
    const { bytes, nextOffset } = await readAt(log, 0)
    expect(nextOffset).toBe(1)
    expect(bytes.buffer.byteLength).toBeLessThanOrEqual(2 * bytes.length)
  })

  test('reads little to find an offset or a time in a long log', async () => {
    const disk = new SimulatedDisk()
    const { log, write } = await openLog(disk)
    const value = 'x'.repeat(1000)
    await Promise.all(
      Array.from({ length: 3000 }, (_, n) => write(batchOf([{ value, timestamp: n }]))),
    )
    expect(await readAt(log, 2000, { maxBytes: 1 })).toMatchObject({ nextOffset: 2001 })
    expect(await log.findByTime(1500)).toMatchObject({ offset: 1500 })
    const bytesRead = disk.stepsOf('read', SEGMENTS).reduce((sum, { bytes }) => sum + bytes, 0)
    expect(bytesRead).toBeLessThan(150_000)
  })

  test('finds every offset and time, before and after a restart', async () => {
    const record = fc.record({
      timestamp: fc.nat(200),
      value: fc.oneof(fc.nat(20), fc.nat(30_000)).map((length) => 'v'.repeat(length)),
    })
    const batches = fc.array(fc.array(record, { minLength: 1, maxLength: 3 }), {
      size: 'medium',
      maxLength: 40,
    })
    const property = fc.asyncProperty(
      batches,
      fc.integer({ min: 1, max: 300_000 }),
      async (all, segmentBytes) => {
        const records = all.flat()
        async function check(log) {
          for (const [offset, { timestamp }] of records.entries()) {
            const { bytes, nextOffset } = await readAt(log, offset, { maxBytes: 1 })
            expect(Number(bytes.readBigInt64BE())).toBeLessThanOrEqual(offset)
            expect(nextOffset).toBeGreaterThan(offset)
            const expected = records.findIndex((each) => each.timestamp > timestamp)
            expect((await log.findByTime(timestamp + 1))?.offset ?? -1).toBe(expected)
          }
        }
        const disk = new SimulatedDisk()
        const { directory, log, write } = await openLog(disk, { segmentBytes })
        await Promise.all(all.map((each) => write(batchOf(each))))
        await check(log)
        await directory.close()
        await check((await openLog(disk)).log)
      },
    )
    await fc.assert(property, { numRuns: 30 })
  })
})
