import { beforeEach, expect, test } from 'vitest'
import { borrow, emptyPool, hold, release } from '../../src/network/buffer-pool.js'

const SIZE = 100_000

beforeEach(emptyPool)

test('a buffer is lent again only when every hold on any part of it has ended', () => {
  const first = borrow(SIZE)
  const part = first.subarray(10, 20)
  hold(part)
  release(first)
  expect(borrow(SIZE).buffer).not.toBe(first.buffer)
  release(part)
  expect(borrow(SIZE - 1000).buffer).toBe(first.buffer)
  expect(borrow(SIZE).buffer).not.toBe(first.buffer)
})

test('memory from elsewhere never enters the pool', () => {
  const foreign = Buffer.alloc(2 ** 17)
  hold(foreign)
  release(foreign)
  expect(borrow(foreign.length).buffer).not.toBe(foreign.buffer)
})

test('at most 32 MiB lie idle', () => {
  const borrowMany = () => Array.from({ length: 40 }, () => borrow(2 ** 20))
  const first = borrowMany()
  first.forEach(release)
  const reused = borrowMany().filter(({ buffer }) => first.some((each) => each.buffer === buffer))
  expect(reused).toHaveLength(32)
})
