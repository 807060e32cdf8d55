// What another process has used, as Linux reports it. Elsewhere these figures are left out.
// Each takes the id of a process, or the ids of a cluster's processes, whose figures it adds up.

import { readFileSync } from 'node:fs'

const MICROS_PER_CLOCK_TICK = 10_000
// Counted from the field after the command's name, which may itself hold spaces.
const USER_TIME_FIELD = 11

const onLinux = process.platform === 'linux'

function summed(figureOf) {
  return (pids) => (onLinux ? [pids].flat().reduce((sum, pid) => sum + figureOf(pid), 0) : NaN)
}

function statusBytes(pid, field) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  return new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1] * 1024
}

/** The memory that the process has resident now. */
export const rssBytes = summed((pid) => statusBytes(pid, 'VmRSS'))

/** The most memory that the process has had resident. */
export const peakRssBytes = summed((pid) => statusBytes(pid, 'VmHWM'))

/** The processor time of all its threads so far. */
export const cpuMicros = summed((pid) => {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')
  const [user, system] = fields.slice(USER_TIME_FIELD).map(Number)
  return (user + system) * MICROS_PER_CLOCK_TICK
})
