import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { BatchBuilder } from '../../src/records/batch-builder.js'
import { Attribute, wholeBatches } from '../../src/records/batch.js'
import { codecs } from '../../src/records/compression/index.js'
import { RecordCursor } from '../../src/records/record-cursor.js'
import { sipHash } from '../../src/storage/compaction/sip-hash.js'
import { MemoryFileSystem } from '../../src/storage/memory-file-system.js'
import { batchOf, keyed, recordsIn } from './batches.js'
import { LogModel } from './log-model.js'
import {
  flipByte,
  LOG_PATH,
  manualClock,
  openLog,
  readAt,
  readBytes,
  readRecords,
  segmentNames,
} from './open-log.js'
import { seededRandom, SimulatedDisk } from './simulated-disk.js'

test.each([
  [0, 'a3817f04ba25a8e66df67214c7550293'],
  [1, '82dc94d86f80390a99b0675c5a2af08b'],
  [7, 'af7a4cef1bdfc3463a982ff312e9d8a3'],
  [8, '8e3f12846490f86f8dcdd486865559af'],
  [15, '0091d24792c4646389f7d514be6d9c7f'],
  [63, '71d2d9e9880c3d07faf9b749d7f8f439'],
  [300, 'd046af7c9f365ac0310db1b7f8d06358'],
])("hashes %i bytes as OpenSSL's SipHash does", (length, expected) => {
  const secret = new Int32Array(Uint8Array.from({ length: 16 }, (_, index) => index).buffer)
  const hash = new Int32Array(4)
  sipHash(
    secret,
    Uint8Array.from({ length }, (_, index) => index * 37 + 200),
    hash,
  )
  expect(Buffer.from(hash.buffer).toString('hex')).toBe(expected)
})

const POLICY = { compacts: true, segmentMs: 10, deleteRetentionMs: 100, minCleanableRatio: 0 }

/** A compacted log that holds `batches`, each a batch or text for `keyed`. */
async function stage(batches, policy = {}, options = {}) {
  const disk = new SimulatedDisk()
  const clock = manualClock()
  const reopen = () => openLog(disk, { clock, policy: { ...POLICY, ...policy }, ...options })
  const opened = await reopen()
  for (const each of batches) await opened.write(typeof each === 'string' ? keyed(each) : each)
  const after = async (ms) => {
    clock.advance(ms)
    await opened.log.tidy()
    return contentOf(opened.log)
  }
  return { disk, clock, reopen, after, ...opened }
}

async function contentOf(log) {
  const describeOne = ({ offset, key, value }) =>
    `${offset}:${key}${value === null ? '' : `=${value}`}`
  return (await readRecords(log)).map(describeOne).join(' ')
}

