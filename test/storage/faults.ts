import { expect } from 'vitest'
import { manualClock } from './open-log.js'
import { SimulatedDisk } from './simulated-disk.js'

/** The ways in which a `SimulatedDisk` ends a process. */
export const ENDINGS = [
  'cutPower',
  'cutPowerKeepingRemovals',
  'cutPowerKeepingNames',
  'cutPowerRoughly',
  'kill',
]

/** Calls `run` again and again. The `arm` that it gets lets one more step pass each time. */
export async function atEveryStep(run) {
  for (let steps = 0; ; steps++) {
    const disk = new SimulatedDisk(steps)
    let left = steps
    let disarm
    const arm = (fault) => (disarm = disk.trap('any', /./, (step) => left-- === 0 && fault(step)))
    await run(disk, arm, () => disarm())
    if (left >= 0) return expect(steps).toBeGreaterThan(8)
  }
}

/** Lets only a simulated failure pass. */
export function expectSimulated(error) {
  if (!/simulated/.test(error.message)) throw error
}

/** A clock whose time passes without alarms, so that only the scenario decides what happens when. */
export function silentClock() {
  let nowMs = 1000
  return { ...manualClock(), now: () => nowMs, skip: (ms) => (nowMs += ms) }
}
