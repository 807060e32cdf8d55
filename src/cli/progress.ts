import type { Consumer } from '../index.js'
import type { Terminal } from './terminal.js'

/** How far some work has come. */
export interface Progress {
  readonly records: number
  /** From 0 to 1, if the whole is known. */
  readonly share: number | undefined
}

const STEPS = 1000
const REDRAW_MS = 200

/** The progress of a consumer that stops at the end of its topic, or after `maxRecords`. */
export function readingProgress(consumer: Consumer, records: number, maxRecords: number): Progress {
  return { records, share: records / Math.min(maxRecords, records + consumer.health().lag) || 0 }
}

/** Draws a bar on standard error during `work`, if that is a terminal and there is a `read`. */
export async function withProgress(
  terminal: Terminal,
  read: (() => Progress) | undefined,
  work: () => Promise<void>,
): Promise<void> {
  const stream = terminal.host.stderr
  if (!stream.isTTY || read === undefined) return work()
  const { SingleBar } = (await import('cli-progress')).default
  const counter = '{records} records, {duration_formatted}'
  const bar = new SingleBar({
    stream,
    format: read().share === undefined ? counter : `[{bar}] {percentage}%  ${counter}`,
    barsize: 30,
    clearOnComplete: true,
    // Otherwise it turns wrapping off, and a process that is killed leaves the terminal so.
    linewrap: true,
  })
  // Work that ends before the first redraw shows nothing.
  const timer = setInterval(() => {
    const { records, share = 0 } = read()
    const payload = { records: records.toLocaleString('en-US') }
    if (terminal.hasProgress) bar.update(share * STEPS, payload)
    else bar.start(STEPS, share * STEPS, payload)
    terminal.hasProgress = true
  }, REDRAW_MS)
  await work().finally(() => {
    clearInterval(timer)
    bar.stop()
    terminal.hasProgress = false
  })
}