describe('what stays', () => {
  test('is the latest value of each key, an empty key included, and nothing without a key', async () => {
    const { after } = await stage(['a=0 b=0 =0', batchOf(['keyless']), 'a=1 =1', 'c=0'])
    expect(await after(10)).toBe('1:b=0 4:a=1 5:=1 6:c=0')
  })

  test('includes a tombstone until its time has passed since it was first cleaned', async () => {
    const { directory, clock, after, reopen } = await stage(['a=0 b=0', 'a'])
    expect(await after(5000)).toBe('1:b=0 2:a')
    expect(await after(99)).toBe('1:b=0 2:a')
    await directory.close()
    const { log } = await reopen()
    clock.advance(0)
    clock.advance(1)
    await expect.poll(() => contentOf(log)).toBe('1:b=0')
  })

  test('includes a tombstone that only a later pass over its batch has got to', async () => {
    const twoKeys = { cleanerBufferBytes: 48 }
    const { after } = await stage(['a=0', 'b=0 c=0 d=0 a'], { deleteRetentionMs: 0 }, twoKeys)
    expect(await after(10)).toBe('1:b=0 2:c=0 3:d=0 4:a')
  })

  test.each(Object.entries(codecs))(
    'keeps its timestamps and its %s, in small and large batches',
    async (_, codec) => {
      const random = seededRandom(1)
      const records = Array.from({ length: 1500 }, (_, n) => ({
        key: `key ${n % 1000}`,
        value: n % 7 === 0 ? null : String(random()).repeat(40),
        timestamp: Math.floor(random() * 2 ** 41),
      }))
      const batches = [records.slice(0, 1490), records.slice(1490)].map((each) =>
        batchOf(each, { codec }),
      )
      const { log, after } = await stage([
        batchOf([records[0], { ...records[1], key: 'k' }], { codec }),
        ...batches,
      ])
      await after(10)
      const expected = records.map((record, n) => ({ ...record, offset: n + 2 })).slice(500)
      expect((await readRecords(log)).slice(1)).toEqual(expected)
      expect(wholeBatches(await readBytes(log)).map((batch) => batch.compressionId)).toEqual(
        Array(3).fill(codec.id),
      )
    },
  )

  test('keeps its headers and its log-append time', async () => {
    const builder = new BatchBuilder(Buffer.alloc(200))
    const record = {
      timestamp: 5,
      key: Buffer.from('a'),
      value: null,
      headers: Buffer.from([2, 2, 104, 2, 118]),
    }
    for (let n = 0; n < 2; n++) builder.tryAppend(record, 200)
    const stamped = builder.finish()
    stamped.stampAppendTime(777)
    const { log, after } = await stage([stamped])
    expect(await after(10)).toBe('1:a')
    const [batch] = wholeBatches(await readBytes(log))
    const cursor = new RecordCursor(batch)
    cursor.next()
    expect([batch.hasLogAppendTime, cursor.timestamp, cursor.headers()]).toEqual([
      true,
      777,
      [['h', Buffer.from('v')]],
    ])
  })

  test("includes the headers of the batches that a producer may repeat, and of the log's last", async () => {
    const from = (baseSequence) => ({ producerId: 7n, producerEpoch: 0, baseSequence })
    const batches = [keyed('a=0', from(0)), keyed('a=1 a=2', from(1)), 'a=3', 'b']
    const { disk, log, after, reopen } = await stage(batches)
    await after(10)
    await after(100)
    expect(wholeBatches(await readBytes(log))).toMatchObject([
      { baseOffset: 0, nextOffset: 1, recordCount: 0, producerId: 7n, lastSequence: 0 },
      { baseOffset: 1, nextOffset: 3, recordCount: 0, producerId: 7n, lastSequence: 2 },
      { baseOffset: 3, recordCount: 1 },
      { nextOffset: 5, recordCount: 0 },
    ])
    disk.cutPower()
    disk.remove(`${LOG_PATH}/checkpoint.json`)
    const { write } = await reopen()
    expect(await write(keyed('c=0', from(3)))).toBe(5)
    expect(await write(keyed('a=0', from(0)))).toBe(0)
  })

  test("includes a transaction's batches, which supersede nothing", async () => {
    const { transactional, control } = Attribute
    const opaque = [transactional, transactional | control].map((attributes) =>
      keyed('a=t b=t', { attributes }),
    )
    const { after } = await stage(['a=0 b=0', ...opaque, 'b=1'])
    expect(await after(10)).toBe('0:a=0 2:a=t 3:b=t 4:a=t 5:b=t 6:b=1')
  })
})

describe('the time for it', () => {
  test('comes when enough of the log is dirty, which a restart remembers', async () => {
    const { clock, directory, write, after, reopen } = await stage(['a=0', 'b=0', 'c=0'], {
      minCleanableRatio: 0.4,
    })
    await after(10)
    await write(keyed('a=1'))
    await directory.close()
    const second = await reopen()
    clock.advance(10)
    await second.log.tidy()
    expect(await contentOf(second.log)).toBe('0:a=0 1:b=0 2:c=0 3:a=1')
    await second.write(keyed('b=1'))
    clock.advance(10)
    await second.log.tidy()
    expect(await contentOf(second.log)).toBe('2:c=0 3:a=1 4:b=1')
  })

  test('comes at the maximum lag, without a write, however little is dirty', async () => {
    const policy = { segmentMs: Infinity, maxCompactionLagMs: 50, minCleanableRatio: 1 }
    const { clock, log, write, after } = await stage(['a=0 b=0'], policy)
    await after(50)
    await write(keyed('a=1'))
    expect(await after(49)).toBe('0:a=0 1:b=0 2:a=1')
    clock.advance(1)
    await expect.poll(() => contentOf(log)).toBe('1:b=0 2:a=1')
  })

  test('waits for the minimum lag and the high watermark', async () => {
    const { log, after } = await stage(['a=0', 'a=1', 'a=2'], {
      minCompactionLagMs: 500,
      segmentBytes: 1,
    })
    expect(await after(499)).toBe('0:a=0 1:a=1 2:a=2')
    log.listener = { ...log.listener, highWatermark: 2 }
    expect(await after(1)).toBe('1:a=1 2:a=2')
  })

  test('does not keep old records from expiring by merging them with new ones', async () => {
    const { clock, log, write, after } = await stage([], { deletes: true, retentionMs: 100 })
    for (let n = 0; n < 12; n++) {
      await write(keyed(`${n}=v`, { timestamp: clock.now() }))
      await after(20)
    }
    expect(log.startOffset).toBeGreaterThan(0)
    expect(log.startOffset).toBeLessThanOrEqual(8)
  })
})

