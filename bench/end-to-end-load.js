// A producer, and a consumer at the tail of the same topic. They share a process, and so a clock.

import { setTimeout as delay } from 'node:timers/promises'
import { percentile } from './statistics.js'
import { startStopwatch } from './stopwatch.js'
import { OUTSTANDING_RECORDS, RECORDS_PER_CALL, keyAt } from './workload.js'

const RECORDS_PER_SAMPLE = 16
const TICK_MS = 1

/** Sends records that carry the time at which they were sent, and counts them as they come back. */
class RoundTrips {
  sent = 0
  received = 0
  latenciesMs = []
  #job
  #producer
  #onReceived = () => {}

  constructor(job, producer) {
    this.#job = job
    this.#producer = producer
  }

  send(count) {
    const value = Buffer.from(this.#job.value)
    value.writeDoubleBE(performance.now())
    for (let left = count; left > 0; left--) this.#producer.enqueue(keyAt(this.sent++), value)
  }

  /** The tally's method, which a client calls for each record. */
  add(_partition, { value }) {
    if (++this.received % RECORDS_PER_SAMPLE === 0) {
      this.latenciesMs.push(performance.now() - value.readDoubleBE())
    }
    this.#onReceived()
  }

  async untilUnderWayAtMost(count) {
    if (this.sent - this.received <= count) return
    await new Promise((resolve) => {
      this.#onReceived = () => this.sent - this.received === count && resolve()
    })
  }
}

async function sendAtFullSpeed(trips, durationMs) {
  for (const deadline = performance.now() + durationMs; performance.now() < deadline;) {
    await trips.untilUnderWayAtMost(OUTSTANDING_RECORDS - RECORDS_PER_CALL)
    trips.send(RECORDS_PER_CALL)
  }
}

/** It keeps to its schedule whatever the broker does, so that a stall shows in every record behind it. */
async function sendPaced(trips, durationMs, perSecond) {
  const startedAt = performance.now()
  const sentBefore = trips.sent
  for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs = performance.now() - startedAt) {
    trips.send(sentBefore + Math.floor((elapsedMs * perSecond) / 1000) - trips.sent)
    await delay(TICK_MS)
  }
}

/** Measures the records that make the whole trip: all that can, or `offeredPerSecond`. */
export async function measureEndToEnd(client, job) {
  const trips = new RoundTrips(job, await client.openProducer(job))
  void client.consumeBatches(job, trips)
  trips.send(1)
  await trips.untilUnderWayAtMost(0)

  async function runFor(durationMs) {
    const send = job.offeredPerSecond ? sendPaced : sendAtFullSpeed
    await send(trips, durationMs, job.offeredPerSecond)
    await trips.untilUnderWayAtMost(0)
  }
  await runFor(job.warmUpMs)
  const warmUpRecords = trips.sent
  trips.latenciesMs = []
  const stopwatch = startStopwatch()
  await runFor(job.measureMs)
  return {
    ...stopwatch(),
    records: trips.sent - warmUpRecords,
    totalRecords: trips.sent,
    p50Ms: percentile(trips.latenciesMs, 0.5),
    p99Ms: percentile(trips.latenciesMs, 0.99),
  }
}
