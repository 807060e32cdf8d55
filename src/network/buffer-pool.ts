// Reuses the large buffers that carry records between sockets and files. V8 answers every few dozen
// megabytes of new buffers with a full collection, which took over half of a busy broker's time.
//
// A buffer returns to the pool when each hold on it has been released. Forgetting a release is
// harmless, because the buffer is then collected like any other. Releasing twice is not.

import { KIB, MIB } from '../runtime/byte-size.js'

const POOLED_FROM_BYTES = 8 * KIB
const MAX_IDLE_BYTES = 32 * MIB
const MAX_IDLE_BUFFERS = 256

const holds = new WeakMap<ArrayBufferLike, number>()
/** The longest idle comes first. */
const idle: ArrayBufferLike[] = []
let idleBytes = 0

/** Rounds up by a quarter at most, so that a buffer fits later ones of nearly its size. */
function roundUp(byteLength: number): number {
  const step = 2 ** (29 - Math.clz32(byteLength))
  return Math.ceil(byteLength / step) * step
}

function takeIdle(index: number): ArrayBufferLike {
  const memory = idle.splice(index, 1)[0]!
  idleBytes -= memory.byteLength
  return memory
}

/** Uninitialized memory, with one hold on it. */
export function borrow(byteLength: number): Buffer {
  if (byteLength < POOLED_FROM_BYTES || byteLength > MAX_IDLE_BYTES / 2) {
    return Buffer.allocUnsafe(byteLength)
  }
  const size = roundUp(byteLength)
  const index = idle.findLastIndex((each) => each.byteLength >= size && each.byteLength <= 2 * size)
  const memory = index < 0 ? Buffer.allocUnsafeSlow(size).buffer : takeIdle(index)
  holds.set(memory, 1)
  return Buffer.from(memory, 0, byteLength)
}

/** The parts joined, with one hold on them. */
export function pooledCopy(parts: readonly Uint8Array[]): Buffer {
  const copy = borrow(parts.reduce((sum, part) => sum + part.length, 0))
  let position = 0
  for (const part of parts) {
    copy.set(part, position)
    position += part.length
  }
  return copy
}

/** Adds a hold on the buffer that `view` is part of. Memory from elsewhere is left alone. */
export function hold(view: Uint8Array): void {
  const count = holds.get(view.buffer)
  if (count !== undefined) holds.set(view.buffer, count + 1)
}

/** Ends a hold on the buffer that `view` is part of. Its holder must not touch the bytes again. */
export function release(view: Uint8Array): void {
  const memory = view.buffer
  const count = holds.get(memory)
  if (count === undefined) return
  if (count > 1) {
    holds.set(memory, count - 1)
    return
  }
  holds.delete(memory)
  idle.push(memory)
  idleBytes += memory.byteLength
  while (idleBytes > MAX_IDLE_BYTES || idle.length > MAX_IDLE_BUFFERS) takeIdle(0)
}

/** Leaves the idle buffers to the collector. */
export function emptyPool(): void {
  while (idle.length > 0) takeIdle(idle.length - 1)
}