describe('the files', () => {
  test('are merged when they are small, and left alone when nothing in them changes', async () => {
    const batches = [`big=${'v'.repeat(300)}`, ...Array(20).fill('a=0')]
    const { disk, after } = await stage(batches, { segmentBytes: 300 })
    await after(10)
    expect(segmentNames(disk)).toEqual(['0.log', '1.21.1.log'])
  })

  test('are read past gaps and past batches without records', async () => {
    const idempotent = keyed('b=1', { producerId: 7n, producerEpoch: 0, baseSequence: 0 })
    const { log, after } = await stage(['a=0', 'b=0', idempotent, 'c=0', 'b=2', 'c=1'], {
      segmentBytes: 1,
    })
    await after(10)
    const read = await readAt(log, 1)
    expect([wholeBatches(read.bytes).length, read.nextOffset]).toEqual([2, 5])
    expect(await readAt(log, 3, { endOffset: 4 })).toMatchObject({ nextOffset: 4 })
  })

  test.each([
    ['a record', flipByte(65)],
    ['an offset that now lies ahead', (bytes) => (bytes.writeUInt8(4, 7), bytes)],
    ['an offset beyond the segment', flipByte(3)],
  ])('still show damage to %s', async (_, damage) => {
    const { disk, log, after } = await stage(['a=0', 'a=1', 'b=0', 'c=0', 'd=0'])
    await after(10)
    disk.alter(`${LOG_PATH}/00000000000000000000.5.1.log`, damage)
    await expect(readAt(log, 0, { maxBytes: 1 })).rejects.toMatchObject({ code: 'CORRUPT_MESSAGE' })
  })

  test('are left as they are when one is damaged', async () => {
    const { disk, clock, log, logged } = await stage(['a=0', 'a=1'])
    disk.alter(`${LOG_PATH}/00000000000000000000.log`, flipByte(-2))
    clock.advance(10)
    await log.tidy()
    await log.tidy()
    expect(logged.filter(({ level }) => level === 'warn')).toMatchObject([
      { err: { code: 'DATA_DAMAGED' } },
    ])
    expect(segmentNames(disk)).toEqual(['0.log'])
  })

  test('are compacted again once the damaged records have been deleted', async () => {
    const { disk, log, after } = await stage(['a=0', 'b=0', 'b=1'])
    disk.alter(`${LOG_PATH}/00000000000000000000.log`, flipByte(65))
    await log.deleteBefore(1)
    expect(await after(10)).toBe('2:b=1')
  })

  test('serve a read that began before they were replaced', async () => {
    const { disk, clock, log } = await stage(['a=0', 'a=1'])
    const reads = disk.hold('read', /0\.log$/)
    const read = readAt(log, 0)
    await expect.poll(reads.count).toBe(1)
    clock.advance(10)
    const tidied = log.tidy()
    const resume = reads.takeOne()
    reads.release()
    await expect.poll(() => contentOf(log)).toBe('1:a=1')
    resume()
    expect(recordsIn((await read).bytes)).toHaveLength(2)
    await tidied
    expect(segmentNames(disk)).toEqual(['0.2.1.log'])
  })

  test.each([
    ['a shutdown', ({ directory }) => directory.close(), ['0.log']],
    [
      'a new policy',
      ({ log }) => void (log.policy = { ...log.policy, compacts: false }),
      ['0.log'],
    ],
    ['deleting the records', ({ log }) => log.deleteBefore(2), []],
  ])('are not replaced after %s', async (_, interrupt, names) => {
    const opened = await stage(['a=0', 'a=1'])
    const syncs = opened.disk.hold('sync', /compacting/)
    opened.clock.advance(10)
    const tidied = opened.log.tidy()
    await expect.poll(syncs.count).toBe(1)
    const interrupted = interrupt(opened)
    syncs.release()
    await Promise.all([tidied, interrupted])
    await expect.poll(() => segmentNames(opened.disk)).toEqual(names)
    expect(opened.disk.namesIn(LOG_PATH)).not.toContain('compacting.tmp')
  })
})

