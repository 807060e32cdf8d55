import { constants } from 'node:buffer'
import { Producer, type OdradekError } from '../../index.js'
import { reach } from '../connection.js'
import { withProgress, type Progress } from '../progress.js'
import type { Terminal } from '../terminal.js'
import { openInput } from './input.js'
import type { JsonFlags } from './json-records.js'
import { LineSender } from './line-sender.js'
import { LineCursor } from './lines.js'
import { producerOptions, type ProducerFlags } from './producer-options.js'
import { textParser, type TextFlags } from './text-records.js'

/** The flags of `odradek produce`. */
export type ProduceFlags = ProducerFlags & TextFlags & JsonFlags & { readonly json?: boolean }

/** `\u0000` is six characters for one byte, and field names come on top. */
const JSON_BYTES_PER_BYTE = 7
/** A file is in no hurry, and the largest usual batches cost a broker up to a quarter less CPU. */
const BULK_BATCHES = { batchSize: 1_000_000, lingerMs: 5 }

/** Sends each line as a record. It stops at the first failure, and says how many were stored. */
export async function produce(
  topic: string,
  file: string | undefined,
  flags: ProduceFlags,
  terminal: Terminal,
): Promise<void> {
  const options = await producerOptions(flags, terminal)
  const parser = flags.json ? (await import('./json-records.js')).jsonParser : textParser
  const maxLineBytes = options.maxRequestSize * (flags.json ? JSON_BYTES_PER_BYTE : 1)
  const lines = new LineCursor(Math.min(maxLineBytes, constants.MAX_STRING_LENGTH))
  await using input = await openInput(file, terminal.host)
  await using producer = new Producer({ ...BULK_BATCHES, ...options })
  await reach(producer, options, flags, terminal)

  const sender = new LineSender(producer, parser(topic, flags))
  const stored = (): number => producer.metrics().recordSendTotal
  if (input.isTyped) terminal.notice('Type a record on each line. Ctrl-D ends.')
  const progress = (): Progress => ({
    records: stored(),
    share: input.size && lines.bytesRead / input.size,
  })
  await withProgress(terminal, input.isTyped ? undefined : progress, () =>
    sender.send(lines, input, terminal.interruption()),
  ).catch((cause: Error) => {
    throw new Error(`${cause.message} ${aftermath(sender, stored(), flags)}`, { cause })
  })
}

/** What someone needs to know to carry on after a failure. */
function aftermath(
  { refusal, doubtful, lastLineSent }: LineSender,
  stored: number,
  flags: ProduceFlags,
): string {
  const lacksPartition = (refusal?.cause as OdradekError | undefined)?.code === 'UNKNOWN_PARTITION'
  return [
    lacksPartition &&
      flags.partition === undefined &&
      'Give it more with "odradek topics add-partitions", or add --repartition.',
    `Records stored: ${stored}${doubtful > 0 ? `, and perhaps ${doubtful} more` : ''}.`,
    lastLineSent > (refusal?.line ?? 0) && `The last line sent was ${lastLineSent}.`,
  ]
    .filter(Boolean)
    .join(' ')
}
