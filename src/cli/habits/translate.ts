// Kafka's tools have other flags than ours. They are translated before parsing, so that no command
// has to know of them, and each one either works or says what to type instead.

import { cluster, groups, topics } from './admin-tools.js'
import { CommandLine, renamed } from './command-line.js'
import { consume, perf, produce } from './console-tools.js'

const TRANSLATORS = new Map(Object.entries({ produce, consume, topics, groups, cluster, perf }))

const SHARED_HABITS = {
  '--bootstrap-server': renamed('--brokers'),
  '--bootstrap-servers': renamed('--brokers'),
  '--broker-list': renamed('--brokers'),
  '--command-config': renamed('--config'),
  '--producer.config': renamed('--config'),
  '--consumer.config': renamed('--config'),
  '--command-property': renamed('-X'),
  '--producer-property': renamed('-X'),
  '--consumer-property': renamed('-X'),
}

/** A command line in our words, which may have been in those of Kafka's tools. */
export function translate(args: readonly string[]): readonly string[] {
  const [name = '', ...words] = args
  const translateOwn = TRANSLATORS.get(name)
  if (translateOwn === undefined) return args
  const line = new CommandLine(words)
  line.refuse({ '--zookeeper': 'Name a broker, with --brokers HOST:PORT.' })
  translateOwn(line)
  line.replace(SHARED_HABITS)
  return [name, ...line.words]
}
