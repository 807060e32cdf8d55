import { describe, expect, test } from 'vitest'
import { emptied } from '../../src/records/batch-rewriter.js'
import { keyed } from './batches.js'
import { silentClock } from './faults.js'
import { answerTo, batchesOf, offsetsOf, replicate, stored } from './following.js'
import {
  FIRST_SEGMENT,
  flipByte,
  LOG_PATH,
  openDirectory,
  openLog,
  readAll,
  readAt,
  readRecords,
  segmentNames,
  SEGMENTS,
  TOPIC_ID,
} from './open-log.js'
import { SimulatedDisk, systemError } from './simulated-disk.js'

const LARGE = 'x'.repeat(12_000)
const COMPACTS = { compacts: true, maxCompactionLagMs: 10, deleteRetentionMs: 100 }
const OUT_OF_ORDER = 'OUT_OF_ORDER_SEQUENCE_NUMBER'
const run = (count, make) => Array.from({ length: count }, (_, n) => make(n))

async function followerWith(batches, options = {}) {
  const disk = new SimulatedDisk()
  const clock = silentClock()
  const opened = await openLog(disk, { clock, ...options })
  await replicate(opened.log, batches)
  const reopen = async () => {
    disk.cutPower()
    return (await openLog(disk, { clock, ...options })).log
  }
  return { disk, clock, reopen, ...opened }
}

describe('a replicated batch', () => {
  test('is stored byte for byte, and a gap before it counts to its epoch', async () => {
    const batches = [stored(0, 'a=0'), stored(5, 'b=0', { leaderEpoch: 2 }), stored(9, 'c=0')]
    const { disk, log, reopen } = await followerWith(batches)
    expect(segmentNames(disk)).toEqual(['0.log', '1.gaps.log'])
    for (const each of [log, await reopen()]) expect(each.endOfEpoch(1).endOffset).toBe(1)
    const again = await reopen()
    expect(await batchesOf(again)).toEqual(batches)
    expect(await readAt(again, 3, { maxBytes: 1 })).toMatchObject({ nextOffset: 6 })
  })

  test('is refused below the end', async () => {
    const { log } = await followerWith([stored(0, 'a=0 b=0')])
    for (const offset of [0, 1]) {
      expect(() => log.appendReplicated(stored(offset, 'a=0 b=0'))).toThrow(/cannot follow/)
    }
    expect(log.atRest()).toBeUndefined()
  })

  test('may begin below the start of an empty log, where searches do not look', async () => {
    const { log, reopen } = await followerWith([])
    await log.restartAt(11)
    expect(() => log.appendReplicated(stored(10, 'a=0'))).toThrow(/cannot follow/)
    await log.checkpoint()
    await replicate(log, [stored(10, 'a=0 b=1', { baseSequence: 4 })])
    expect(await log.findByTime(0)).toMatchObject({ offset: 11 })
    const again = await reopen()
    expect([again.startOffset, again.lastEpoch, answerTo(again, 6)]).toEqual([11, 0, 12])
  })

  test("moves its producer's sequence, even if it is empty or skips some", async () => {
    const { reopen } = await followerWith([
      stored(0, 'a=0', { baseSequence: 3 }),
      emptied(stored(4, 'a=1 a=2', { baseSequence: 8 })),
    ])
    const log = await reopen()
    expect([3, 4, 10].map((sequence) => answerTo(log, sequence))).toEqual([0, OUT_OF_ORDER, 6])
  })

  test('after a gap outlives a torn successor', async () => {
    const { disk, reopen } = await followerWith([stored(300, 'a=0'), stored(301, 'a=1')])
    const size = stored(0, 'a=0').size
    disk.alter(FIRST_SEGMENT.replace('.log', '.gaps.log'), (bytes) => bytes.fill(0, size, size + 7))
    expect(await offsetsOf(await reopen())).toEqual([300])
  })

  test('after a gap does not count while its offset could still tear', async () => {
    const { disk, log, reopen } = await followerWith([])
    const syncs = disk.hold('sync', /gaps/)
    log.appendReplicated(stored(300, 'a=0'))
    await expect.poll(syncs.count).toBe(1)
    disk.alter(FIRST_SEGMENT.replace('.log', '.gaps.log'), (bytes) => bytes.fill(0, 0, 7))
    expect(await offsetsOf(await reopen())).toEqual([])
  })

  test.each([64, 2 ** 20])(
    'whose delete horizon has passed takes its values along, with a map of %i bytes',
    async (cleanerBufferBytes) => {
      const values = run(6, (n) => keyed(`k${n}=old`))
      const leader = await followerWith([], { policy: COMPACTS })
      for (const batch of [...values, keyed('k0 k1 k2 k3 k4'), keyed('z=0')]) {
        await leader.write(Object.assign(batch, { leaderEpoch: 0 }))
      }
      leader.clock.skip(10)
      await leader.log.tidy()
      const rest = (await batchesOf(leader.log)).slice(1)
      expect(rest[0].deleteHorizonMs).toBe(1110)

      const options = { policy: COMPACTS, segmentBytes: 150, cleanerBufferBytes }
      const { log, clock } = await followerWith(values, options)
      clock.skip(1000)
      await log.tidy()
      await replicate(log, rest)
      clock.skip(10)
      await log.tidy()
      expect((await readRecords(log)).map(({ key }) => key)).toEqual(['k5', 'z'])
    },
  )
})

