// kafka-topics, kafka-configs and kafka-consumer-groups.

import { UsageError } from '../arguments.js'
import { renamed, type CommandLine } from './command-line.js'

const CONFIGS_ADVICE =
  'Type: odradek topics config TOPIC, or odradek cluster config, with --set KEY=VALUE or --unset KEY.'
const CONFIGS_TOOL = {
  '--entity-type': CONFIGS_ADVICE,
  '--add-config': CONFIGS_ADVICE,
  '--delete-config': CONFIGS_ADVICE,
}

/** Translates kafka-topics' flags. */
export function topics(line: CommandLine): void {
  const filterAdvice = 'Type: odradek topics describe --json, and filter that.'
  line.refuse({
    ...CONFIGS_TOOL,
    '--under-replicated-partitions': filterAdvice,
    '--unavailable-partitions': filterAdvice,
    '--topics-with-overrides': filterAdvice,
    '--offset-json-file':
      'Type: odradek topics delete-records TOPIC --partition N --before-offset OFFSET.',
  })
  const names = line.take('--topic', '-t')
  const action = line.takeAction({
    '--list': 'list',
    '--describe': 'describe',
    '--create': 'create',
    '--delete': 'delete',
    '--alter': line.has('--partitions') ? 'add-partitions' : 'config',
  })
  if (action === 'add-partitions') line.replace({ '--partitions': renamed('--total') })
  // Scripts read Kafka's list as bare names.
  if (action === 'list') line.words.splice(1, 0, '--names')
  line.replace({
    '--exclude-internal': [],
    // To Kafka's tool this is a setting of the topic, and to ours a file.
    '--config': (value) => [/^[a-z\d.]+=/.test(value) ? '--set' : '--config', value],
  })
  line.words.push(...names)
}

/** Translates kafka-consumer-groups' flags. */
export function groups(line: CommandLine): void {
  line.refuse({
    '--by-duration': 'Type an age, such as --to-time 90m.',
    '--to-current': 'Type: odradek groups describe GROUP.',
    '--from-file': 'Type: odradek groups reset GROUP --topic TOPIC --partition N --to OFFSET.',
  })
  const names = line.take('--group', '-g')
  const action = line.takeAction({
    '--list': 'list',
    '--describe': 'describe',
    '--delete': 'delete',
    '--delete-offsets': 'delete-offsets',
    '--reset-offsets': 'reset',
  })
  if (action === 'list') line.words.splice(1, 0, line.has('--state') ? '--state' : '--names')
  // Kafka's tool changes nothing without --execute, and people rely on that.
  if (action === 'reset' && !line.has('--execute')) line.words.splice(1, 0, '--dry-run')
  if (line.has('--all-groups') && !line.words.includes('describe')) {
    throw new UsageError('--all-groups works only with describe. Name each group.')
  }
  const topicNames = line.take('--topic')
  line.replace({
    '--members': [],
    '--offsets': [],
    '--state': [],
    '--verbose': [],
    '--all-groups': [],
    '--all-topics': [],
    '--execute': ['--yes'],
    '--to-earliest': ['--to', 'earliest'],
    '--to-latest': ['--to', 'latest'],
    '--to-offset': renamed('--to'),
    // Kafka reads a time without a zone as UTC.
    '--to-datetime': (time) => ['--to-time', /T[\d:.]+$/.test(time) ? `${time}Z` : time],
  })
  line.words.push(...names, ...topicFlags(topicNames))
}

/** Kafka writes some partitions of a topic as `orders:0,1`. */
function topicFlags(names: readonly string[]): string[] {
  if (names.length > 1 && names.some((name) => name.includes(':'))) {
    throw new UsageError('Partitions can be chosen for one --topic at a time.')
  }
  return names.flatMap((name) => {
    const [topic = '', numbers] = name.split(':')
    return ['--topic', topic, ...(numbers === undefined ? [] : ['--partition', numbers])]
  })
}

/** Points from kafka-configs' flags to ours. */
export function cluster(line: CommandLine): void {
  line.refuse(CONFIGS_TOOL)
  line.takeAction({ '--describe': 'describe' })
}
