// kafka-console-producer, kafka-console-consumer, and the two perf-test tools.

import { UsageError } from '../arguments.js'
import { refusal, renamed, type CommandLine } from './command-line.js'

/** In the order in which Kafka prints them. */
const PRINTED_FIELDS = ['timestamp', 'partition', 'offset', 'headers', 'key', 'value']

/** The `--property key=value` of a line's reader or formatter. Each must be taken, or it is refused. */
class Properties {
  readonly #values = new Map<string, string>()

  constructor(pairs: readonly string[]) {
    for (const pair of pairs) {
      const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? []
      if (key === undefined) throw new UsageError('Write a --property as key=value.')
      this.#values.set(key, value!)
    }
  }

  take(key: string): string | undefined {
    const value = this.#values.get(key)
    this.#values.delete(key)
    return value
  }

  takeBoolean(key: string): boolean | undefined {
    const value = this.take(key)?.trim().toLowerCase()
    if (value === undefined || value === 'true' || value === 'false')
      return value === undefined ? undefined : value === 'true'
    throw new UsageError(`--property ${key} must be true or false.`)
  }

  refuseRest(advice: string): void {
    for (const [key, value] of this.#values) {
      // Text is what we print anyway.
      if (/^(key|value)\.deserializer$/.test(key) && value.endsWith('.StringDeserializer')) continue
      throw refusal(`--property ${key}`, `${advice} For a client property, type -X ${key}=VALUE.`)
    }
  }
}

const flagWith = (flag: string, value: string | undefined): string[] =>
  value === undefined ? [] : [flag, value]

/** Translates kafka-console-producer's flags. */
export function produce(line: CommandLine): void {
  const properties = new Properties(line.take('--property', '--reader-property'))
  const separator = properties.take('key.separator') ?? '\t'
  const ours = [
    ...line.take('--topic', '-t'),
    ...flagWith('--key-separator', properties.takeBoolean('parse.key') ? separator : undefined),
    ...flagWith('--null', properties.take('null.marker')),
  ]
  properties.refuseRest('For headers, add --header NAME=VALUE, or send JSON Lines with --json.')
  line.replace({
    '--compression-codec': renamed('--compression'),
    '--request-required-acks': (acks) => ['-X', `acks=${acks}`],
    '--batch-size': (bytes) => ['-X', `batch.size=${bytes}`],
  })
  line.words.unshift(...ours)
}

/** Translates kafka-console-consumer's flags. */
export function consume(line: CommandLine): void {
  const oneTopic = 'Name one topic: odradek consume TOPIC.'
  line.refuse({
    '--include': oneTopic,
    '--whitelist': oneTopic,
    '--formatter': 'Choose with --fields, or add --json.',
  })
  const properties = new Properties(line.take('--property', '--formatter-property'))
  const fields = PRINTED_FIELDS.filter(
    (field) => properties.takeBoolean(`print.${field}`) ?? field === 'value',
  ).join(',')
  const separator = properties.take('key.separator')
  const ours = [
    ...line.take('--topic', '-t'),
    ...(fields === 'value' ? [] : ['--fields', fields, ...flagWith('--key-separator', separator)]),
    ...flagWith('--null', properties.take('null.literal')),
  ]
  properties.refuseRest('Choose what to print with --fields, or add --json.')
  line.replace({
    '--from-beginning': ['--offset', 'earliest'],
    '--max-messages': renamed('--max-records'),
    '--timeout-ms': (ms) => ['--idle', `${ms}ms`],
    '--isolation-level': (level) => ['-X', `isolation.level=${level}`],
  })
  line.words.unshift(...ours)
}

/** Translates the flags of kafka-producer-perf-test and kafka-consumer-perf-test. */
export function perf(line: CommandLine): void {
  line.refuse({
    '--producer-props': 'Type -X before each key=value.',
    '--group': 'odradek perf consume TOPIC reads without a group.',
  })
  line.replace({
    '--topic': (topic) => [topic],
    '--num-records': renamed('--records'),
    '--messages': renamed('--records'),
    '--record-size': renamed('--size'),
    '--throughput': (rate) => (rate === '-1' ? [] : ['--rate', rate]),
  })
}
