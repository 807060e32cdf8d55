import { describe, expect, test } from 'vitest'
import { KafkaError } from '../../src/protocol/errors.js'
import { atEveryStep, ENDINGS, expectSimulated, silentClock } from './faults.js'
import { answerTo, batchesOf, replicate, stored } from './following.js'
import { openLog } from './open-log.js'
import { systemError } from './simulated-disk.js'

/** Batches of two records at these offsets, each in an epoch of its own and from one producer. */
const at = (...offsets) =>
  offsets.map((offset) =>
    stored(offset, `a${offset}=0 b${offset}=0`, { leaderEpoch: offset, baseSequence: offset }),
  )
const PLAIN = at(0, 2, 4, 6, 8, 10, 12, 14)

/**
 * A log holds `batches`, and `act` is interrupted. It may then start and end at any of `between`,
 * and is `outcome` once `act` has resolved.
 */
const SCENARIOS = {
  'copying gaps': {
    batches: [],
    copies: at(300, 302, 600, 900),
    act: (log) => replicate(log, at(300, 302, 600, 900)),
    between: ['0-0', '0-302', '0-304', '0-602'],
    outcome: '0-902',
    isUnsynced: true,
  },
  'copying a batch that begins below the start': {
    batches: [],
    prepare: (log) => log.restartAt(5),
    copies: at(4, 8),
    act: (log) => replicate(log, at(4, 8)),
    between: ['5-5', '5-6'],
    outcome: '5-10',
    isUnsynced: true,
  },
  'truncating across segments': {
    batches: PLAIN,
    act: (log) => log.truncateTo(3),
    between: ['0-16', '0-12', '0-6'],
    outcome: '0-2',
  },
  'truncating at the start of a segment': {
    batches: PLAIN,
    act: (log) => log.truncateTo(12),
    between: ['0-16'],
    outcome: '0-12',
  },
  'truncating a compacted segment': {
    batches: at(0, 4, 8, 10, 12),
    async prepare(log, clock) {
      const { policy } = log
      log.policy = { ...policy, segmentBytes: 10_000, compacts: true, maxCompactionLagMs: 10 }
      clock.skip(10)
      await log.tidy()
      log.policy = policy
    },
    act: (log) => log.truncateTo(7),
    between: ['0-14'],
    outcome: '0-6',
  },
  'truncating the batch that holds the start': {
    batches: [stored(0, 'a=0 b=0 c=0', { baseSequence: 0 }), ...at(4)],
    prepare: (log) => log.deleteBefore(1),
    act: (log) => log.truncateTo(2),
    between: ['1-6', '1-3'],
    outcome: '1-1',
  },
  'restarting lower': {
    batches: PLAIN,
    prepare: (log) => log.deleteBefore(8),
    act: (log) => log.restartAt(3),
    between: ['8-16', '8-12', '8-8'],
    outcome: '3-3',
  },
  'restarting at the start': {
    batches: at(0, 2, 4, 6),
    act: (log) => log.restartAt(0),
    between: ['0-8', '0-6'],
    outcome: '0-0',
  },
  'restarting higher': {
    batches: at(0, 2, 4, 6),
    act: (log) => log.restartAt(50),
    between: ['0-8', '8-8'],
    outcome: '50-50',
  },
  'restarting without a directory': {
    batches: [],
    act: (log) => log.restartAt(50),
    between: ['0-0'],
    outcome: '50-50',
  },
}

const rangeOf = (log) => `${log.startOffset}-${log.durableOffset}`

describe.each(Object.entries(SCENARIOS))('%s', (_, scenario) => {
  const { batches, copies = batches, act, between, outcome, isUnsynced = false } = scenario

  async function prepare(disk, syncWrites) {
    const clock = silentClock()
    const open = async () => (await openLog(disk, { segmentBytes: 280, clock, syncWrites })).log
    const log = await open()
    await replicate(log, batches)
    await scenario.prepare?.(log, clock)
    await log.checkpoint()
    return { log, open }
  }

  /** Returns the last batch, if the log holds any. */
  async function check(log, ranges) {
    expect(ranges).toContain(rangeOf(log))
    const expected = copies.filter(
      ({ nextOffset }) => nextOffset > log.startOffset && nextOffset <= log.durableOffset,
    )
    const hex = (list) => list.map(({ bytes }) => bytes.toString('hex'))
    expect(hex(await batchesOf(log))).toEqual(hex(expected))
    if (expected.length > 0) expect(log.lastEpoch).toBe(expected.at(-1).leaderEpoch)
    return expected.at(-1)
  }

  /** Leads with the log, and checks that a power cut then changes nothing. */
  async function lead(disk, open, log, last) {
    const end = log.durableOffset
    if (last === undefined) log.append(stored(0, 'probe=0', { leaderEpoch: 99 }))
    else {
      const next = last.lastSequence + 1
      // A producer that has lost all that was remembered of it goes on at the first it lost.
      expect(answerTo(log, next + 1)).toBe('OUT_OF_ORDER_SEQUENCE_NUMBER')
      expect(answerTo(log, next)).toBe(end)
    }
    await log.atRest()
    disk.cutPowerRoughly()
    return open()
  }

  test.each([true, false])('survives a crash at every step, with syncWrites %s', async (syncs) => {
    for (const ending of syncs ? ENDINGS : ['cutPower', 'cutPowerRoughly']) {
      await atEveryStep(async (disk, arm) => {
        const { log, open } = await prepare(disk, syncs)
        arm(() => disk[ending]())
        const isDone = await act(log).then(() => syncs || !isUnsynced, expectSimulated)
        disk[ending]()
        const second = await open()
        const last = await check(second, isDone ? [outcome] : [...between, outcome])
        if (ending !== 'kill' && ending !== 'cutPowerRoughly') return
        // What a start has shown must not rest on anything that was left unsynced.
        const end = second.durableOffset
        disk.cutPower()
        const same = await open()
        expect(rangeOf(same)).toBe(rangeOf(second))
        const third = await lead(disk, open, same, last)
        expect(syncs ? [end + 1] : [end, end + 1]).toContain(third.durableOffset)
      })
    }
  })

  const failing = (code) => () => Promise.reject(systemError(code, 'open'))
  test.each([
    ['no room for bytes', /./, (disk) => void (disk.freeBytes = 0)],
    ['no room for a name', /open|rename/, failing('ENOSPC')],
    ['no descriptor', /open|syncDirectory/, failing('EMFILE')],
  ])('is done, undone or offline with %s at any step', async (problem, kinds, fault) => {
    await atEveryStep(async (disk, arm, disarm) => {
      const { log, open } = await prepare(disk, true)
      const before = rangeOf(log)
      arm(({ kind }) => kinds.test(kind) && fault(disk))
      const error = await act(log).catch((reason) => reason)
      disarm()
      disk.freeBytes = Infinity
      if (error !== undefined && !isUnsynced) {
        expect(error).toBeInstanceOf(KafkaError)
        // Only a log that has no directory yet needs room.
        if (problem === 'no room for bytes') expect(batches).toEqual([])
      }
      if (log.failure !== undefined) {
        disk.cutPowerRoughly()
        return void (await check(await open(), [...between, outcome]))
      }
      const last = await check(log, error ? (isUnsynced ? between : [before]) : [outcome])
      const end = log.durableOffset
      expect((await lead(disk, open, log, last)).durableOffset).toBe(end + 1)
    })
  })
})
