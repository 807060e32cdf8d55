import { describe, expect, test } from 'vitest'
import { batchOf, sequenced, valuesIn } from './batches.js'
import {
  FIRST_SEGMENT,
  flipByte,
  LOG_PATH,
  manualClock,
  openLog,
  readAll,
  readAt,
  readRecords,
  segmentNames,
  SEGMENTS,
} from './open-log.js'
import { SimulatedDisk, systemError } from './simulated-disk.js'

const HOUR = 3_600_000
const at = (timestamp, value = 'v') => batchOf([{ value, timestamp }])

async function stage(policy, options = {}) {
  const disk = new SimulatedDisk()
  const clock = manualClock()
  const reopen = () => openLog(disk, { clock, policy: { deletes: true, ...policy }, ...options })
  const opened = await reopen()
  const after = (ms) => (clock.advance(ms), opened.log.tidy())
  return { disk, clock, reopen, after, ...opened }
}

describe('rolling', () => {
  test("goes by the broker's clock, also across a restart", async () => {
    const { disk, clock, directory, write, reopen } = await stage({ segmentMs: 100 })
    await write(at(0))
    clock.advance(99)
    await write(at(5 * HOUR))
    await directory.close()
    clock.advance(1)
    await (await reopen()).write(at(0))
    expect(segmentNames(disk)).toEqual(['0.log', '2.log'])
  })
})

describe('retention', () => {
  test('removes a segment when its newest record expires, and none behind one that has not', async () => {
    const { log, write, after } = await stage({ retentionMs: 500, segmentBytes: 1 })
    for (const timestamp of [1000, 1200, 900]) await write(at(timestamp))
    await after(499)
    expect(log.startOffset).toBe(0)
    await after(1)
    expect(log.startOffset).toBe(1)
    await expect(readAt(log, 0)).rejects.toMatchObject({ code: 'OFFSET_OUT_OF_RANGE' })
  })

  test('empties an idle log by its own alarm, and then sets no other', async () => {
    const { disk, clock, log, write } = await stage(
      { retentionMs: 500 },
      { checkpointIntervalMs: 0, retentionCheckIntervalMs: 300_000 },
    )
    await write(at(10_000))
    clock.advance(1000)
    expect([...clock.timers].map(({ delayMs }) => delayMs)).toEqual([8500])
    clock.advance(8500)
    await expect.poll(() => segmentNames(disk)).toEqual([])
    clock.advance(1000)
    expect([log.startOffset, log.sizeBytes, clock.timers.size]).toEqual([1, 0, 0])
  })

  test('keeps the offsets, producers and epochs of a log that it has emptied', async () => {
    const { disk, write, after, reopen } = await stage({ retentionMs: 1 })
    await write(Object.assign(sequenced(7, 0, ['a', 'b']), { leaderEpoch: 4 }))
    await after(1)
    disk.cutPower()
    const { log, write: writeAgain } = await reopen()
    expect([log.startOffset, log.durableOffset, log.lastEpoch]).toEqual([2, 2, 4])
    expect(await writeAgain(sequenced(7, 0, ['a', 'b']))).toBe(0)
    expect(await writeAgain(sequenced(7, 2, ['c']))).toBe(2)
    expect(await readAll(log)).toEqual(['c'])
  })

  test.each([
    ['no timestamp from its write', -1, 500],
    ['a timestamp far ahead from an hour after its write', 2 ** 50, HOUR + 500],
  ])('counts the age of a record with %s', async (_, timestamp, lifeMs) => {
    const { log, write, after } = await stage({ retentionMs: 500 })
    await write(at(timestamp))
    await after(lifeMs - 1)
    expect(log.startOffset).toBe(0)
    await after(1)
    expect(log.startOffset).toBe(1)
  })

  test('never takes a log below its size', async () => {
    const retentionBytes = 2 * at(0).size + 1
    const { log, write } = await stage({ retentionBytes, segmentBytes: 1 })
    for (const value of 'abcde') await write(at(0, value))
    await log.tidy()
    expect(await readAll(log)).toEqual(['c', 'd', 'e'])
  })

  test('waits for a policy that deletes, a listener and the high watermark', async () => {
    const { clock, log, write } = await stage({ deletes: false, retentionMs: 1, segmentBytes: 1 })
    for (const value of 'abc') await write(at(0, value))
    await log.tidy()
    const listener = { ...log.listener, highWatermark: 1 }
    log.listener = undefined
    log.policy = { ...log.policy, deletes: true }
    await log.tidy()
    expect(log.startOffset).toBe(0)
    log.listener = listener
    await log.tidy()
    expect(log.startOffset).toBe(1)
    clock.advance(0)
    listener.highWatermark = 2
    clock.advance(1000)
    await expect.poll(() => log.startOffset).toBe(2)
  })

  test('keeps a write that is under way when the last segment expires', async () => {
    const { disk, log, write, after, reopen } = await stage({ retentionMs: 500 })
    await write(at(1000, 'old'))
    const syncs = disk.hold('sync', SEGMENTS)
    const written = write(at(1500, 'new'))
    await expect.poll(syncs.count).toBe(1)
    const tidied = after(500)
    await disk.mount().list('/')
    syncs.release()
    await Promise.all([written, tidied])
    expect(await readAll(log)).toEqual(['new'])
    disk.cutPower()
    expect(await readAll((await reopen()).log)).toEqual(['new'])
  })

  test('frees a disk that takes no byte, no file and no rename, and then checkpoints', async () => {
    const { disk, log, write, after, reopen } = await stage({ retentionMs: 500 })
    const large = 'x'.repeat(40_000)
    for (const sequence of [0, 1]) await write(sequenced(7, sequence, [large]))
    await log.checkpoint()
    await write(sequenced(7, 2, ['tail']))
    disk.freeBytes = 0
    disk.trap('any', /./, ({ kind, create }) => {
      if (disk.freeBytes === 0 && (create || kind === 'rename')) throw systemError('ENOSPC', kind)
    })
    await after(500)
    expect(disk.freeBytes).toBeGreaterThan(70_000)
    disk.cutPower()
    expect(await (await reopen()).write(sequenced(7, 3, ['next']))).toBe(3)
  })
})

