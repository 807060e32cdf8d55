import { expect, test, vi } from 'vitest'
import { FetchSessionCache, NO_SESSION } from '../../src/broker/fetch/session-cache.js'
import { FetchSession } from '../../src/broker/fetch/session.js'
import { steppedClock } from './stepped-clock.js'

function sessionOf(size) {
  const session = Object.assign(new FetchSession(true), { size })
  vi.spyOn(session, 'close')
  return session
}

test('bounds the partitions of all sessions, and evicts only if that makes room', () => {
  const clock = steppedClock()
  const cache = new FetchSessionCache(1000, clock, () => 0.5)
  const [stale, busy] = [sessionOf(100_000), sessionOf(150_000)]
  const ids = [cache.add(stale, false, {}), cache.add(busy, true, {})]
  expect(ids.map((id) => cache.find(id))).toEqual([stale, busy])
  expect(cache.add(sessionOf(1), false, {})).toBe(NO_SESSION)

  clock.advance(121_000)
  cache.touch(ids[1])
  expect(cache.add(sessionOf(100_001), false, {})).toBe(NO_SESSION)
  expect(stale.close).not.toHaveBeenCalled()
  expect(cache.add(sessionOf(100_000), true, {})).not.toBe(NO_SESSION)
  expect(stale.close).toHaveBeenCalled()

  busy.size++
  expect(cache.touch(ids[1])).toBe(NO_SESSION)
  expect(cache.add(sessionOf(150_000), false, {})).not.toBe(NO_SESSION)
})

test("evicts a consumer's session for a follower's, however new", () => {
  const cache = new FetchSessionCache(1, steppedClock(), () => 0.5)
  const consumer = sessionOf(5)
  cache.add(consumer, false, {})
  expect(cache.add(sessionOf(1), true, {})).not.toBe(NO_SESSION)
  expect(consumer.close).toHaveBeenCalled()
})

test('counts an overlong topic name by its memory', () => {
  const session = new FetchSession(false)
  const topic = 'x'.repeat(25_600)
  session.update({ topics: [{ topic, partitions: [{ partition: 0 }] }], forgottenTopicsData: [] })
  expect(session.size).toBe(101)
  session.update({ topics: [], forgottenTopicsData: [{ topic, partitions: [0] }] })
  expect(session.size).toBe(0)
})
