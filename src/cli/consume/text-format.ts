import { InvalidArgumentError } from 'commander'
import type { ConsumerRecord } from '../../index.js'
import type { OutputBuffer, RecordFormat } from './output-buffer.js'

/** What `--fields` may name. */
export const FIELDS = [
  'topic',
  'timestamp',
  'partition',
  'offset',
  'headers',
  'key',
  'value',
] as const

type Field = (typeof FIELDS)[number]

/** How to print records as plain text. */
export interface TextFlags {
  readonly fields?: readonly Field[]
  readonly keySeparator?: string
  readonly null?: string
}

const NEWLINE = 0x0a

/** Parses names of fields with commas between them. */
export function fieldList(text: string): Field[] {
  return text.split(',').map((name) => {
    const field = FIELDS.find((each) => each === name.trim())
    if (field === undefined) throw new InvalidArgumentError(`The fields are ${FIELDS.join(', ')}.`)
    return field
  })
}

/** Prints the chosen fields of each record on a line. */
export function textFormat(flags: TextFlags): RecordFormat {
  const { fields = flags.keySeparator === undefined ? ['value'] : ['key', 'value'] } = flags
  const separator = Buffer.from(flags.keySeparator ?? '\t')
  const marker = Buffer.from(flags.null ?? '')

  function write(field: Field, record: ConsumerRecord, output: OutputBuffer): void {
    if (field === 'value') return output.bytes(record.value ?? marker)
    if (field === 'key') return output.bytes(record.key ?? marker)
    if (field === 'topic') return output.text(record.topic)
    if (field !== 'headers') return output.number(record[field])
    record.headers.forEach(([name, value], index) => {
      output.text(`${index === 0 ? '' : ','}${name}:`)
      output.bytes(value ?? marker)
    })
  }

  return (record, output) => {
    for (let index = 0; index < fields.length; index++) {
      if (index > 0) output.bytes(separator)
      write(fields[index]!, record, output)
    }
    output.byte(NEWLINE)
  }
}
