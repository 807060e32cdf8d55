// What another process has used, as Linux reports it. Elsewhere these figures are left out.

import { readFileSync } from 'node:fs'

const MICROS_PER_CLOCK_TICK = 10_000
// Counted from the field after the command's name, which may itself hold spaces.
const USER_TIME_FIELD = 11

const onLinux = process.platform === 'linux'

function statusBytes(pid, field) {
  if (!onLinux) return NaN
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  return new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1] * 1024
}

/** The memory that the process has resident now. */
export const rssBytes = (pid) => statusBytes(pid, 'VmRSS')

/** The most memory that the process has had resident. */
export const peakRssBytes = (pid) => statusBytes(pid, 'VmHWM')

/** The processor time of all its threads so far. */
export function cpuMicros(pid) {
  if (!onLinux) return NaN
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')
  const [user, system] = fields.slice(USER_TIME_FIELD).map(Number)
  return (user + system) * MICROS_PER_CLOCK_TICK
}
