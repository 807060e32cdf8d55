import { Consumer } from '../../index.js'
import { clientOptions, reach, type ConnectionFlags } from '../connection.js'
import { SilenceWatch } from '../consume/silence-watch.js'
import { readingProgress, withProgress, type Progress } from '../progress.js'
import { printReport } from '../report.js'
import type { Terminal } from '../terminal.js'
import { throughputReport } from './throughput.js'

interface Flags extends ConnectionFlags {
  readonly records?: number
  readonly json?: boolean
}

/** Reads a topic and prints how fast that went. */
export async function measureConsuming(
  topic: string,
  flags: Flags,
  terminal: Terminal,
): Promise<void> {
  const { records: wanted = Infinity } = flags
  const options = await clientOptions('consumer', flags, terminal)
  await using consumer = new Consumer({
    ...options,
    // A measurement must not move the offsets of a group that the properties name.
    groupId: undefined,
    groupInstanceId: undefined,
    autoOffsetReset: 'earliest',
    topics: [topic],
    stopAtEnd: true,
  })
  await reach(consumer, options, flags, terminal)
  let records = 0
  let bytes = 0
  using silence = new SilenceWatch(consumer, undefined, options.defaultApiTimeoutMs)
  const progress = (): Progress => readingProgress(consumer, records, wanted)
  const startedAt = performance.now()
  await withProgress(terminal, progress, async () => {
    for await (const batch of consumer.batches({ signal: silence.signal })) {
      silence.restart()
      const counted = batch.slice(0, wanted - records)
      for (const { key, value } of counted) bytes += (key?.length ?? 0) + (value?.length ?? 0)
      records += counted.length
      if (records === wanted) return
    }
  }).catch((error: unknown) => {
    throw silence.failure ?? error
  })
  await printReport(terminal, throughputReport('Read', records, bytes, startedAt), flags)
}
