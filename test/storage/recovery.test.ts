import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { batchOf, sequenced, valuesIn } from './batches.js'
import {
  FIRST_SEGMENT,
  flipByte,
  LOG_PATH,
  openLog,
  readAll,
  readAt,
  SEGMENTS,
} from './open-log.js'
import { SimulatedDisk } from './simulated-disk.js'

const LARGE = 'x'.repeat(20_000)

/** A disk whose log has `checkpointed` before its recovery point and `tail` after it. */
async function crashedDisk(checkpointed, tail, options = {}) {
  const disk = new SimulatedDisk()
  const { log, write } = await openLog(disk, options)
  for (const value of checkpointed) await write(batchOf([value]))
  await log.checkpoint()
  for (const value of tail) await write(batchOf([value]))
  disk.cutPower()
  disk.steps = []
  return disk
}

describe('a torn tail', () => {
  test.each([
    ['cut short', (bytes) => bytes.subarray(0, -3)],
    ['garbled', flipByte(-3)],
    ['at a wrong offset', flipByte(-66)],
    ['of an absurd length', flipByte(-60)],
  ])('is removed, with a warning, when its last batch is %s', async (_, tear) => {
    const disk = await crashedDisk(['a'], ['b', 'c'])
    disk.alter(FIRST_SEGMENT, tear)
    const { write, logged } = await openLog(disk)
    expect(logged).toMatchObject([{ level: 'warn', path: FIRST_SEGMENT, offset: 2 }])
    expect(await write(batchOf(['d']))).toBe(2)
    expect(valuesIn(disk.contentOf(FIRST_SEGMENT))).toEqual(['a', 'b', 'd'])
  })

  test('is synced before it is shown, if a killed process left it whole', async () => {
    const disk = new SimulatedDisk()
    const { log } = await openLog(disk)
    const syncs = disk.hold('sync', SEGMENTS)
    log.append(batchOf(['unsynced']))
    await expect.poll(syncs.count).toBe(1)
    disk.kill()
    expect(await readAll((await openLog(disk)).log)).toEqual(['unsynced'])
    disk.cutPower()
    expect(await readAll((await openLog(disk)).log)).toEqual(['unsynced'])
  })

  test('is all that a restart reads', async () => {
    const disk = await crashedDisk(Array(50).fill(LARGE), ['tail'], { segmentBytes: 300_000 })
    const { log } = await openLog(disk)
    expect(log.durableOffset).toBe(51)
    expect(disk.stepsOf('read', SEGMENTS)).toMatchObject([{ bytes: batchOf(['tail']).size }])
  })

  test('is checkpointed by itself in time', async () => {
    const disk = new SimulatedDisk()
    const { write } = await openLog(disk, { checkpointIntervalMs: 1 })
    await write(batchOf(['a']))
    await expect.poll(() => disk.namesIn(LOG_PATH)).toContain('checkpoint.json')
  })
})

describe('damage', () => {
  const segment = (offset) => `${LOG_PATH}/${String(offset).padStart(20, '0')}.log`

  test.each([
    [
      'a segment shorter than its recovery point',
      (disk) => disk.alter(segment(1), (b) => b.subarray(1)),
    ],
    ['a missing segment before the recovery point', (disk) => disk.remove(segment(0))],
    ['a missing segment after it', (disk) => disk.remove(segment(2))],
    [
      'a bad batch in a segment that has a successor',
      (disk) => disk.alter(segment(2), flipByte(-2)),
    ],
    ['a garbled checkpoint', (disk) => disk.alter(`${LOG_PATH}/checkpoint.json`, flipByte(70))],
  ])('refuses to start on %s, and cuts nothing', async (_, damage) => {
    const disk = await crashedDisk(['a', 'b'], ['c', 'd'], { segmentBytes: 1 })
    damage(disk)
    await expect(openLog(disk)).rejects.toMatchObject({
      code: 'DATA_DAMAGED',
      message: expect.stringContaining(LOG_PATH),
    })
    expect(disk.stepsOf('truncate', SEGMENTS)).toEqual([])
  })

  test('before the recovery point is reported when read, and the rest is served', async () => {
    const disk = await crashedDisk(['a', 'b', 'c'], [])
    disk.alter(FIRST_SEGMENT, flipByte(2 * batchOf(['a']).size - 2))
    const { log, logged } = await openLog(disk)
    expect(valuesIn((await readAt(log, 0)).bytes)).toEqual(['a'])
    await expect(readAt(log, 1)).rejects.toMatchObject({ code: 'CORRUPT_MESSAGE' })
    await expect(readAt(log, 1)).rejects.toThrow(/no intact batch at byte 69/)
    expect(valuesIn((await readAt(log, 2)).bytes)).toEqual(['c'])
    expect(logged).toMatchObject([{ level: 'error' }])
  })

  test.each([
    ['missing', (disk, path) => disk.remove(path)],
    ['garbled', (disk, path) => disk.alter(path, flipByte(14))],
  ])('to indexes is repaired from the log when they are %s', async (_, damage) => {
    const disk = await crashedDisk(Array(12).fill(LARGE), [], { segmentBytes: 130_000 })
    const paths = disk
      .namesIn(LOG_PATH)
      .filter((name) => name.endsWith('.sparse'))
      .map((name) => `${LOG_PATH}/${name}`)
    const contents = () => paths.map((path) => disk.contentOf(path))
    const original = contents()
    expect(paths).toHaveLength(2)
    for (const path of paths) damage(disk, path)
    const { log } = await openLog(disk)
    for (const offset of [3, 10]) {
      expect(await readAt(log, offset, { maxBytes: 1 })).toMatchObject({ nextOffset: offset + 1 })
    }
    expect(contents()).toEqual(original)
  })

  test('to a checkpoint is repaired by deleting it', async () => {
    const disk = await crashedDisk(['a', LARGE, LARGE, 'b'], ['c'], { segmentBytes: 50_000 })
    disk.remove(`${LOG_PATH}/checkpoint.json`)
    expect(await readAll((await openLog(disk)).log)).toEqual(['a', LARGE, LARGE, 'b', 'c'])
  })
})

