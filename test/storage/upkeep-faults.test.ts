import { describe, expect, test } from 'vitest'
import { keyed } from './batches.js'
import { atEveryStep, ENDINGS, expectSimulated, silentClock } from './faults.js'
import { LogModel } from './log-model.js'
import { LOG_PATH, openDirectory, openLog, readAll, writerFor } from './open-log.js'
import { systemError } from './simulated-disk.js'

/** Each has batches to begin with, and then does what the faults interrupt. */
const SCENARIOS = {
  rolling: {
    policy: { segmentBytes: 150, segmentMs: 10 },
    batches: ['a=0'],
    async act(opened, model, clock) {
      clock.skip(10)
      for (const text of ['a=1', 'a=2', 'a=3']) await model.write(opened, keyed(text))
    },
  },
  retention: {
    policy: { segmentBytes: 1, deletes: true, retentionBytes: 1, retentionMs: 100 },
    batches: ['a=0', 'a=1', 'a=2'],
    async act(opened, model, clock) {
      model.allowedStart = 2
      await opened.log.tidy()
      model.promisedStart = opened.log.startOffset
      clock.skip(100)
      if (opened.log.failure === undefined) model.allowedStart = 3
      await opened.log.tidy()
      model.promisedStart = opened.log.startOffset
      await model.write(opened, keyed('a=3', { timestamp: 2000 }))
    },
  },
  'deleting records': {
    policy: { segmentBytes: 170 },
    batches: ['a=0 a=1', 'a=2', 'a=3 a=4', 'a=5'],
    async act(opened, model) {
      for (const offset of [1, 4, 6]) await model.deleteBefore(opened, offset)
      await model.write(opened, keyed('a=6'))
    },
  },
  compaction: {
    policy: { segmentBytes: 200, compacts: true, maxCompactionLagMs: 10, deleteRetentionMs: 10 },
    // The tombstone of `a` is two segments after its value, and the map takes two passes.
    cleanerBufferBytes: 64,
    batches: ['a=0 b=0 c=0', 'd=0 c=1', `e=${'long'.repeat(30)}`, 'a b=1', 'd=1'],
    async act({ log }, _, clock) {
      for (let round = 0; round < 2; round++) {
        clock.skip(10)
        await log.tidy()
      }
    },
    outcome: [4, 5, 7, 8],
  },
}

describe.each(Object.entries(SCENARIOS))('%s', (_, { batches, act, outcome, ...settings }) => {
  async function prepare(disk, syncWrites) {
    const clock = silentClock()
    const open = () => openLog(disk, { ...settings, clock, syncWrites })
    const opened = await open()
    const model = new LogModel()
    for (const text of batches) await model.write(opened, keyed(text))
    return { clock, open, opened, model }
  }

  test.each([true, false])(
    'survives a crash at every step, with syncWrites %s',
    async (isSynced) => {
      for (const ending of ENDINGS) {
        await atEveryStep(async (disk, arm) => {
          const { clock, open, opened, model } = await prepare(disk, isSynced)
          arm(() => disk[ending]())
          await act(opened, model, clock).catch(expectSimulated)
          disk[ending]()
          const second = await open()
          const shown = await model.check(second, { isSynced })
          expect(
            disk.namesIn(LOG_PATH).filter((name) => /start|compacting/.test(name)),
          ).toHaveLength(1)
          if (ending !== 'kill') return
          // What a start has shown must not rest on anything that the killed process left unsynced.
          model.promisedStart = second.log.startOffset
          disk.cutPowerKeepingRemovals()
          expect(await model.check(await open(), { isSynced })).toEqual(shown)
        })
      }
    },
  )

  const failing = (code) => () => Promise.reject(systemError(code, 'open'))
  test.each([
    ['no room for bytes', /write/, (disk) => void (disk.freeBytes = 0)],
    ['no room for a name', /open|rename/, failing('ENOSPC')],
    ['no descriptor', /open|syncDirectory/, failing('EMFILE')],
  ])('loses nothing, and carries on, with %s at any step', async (_, kinds, fault) => {
    await atEveryStep(async (disk, arm, disarm) => {
      const { clock, open, opened, model } = await prepare(disk, true)
      arm(({ kind }) => kinds.test(kind) && fault(disk))
      await act(opened, model, clock).catch(expectSimulated)
      disarm()
      disk.freeBytes = Infinity
      await model.check(opened)
      if (outcome !== undefined) {
        clock.advance(60_000)
        await act(opened, model, clock)
        expect((await model.check(opened)).map(({ offset }) => offset)).toEqual(outcome)
      }
      await model.write(opened, keyed('z=last', { timestamp: 2000 }))
      disk.cutPowerRoughly()
      await model.check(await open())
    })
  })
})

test.each(ENDINGS)(
  'deletion leaves the whole old log, none, or the new one after %s at any step',
  async (ending) => {
    const successor = 'successor'
    for (const isRecreated of [false, true]) {
      await atEveryStep(async (disk, arm) => {
        const { directory, write } = await openLog(disk, { segmentBytes: 1 })
        for (const text of ['a=0', 'a=1', 'a=2']) await write(keyed(text))
        arm(() => disk[ending]())
        const deleted = directory.deletePartition('orders', 0)
        let isAcknowledged = false
        if (isRecreated) {
          const written = writerFor(directory.partitionLog('orders', 0, successor))(keyed('a=new'))
          await written.then(() => (isAcknowledged = true), expectSimulated)
        }
        await deleted
        disk[ending]()

        const reopened = await openDirectory(disk.mount())
        const { topicId = successor } = reopened.storedPartitions()[0] ?? {}
        const found = [topicId, ...(await readAll(reopened.partitionLog('orders', 0, topicId)))]
        const unfinished = isAcknowledged ? [] : [['topic-id', '0', '1', '2'], ['successor']]
        expect([['successor', 'new'], ...unfinished]).toContainEqual(found)
        await reopened.close()
        expect(disk.namesIn('/data').filter((name) => name.includes('deleted'))).toEqual([])
      })
    }
  },
)
