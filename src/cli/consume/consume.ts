import { Consumer, type ConsumerOptions } from '../../index.js'
import { UsageError } from '../arguments.js'
import {
  clientOptions,
  reach,
  type ConnectionFlags,
  type ConnectionOptions,
} from '../connection.js'
import { readingProgress, withProgress, type Progress } from '../progress.js'
import type { Terminal } from '../terminal.js'
import { jsonFormat } from './json-format.js'
import { OutputBuffer, type RecordFormat } from './output-buffer.js'
import { SilenceWatch } from './silence-watch.js'
import { textFormat, type TextFlags } from './text-format.js'

/** The flags of `odradek consume`. */
export interface ConsumeFlags extends ConnectionFlags, TextFlags {
  readonly group?: string
  readonly exit?: boolean
  readonly maxRecords?: number
  /** In milliseconds. */
  readonly idle?: number
  readonly partition?: number
  readonly offset?: number | 'earliest' | 'latest'
  /** In milliseconds since the epoch. */
  readonly since?: number
  readonly json?: boolean
}

const MIB = 1024 * 1024
/** A broker answers one fetch at a time, and a backlog is read a tenth faster in these larger ones. */
const FETCH_SIZES = { fetchMaxBytes: 8 * MIB, maxPartitionFetchBytes: 4 * MIB }

/** Prints a topic's records. They count as processed only once the operating system has them. */
export async function consume(
  topic: string,
  flags: ConsumeFlags,
  terminal: Terminal,
): Promise<void> {
  const { partition, offset, since, maxRecords } = flags
  if (typeof offset === 'number' && partition === undefined) {
    throw new UsageError('An offset belongs to one partition. Add --partition.')
  }
  const options = await consumerOptions(topic, flags, terminal)
  await using consumer = new Consumer(options)
  if (partition !== undefined) consumer.assign([{ topic, partition, offset }])
  tellOfTrouble(consumer, flags, terminal)
  await reach(consumer, options, flags, terminal)
  if (maxRecords === 0) return
  if (since !== undefined) {
    await consumer.connect()
    for (const each of consumer.assignment()) consumer.seek({ ...each, timestamp: since })
  }

  await print(
    consumer,
    flags.json ? jsonFormat(topic) : textFormat(flags),
    options,
    flags,
    terminal,
  )
}

async function print(
  consumer: Consumer,
  format: RecordFormat,
  options: ConnectionOptions,
  { exit, idle, maxRecords = Infinity }: ConsumeFlags,
  terminal: Terminal,
): Promise<void> {
  const outageMs = exit || idle !== undefined ? options.defaultApiTimeoutMs : undefined
  using silence = new SilenceWatch(consumer, idle, outageMs)
  const signal = AbortSignal.any([terminal.interruption(), silence.signal])
  const output = new OutputBuffer()
  let printed = 0
  const progress = (): Progress =>
    exit ? readingProgress(consumer, printed, maxRecords) : { records: printed, share: undefined }
  // Anywhere else, the records or the next program's output would run through a progress bar.
  await withProgress(terminal, terminal.printsToFile ? progress : undefined, async () => {
    for await (const batch of consumer.batches({ signal })) {
      const count = Math.min(batch.length, maxRecords - printed)
      for (let index = 0; index < count; index++) format(batch[index]!, output)
      await silence.excuse(terminal.printBytes(output.take()))
      consumer.ack(batch[count - 1]!)
      printed += count
      if (printed === maxRecords) return
    }
  }).catch((error: unknown) => {
    if (silence.failure !== undefined) throw silence.failure
    if (!signal.aborted) throw error
    // A script must not take part of a topic for the whole.
    if ((exit || maxRecords < Infinity) && !silence.signal.aborted) throw signal.reason
  })
}

async function consumerOptions(
  topic: string,
  flags: ConsumeFlags,
  terminal: Terminal,
): Promise<ConsumerOptions & ConnectionOptions> {
  const options = await clientOptions('consumer', flags, terminal)
  const { offset = options.autoOffsetReset } = flags
  const isByHand = flags.partition !== undefined || flags.since !== undefined
  if (isByHand && options.groupId !== undefined) {
    terminal.notice('Ignoring group.id, because --partition and --since read without a group.')
  }
  return {
    ...FETCH_SIZES,
    ...options,
    ...(isByHand
      ? { groupId: undefined, groupInstanceId: undefined }
      : { groupId: flags.group ?? options.groupId }),
    topics: [topic],
    stopAtEnd: flags.exit,
    autoOffsetReset: typeof offset === 'number' ? 'none' : offset,
  }
}

function tellOfTrouble(consumer: Consumer, flags: ConsumeFlags, terminal: Terminal): void {
  consumer.on(
    'topicMissing',
    ({ error }) => flags.exit || terminal.notice(`${error.message} Waiting for it.`),
  )
  consumer.on('offsetReset', ({ partition, from, to }) =>
    terminal.notice(`Partition ${partition} moved from offset ${from} to ${to}.`),
  )
  consumer.on('partitionStalled', ({ error }) => terminal.notice(`${error.message} Trying again.`))
  consumer.on('partitionsLost', ({ error }) =>
    terminal.notice(`${error.message} Records may repeat.`),
  )
}