describe('a crash at any step', () => {
  const life = fc.record({
    steps: fc.nat(120),
    ending: fc.constantFrom('kill', 'cutPower', 'cutPowerRoughly', 'cutPowerRoughly'),
    freeBytes: fc.oneof(fc.constant(Infinity), fc.constant(Infinity), fc.nat(60_000)),
  })
  const scenario = fc.record({
    seed: fc.nat(),
    lives: fc.array(life, { minLength: 1, maxLength: 6 }),
    sizes: fc.array(fc.oneof(fc.nat(50), fc.nat(25_000)), { minLength: 30, maxLength: 30 }),
    inFlight: fc.integer({ min: 1, max: 5 }),
    segmentBytes: fc.integer({ min: 1, max: 120_000 }),
    maxWriteBytes: fc.constantFrom(Infinity, 9000),
  })

  /** Runs `work` in one process after another, each of which dies after some steps on the disk. */
  async function live(disk, lives, options, work) {
    for (const { steps, ending, freeBytes } of lives) {
      let left = steps
      disk.freeBytes = freeBytes
      disk.trap('any', /./, () => void (left-- === 0 && disk[ending]()))
      try {
        await work(await openLog(disk, { ...options, checkpointIntervalMs: 0 }))
      } catch (error) {
        if (!/simulated/.test(error.message)) throw error
      }
      if (left >= 0) disk[ending]()
    }
    disk.freeBytes = Infinity
    return openLog(disk, options)
  }

  test('loses nothing acknowledged, and stores nothing twice when the producer retries', async () => {
    const property = fc.asyncProperty(
      scenario,
      async ({ seed, lives, sizes, inFlight, ...rest }) => {
        const disk = new SimulatedDisk(seed)
        disk.maxWriteBytes = rest.maxWriteBytes
        const values = sizes.map((size, index) => `${index}:`.padEnd(size, 'v'))
        let acknowledged = 0
        let shown = 0
        async function produce({ log, write }) {
          expect(log.durableOffset).toBeGreaterThanOrEqual(Math.max(acknowledged, shown))
          shown = log.durableOffset
          while (acknowledged < values.length) {
            const first = acknowledged
            const window = values.slice(first, first + inFlight)
            const offsets = await Promise.all(
              window.map((value, n) => write(sequenced(7, first + n, [value]))),
            )
            expect(offsets).toEqual(window.map((_, n) => first + n))
            acknowledged += window.length
          }
        }
        const last = await live(disk, lives, { segmentBytes: rest.segmentBytes }, produce)
        await produce(last)
        expect(await readAll(last.log)).toEqual(values)
      },
    )
    await fc.assert(property, { numRuns: 400 })
  })

  test('loses nothing that the next process builds on what a killed one left unsynced', async () => {
    const options = { segmentBytes: 1 }
    const work = ({ write }) => Promise.all([write(batchOf(['a'])), write(batchOf(['b']))])
    for (let steps = 0; steps < 50; steps++) {
      const disk = new SimulatedDisk()
      const killed = { steps, ending: 'kill', freeBytes: Infinity }
      const { log, write } = await live(disk, [killed], options, work)
      log.policy = { ...log.policy, segmentBytes: Infinity }
      await write(batchOf(['acknowledged']))
      const shown = await readAll(log)
      disk.cutPower()
      expect(await readAll((await openLog(disk)).log)).toEqual(shown)
    }
  })

  test('leaves a prefix of the log, and no damage, when syncing is off', async () => {
    const property = fc.asyncProperty(scenario, async ({ seed, lives, sizes, segmentBytes }) => {
      const disk = new SimulatedDisk(seed)
      const values = sizes.map((size, index) => `${index}:`.padEnd(size, 'v'))
      async function produce({ log, write }) {
        for (const value of values.slice(log.durableOffset)) await write(batchOf([value]))
      }
      const { log } = await live(disk, lives, { segmentBytes, syncWrites: false }, produce)
      expect(await readAll(log)).toEqual(values.slice(0, log.durableOffset))
    })
    await fc.assert(property, { numRuns: 200 })
  })
})