describe('truncation', () => {
  test('takes whole batches, and rewinds indexes, times and epochs', async () => {
    const batches = run(20, (n) =>
      stored(2 * n, `a=${LARGE} b=${n}`, { timestamp: 100 + n, leaderEpoch: n >> 2 }),
    )
    const { log, logged, directory, disk } = await followerWith(batches, { segmentBytes: 150_000 })
    await log.checkpoint()
    await readAt(log, 14, { maxBytes: 1 })
    await log.truncateTo(15)
    expect(log).toMatchObject({ appendedOffset: 14, lastEpoch: 1, maxTimestamp: 106 })
    expect(await log.findByTime(107)).toBeUndefined()
    const others = run(9, (n) => stored(14 + n, `c=${LARGE.slice(n)}`, { timestamp: 200 + n }))
    await replicate(log, others)
    await directory.close()
    const again = await openLog(disk)
    expect(await batchesOf(again.log)).toEqual([...batches.slice(0, 7), ...others])
    expect(await again.log.findByTime(203)).toMatchObject({ offset: 17 })
    expect([...logged, ...again.logged]).toEqual([])
  })

  test('lets what is left expire by its own timestamps', async () => {
    const batches = [stored(0, 'a=0', { timestamp: 900 }), stored(1, 'a=1', { timestamp: 1000 })]
    const { log } = await followerWith(batches, { policy: { deletes: true, retentionMs: 50 } })
    await log.truncateTo(1)
    await log.tidy()
    expect(log.startOffset).toBe(1)
  })

  test.each([
    ['some that it remembers', 18, 8],
    ['all that it remembers', 12, 2],
    ['all that it ever sent', 10, 0],
  ])('makes a producer that loses %s go on at the first', async (_, offset, sequence) => {
    for (const isRestarted of [false, true]) {
      const batches = run(10, (n) => stored(10 + n, 'a=0', { baseSequence: 50 + n }))
      const { log, reopen } = await followerWith([stored(9, 'a=0'), ...batches])
      await log.checkpoint()
      await log.truncateTo(offset)
      const leader = isRestarted ? await reopen() : log
      const answers = [0, 59, 51 + sequence, 50 + sequence].map((each) => answerTo(leader, each))
      expect(answers).toEqual([OUT_OF_ORDER, OUT_OF_ORDER, OUT_OF_ORDER, offset])
      expect(leader.appendedOffset).toBe(offset + 1)
    }
  })

  test("takes back a producer's newer epoch", async () => {
    const { log } = await followerWith([
      ...run(2, (n) => stored(n, 'a=0', { baseSequence: n })),
      stored(2, 'a=0', { baseSequence: 0, producerEpoch: 1 }),
    ])
    await log.truncateTo(1)
    expect(answerTo(log, 1)).toBe(1)
  })

  test('makes compaction look again at the offsets that it frees', async () => {
    const batches = ['a=0', 'b=0', 'b=1', 'c'].map((text, n) => stored(n, text))
    const { log, clock, disk } = await followerWith(batches, { policy: COMPACTS })
    clock.skip(10)
    await log.tidy()
    await log.truncateTo(2)
    expect([log.durableOffset, ...segmentNames(disk)]).toEqual([1, '0.gaps.log'])
    await replicate(log, [stored(1, 'a=new')])
    clock.skip(10)
    await log.tidy()
    expect(await readAll(log)).toEqual(['new'])
  })

  test('does not bring back a segment that compaction failed to remove', async () => {
    const batches = ['a=0', 'a=1', 'a=2', 'a=3'].map((text, n) => stored(n, text))
    const { log, clock, disk, reopen } = await followerWith(batches, { segmentBytes: 1 })
    log.policy = { ...log.policy, ...COMPACTS, segmentBytes: 1000 }
    disk.failOnce('remove', /02\.log/, systemError('EBUSY', 'unlink'))
    clock.skip(10)
    await log.tidy()
    await log.truncateTo(1)
    expect(await offsetsOf(await reopen())).toEqual([])
  })

  test('removes damaged batches too', async () => {
    const { log, disk } = await followerWith(run(7, (n) => stored(n, 'a=0', { baseSequence: n })))
    disk.alter(FIRST_SEGMENT, flipByte(2 * stored(0, 'a=0').size - 2))
    await log.truncateTo(1)
    expect([await offsetsOf(log), answerTo(log, 6)]).toEqual([[0], 'UNKNOWN_PRODUCER_ID'])
  })

  test('waits for a read that is under way, and holds up what comes after it', async () => {
    const { log, disk, logged } = await followerWith(run(3, (n) => stored(n, `a=${n}`)))
    await log.checkpoint()
    const reads = disk.hold('read', SEGMENTS)
    const before = readAt(log, 0)
    await expect.poll(reads.count).toBe(1)
    const resume = reads.takeOne()
    reads.release()
    const truncated = log.truncateTo(1)
    const [rest, after] = [log.atRest(), readAt(log, 0)]
    expect(() => log.append(keyed('a=3'))).toThrow(/being truncated/)
    // Another log's truncation takes as many steps as this one would.
    await (await followerWith(run(3, (n) => stored(n, 'a=0')))).log.truncateTo(1)
    resume()
    await rest
    expect([log.atRest(), log.durableOffset]).toEqual([undefined, 1])
    await truncated
    expect([(await before).nextOffset, (await after).nextOffset, logged]).toEqual([3, 1, []])
  })

  test('waits for a compaction that is about to put its segment in place', async () => {
    const batches = run(4, (n) => stored(n, `k${n}=0`))
    const { log, disk, clock } = await followerWith(batches, { segmentBytes: 1 })
    log.policy = { ...log.policy, ...COMPACTS, segmentBytes: 1000 }
    const syncs = disk.hold('sync', /compacting/)
    clock.skip(10)
    const tidied = log.tidy()
    await expect.poll(syncs.count).toBe(1)
    const truncated = log.truncateTo(3)
    await (await followerWith(batches, { segmentBytes: 1 })).log.truncateTo(1)
    syncs.release()
    await Promise.all([tidied, truncated])
    expect(await offsetsOf(log)).toEqual([0, 1, 2])
  })

  test('is safe at any step of a compaction, a retention and a checkpoint', async () => {
    const batches = run(8, (n) => stored(n, `k${n}=0`))
    const policy = { ...COMPACTS, deletes: true, retentionBytes: 6 * batches[0].size }
    for (let steps = 0, left = -1; left < 0; steps += 2) {
      const { log, disk, clock, logged, reopen } = await followerWith(batches, { segmentBytes: 1 })
      log.policy = { ...log.policy, ...policy, segmentBytes: 250 }
      let truncated
      left = steps
      disk.trap('any', /./, () => void (left-- === 0 && (truncated = log.truncateTo(4))))
      clock.skip(10)
      await Promise.all([log.tidy(), log.checkpoint()])
      if (left >= 0) return expect(steps).toBeGreaterThan(20)
      await truncated
      expect(logged.filter(({ level }) => level !== 'debug')).toEqual([])
      const again = await reopen()
      expect(await offsetsOf(again)).toEqual([0, 1, 2, 3].slice(again.startOffset))
      expect(again.startOffset).toBeLessThanOrEqual(2)
    }
  })
})