test.each([
  ['many small records', Array(3200).fill('a=0'), 300],
  ['a few long keys', Array(30).fill(`${'a'.repeat(100_000)}=0`), 40],
])('gives the event loop turns within one batch of %s', async (_, records, minTurns) => {
  // It never waits, so every turn is the compaction's own doing.
  const fileSystem = new MemoryFileSystem()
  let [ticks, turns, nowMs] = [0, 0, 1000]
  const defer = (callback) => (turns++, void setImmediate(callback))
  const clock = { ...manualClock(), now: () => nowMs, monotonic: () => ticks++, defer }
  const { log, write } = await openLog({ mount: () => fileSystem }, { clock, policy: POLICY })
  await write(keyed(records.join(' ')))
  nowMs += 10
  await log.tidy()
  expect(await contentOf(log)).toBe(`${records.length - 1}:${records[0]}`)
  expect(turns).toBeGreaterThan(minTurns)
})

test('agrees with a model through writes, deletions and crashes that overlap it', async () => {
  const record = fc.record({
    key: fc.nat(11).map(String),
    value: fc.option(
      fc
        .oneof({ arbitrary: fc.nat(30), weight: 8 }, { arbitrary: fc.constant(20_000), weight: 1 })
        .map((length) => 'v'.repeat(length)),
      { freq: 4 },
    ),
    timestamp: fc.nat(1000),
  })
  const step = fc.record({
    records: fc.array(record, { minLength: 1, maxLength: 5 }),
    codec: fc.constantFrom(undefined, undefined, codecs.snappy),
    action: fc.constantFrom('wait', 'wait', 'write', 'write', 'write', 'check', 'delete', 'crash'),
    amount: fc.nat(60),
  })
  const scenario = fc.record({
    seed: fc.nat(),
    steps: fc.array(step, { minLength: 5, maxLength: 40, size: 'max' }),
    segmentBytes: fc.constantFrom(1, 400, 100_000),
    cleanerBufferBytes: fc.constantFrom(48, 100, 10_000),
    maxBytes: fc.constantFrom(1, 200, 2 ** 20),
  })
  const property = fc.asyncProperty(scenario, async ({ seed, steps, maxBytes, ...settings }) => {
    const disk = new SimulatedDisk(seed)
    const model = new LogModel()
    let [clock, opened] = [manualClock(), undefined]
    const open = async () => {
      clock = manualClock(clock.now())
      opened = await openLog(disk, { ...settings, clock, policy: POLICY, checkpointIntervalMs: 50 })
    }
    await open()
    for (const { records, codec, action, amount } of steps) {
      await model.write(opened, batchOf(records, { codec }))
      const { log } = opened
      if (action === 'wait') clock.advance(amount)
      if (action === 'delete')
        await model.deleteBefore(
          opened,
          Math.min(log.durableOffset, log.startOffset + (amount % 9)),
        )
      if (action === 'check') await log.tidy()
      if (action === 'crash') {
        disk.cutPowerRoughly()
        await open()
      }
      if (action === 'check' || action === 'crash')
        await model.check(opened, { limits: { maxBytes } })
    }
    for (let round = 0; round < 4; round++) {
      clock.advance(100)
      await opened.log.tidy()
    }
    const found = await model.check(opened, { limits: { maxBytes } })
    expect(found).toHaveLength(
      new Set(found.filter(({ value }) => value !== null).map(({ key }) => key)).size,
    )
    for (const { timestamp } of found) {
      const expected = found.find((each) => each.timestamp > timestamp)
      expect((await opened.log.findByTime(timestamp + 1))?.offset).toBe(expected?.offset)
    }
    await opened.directory.close()
    expect(opened.logged.filter(({ message }) => /Could not|offline/.test(message))).toEqual([])
  })
  await fc.assert(property, { numRuns: 60 })
})
