import { expect, test } from 'vitest'
import { wholeBatches } from '../../src/records/batch.js'
import { keyed, recordsIn } from './batches.js'
import { ENDINGS, expectSimulated, silentClock } from './faults.js'
import { batchesOf, replicate } from './following.js'
import { openLog, readAt, readRecords } from './open-log.js'
import { seededRandom, SimulatedDisk } from './simulated-disk.js'

const SEEDS = Number(process.env.ODRADEK_LOG_SEEDS ?? 25)
const STEPS = 80

/** Two logs, of which one leads, and the history that the leader's should be a part of. */
class Pair {
  clock = silentClock()
  epoch = 0
  producerId = 0n
  sequence = 0

  constructor(seed) {
    const random = seededRandom(seed)
    this.below = (limit) => Math.floor(random() * limit)
    this.compacts = seed % 3 !== 0
    // `history` has every batch of a replica's lineage.
    const replica = () => ({ disk: new SimulatedDisk(seed), history: [] })
    this.leader = replica()
    this.follower = replica()
  }

  async open(replica) {
    const policy = { compacts: this.compacts, maxCompactionLagMs: 10, minCleanableRatio: 0 }
    const options = { clock: this.clock, segmentBytes: 100 + this.below(600), policy }
    Object.assign(replica, await openLog(replica.disk, options))
  }

  async produce() {
    const { leader } = this
    const text = () => `k${this.below(6)}=${this.epoch}.${this.sequence}`
    const batch = keyed(Array.from({ length: 1 + this.below(3) }, text).join(' '), {
      ...{ producerId: this.producerId, producerEpoch: 0, baseSequence: this.sequence },
      ...{ leaderEpoch: this.epoch, timestamp: this.below(1000) },
    })
    const end = leader.log.appendedOffset
    expect(await leader.write(batch)).toBe(end)
    this.sequence += batch.recordCount
    leader.history.push(batch)
  }

  /** One fetch, as a broker would answer it and act on the answer. Returns whether it is level. */
  async fetch() {
    const [{ log: leader }, { log }] = [this.leader, this.follower]
    const { durableOffset: offset, lastEpoch } = log
    const end = leader.endOfEpoch(lastEpoch) ?? { leaderEpoch: lastEpoch, endOffset: 0 }
    if (offset < leader.startOffset) await log.restartAt(leader.startOffset)
    else if (lastEpoch >= 0 && (end.leaderEpoch < lastEpoch || end.endOffset < offset)) {
      await log.truncateTo(Math.min(end.endOffset, log.endOfEpoch(end.leaderEpoch)?.endOffset ?? 0))
    } else if (offset > leader.durableOffset) await log.restartAt(leader.startOffset)
    else if (offset === leader.durableOffset) return true
    else {
      const { bytes } = await readAt(leader, offset, { maxBytes: this.below(500) })
      this.follower.history = [...this.leader.history]
      await replicate(log, wholeBatches(bytes))
    }
    return false
  }

  async crashDuringFetch() {
    const { disk } = this.follower
    const ending = ENDINGS[this.below(ENDINGS.length)]
    let left = this.below(25)
    disk.trap('any', /./, () => void (left-- === 0 && disk[ending]()))
    await this.fetch().catch(expectSimulated)
    disk[ending]()
    await this.open(this.follower)
  }

  /** An unclean election: the follower leads with whatever it has. */
  elect() {
    ;[this.leader, this.follower] = [this.follower, this.leader]
    const { log, history } = this.leader
    this.leader.history = history.filter(({ nextOffset }) => nextOffset <= log.durableOffset)
    this.epoch++
    this.producerId++
    this.sequence = 0
  }

  async step() {
    const replica = this.below(2) === 0 ? this.leader : this.follower
    const { log } = this.leader
    const roll = this.below(20)
    if (roll < 8) await this.produce()
    else if (roll < 12) await this.fetch()
    else if (roll < 14) await this.crashDuringFetch()
    else if (roll < 15) this.elect()
    else if (roll < 16) await replica.log.checkpoint()
    else if (roll < 17) await log.deleteBefore(this.below(log.durableOffset >> 1))
    else {
      this.clock.skip(10)
      await replica.log.tidy()
    }
    await this.check(replica)
  }

  /** A log shows only records of its own lineage, and without compaction all of them. */
  async check({ log, history, logged }) {
    const written = history
      .flatMap(({ bytes }) => recordsIn(bytes))
      .filter(({ offset }) => offset >= log.startOffset && offset < log.durableOffset)
    const found = await readRecords(log)
    const offsets = new Set(found.map(({ offset }) => offset))
    expect(found).toEqual(written.filter(({ offset }) => !this.compacts || offsets.has(offset)))
    expect(log.maxTimestamp).toBe(Math.max(-1, ...found.map(({ timestamp }) => timestamp)))
    expect(logged.filter(({ level }) => level === 'error')).toEqual([])
    for (const { nextOffset, leaderEpoch } of await batchesOf(log)) {
      expect(log.epochAt(nextOffset - 1)).toBe(leaderEpoch)
    }
  }
}

test.each(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'a follower ends up with the records and the producer of its leader, with seed %i',
  async (seed) => {
    const pair = new Pair(seed)
    await Promise.all([pair.open(pair.leader), pair.open(pair.follower)])
    for (let step = 0; step < STEPS; step++) await pair.step()
    await pair.produce()
    for (let fetches = 0; !(await pair.fetch()); fetches++) expect(fetches).toBeLessThan(200)
    await pair.check({ ...pair.follower, history: pair.leader.history })

    const { leader, follower } = pair
    follower.disk.cutPowerRoughly()
    await pair.open(follower)
    const last = leader.history.at(-1)
    expect((await batchesOf(follower.log)).at(-1)).toEqual(last)
    expect(follower.log.append(last.copy())).toBe(last.baseOffset)
    pair.leader = follower
    await pair.produce()
  },
)