describe('a restart of a log', () => {
  test.each([0, 1, 50])('at offset %i forgets its epochs and producers', async (offset) => {
    const { log, reopen } = await followerWith(run(4, (n) => stored(n, 'a=0', { baseSequence: n })))
    await log.deleteBefore(2)
    await (offset > 2 ? log.restartAt(offset) : log.truncateTo(offset))
    const expected = { startOffset: offset, appendedOffset: offset, lastEpoch: -1, sizeBytes: 0 }
    for (const each of [log, await reopen()]) {
      expect(each).toMatchObject(expected)
      expect(answerTo(each, 3)).toBe('UNKNOWN_PRODUCER_ID')
    }
  })

  test('makes its directory, once a deleted log has given that up', async () => {
    const { directory, disk } = await followerWith([stored(0, 'a=0')])
    const deleted = directory.deletePartition('orders', 0)
    await directory.partitionLog('orders', 0, 'successor').restartAt(5)
    await deleted
    disk.cutPower()
    const reopened = await openDirectory(disk.mount())
    expect(reopened.partitionLog('orders', 0, 'successor').startOffset).toBe(5)
    expect(() => reopened.partitionLog('orders', 0, TOPIC_ID)).toThrow(/another topic/)
  })
})

test('tells its listener when it goes offline with nothing queued', async () => {
  const { log, disk } = await followerWith([stored(0, 'a=0')])
  const errors = []
  log.listener = { highWatermark: 0, onDurable() {}, onDiscarded: (error) => errors.push(error) }
  disk.failOnce('syncDirectory', new RegExp(LOG_PATH), systemError('EIO', 'fsync'))
  await log.checkpoint()
  expect(errors).toEqual([log.failure])
})