describe('deleting records', () => {
  test('hides the start of a batch from searches by time, also after a power cut', async () => {
    const { disk, log, write, reopen } = await stage({})
    await write(batchOf([900, 300, 200].map((timestamp) => ({ value: 'v', timestamp }))))
    await write(at(400))
    async function check(each) {
      expect([each.startOffset, each.maxTimestamp]).toEqual([1, 400])
      expect(await each.findByTime(0)).toMatchObject({ offset: 1 })
      expect(await each.findByTime(301)).toMatchObject({ offset: 3 })
      expect(await each.findByTime(401)).toBeUndefined()
    }
    await log.deleteBefore(1)
    await check(log)
    disk.cutPower()
    const second = await reopen()
    await check(second.log)
    await second.directory.close()
    disk.steps = []
    const third = await reopen()
    expect(disk.stepsOf('read', SEGMENTS)).toEqual([])
    await check(third.log)
  })

  test('never lowers the start, and refuses to pass the end', async () => {
    const { log, write } = await stage({})
    await write(batchOf(['a', 'b']))
    await Promise.all([log.deleteBefore(2), log.deleteBefore(1)])
    await expect(log.deleteBefore(3)).rejects.toMatchObject({ code: 'OFFSET_OUT_OF_RANGE' })
    expect([log.startOffset, log.maxTimestamp]).toEqual([2, -1])
  })

  test('lets a read that has begun finish before its file goes', async () => {
    const { disk, directory, write, reopen } = await stage({ segmentBytes: 1 })
    for (const value of 'ab') await write(at(0, value))
    await directory.close()
    const { log } = await reopen()
    const opens = disk.hold('open', /0\.log$/)
    const read = readAt(log, 0)
    await log.deleteBefore(1)
    opens.release()
    expect(valuesIn((await read).bytes)).toEqual(['a'])
    await expect.poll(() => segmentNames(disk)).toEqual(['1.log'])
    expect(disk.openFiles).toBe(1)
  })

  test('gets a log past damage', async () => {
    const { disk, log, write } = await stage({})
    await write(batchOf(['a', 'b']))
    await write(batchOf(['c']))
    disk.alter(FIRST_SEGMENT, flipByte(65))
    await log.deleteBefore(1)
    await log.deleteBefore(2)
    expect(await readRecords(log)).toMatchObject([{ value: 'c' }])
  })

  test('does not make a missing first segment pass for a deleted one', async () => {
    const { disk, log, write, reopen } = await stage({ segmentBytes: 1 })
    for (const value of 'abc') await write(at(0, value))
    await log.deleteBefore(1)
    disk.cutPower()
    disk.remove(`${LOG_PATH}/00000000000000000001.log`)
    await expect(reopen()).rejects.toMatchObject({ code: 'DATA_DAMAGED' })
  })
})

describe('leader epochs', () => {
  const inEpoch = (leaderEpoch) => batchOf(['a', 'b'], { leaderEpoch })

  test('are found in the checkpoint and the tail, and outlive their records', async () => {
    const { disk, log, write, reopen } = await stage({ segmentBytes: 1 })
    expect([log.lastEpoch, log.endOfEpoch(9)]).toEqual([-1, undefined])
    for (const epoch of [1, 1, 4]) await write(inEpoch(epoch))
    await log.deleteBefore(5)
    await write(inEpoch(6))
    disk.cutPower()
    const reopened = (await reopen()).log
    expect([0, 1, 3, 4, 9].map((epoch) => reopened.endOfEpoch(epoch))).toEqual([
      undefined,
      { leaderEpoch: 1, endOffset: 4 },
      { leaderEpoch: 1, endOffset: 4 },
      { leaderEpoch: 4, endOffset: 6 },
      { leaderEpoch: 6, endOffset: 8 },
    ])
    expect([3, 4, 7].map((offset) => reopened.epochAt(offset))).toEqual([1, 4, 6])
  })

  test('are forgotten with a write that is discarded', async () => {
    const { disk, log, write } = await stage({})
    await write(inEpoch(1))
    disk.freeBytes = 0
    await expect(write(inEpoch(2))).rejects.toThrow(/room/)
    expect(log.lastEpoch).toBe(1)
  })
})
