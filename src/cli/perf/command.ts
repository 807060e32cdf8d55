import type { Command } from 'commander'
import { examples, positiveNumber, wholeNumber } from '../arguments.js'
import { clientCommand } from '../connection.js'
import { compressionOption } from '../produce/producer-options.js'
import type { Terminal } from '../terminal.js'
import { measureConsuming } from './consuming.js'
import { measureProducing } from './producing.js'

const PRODUCE_EXAMPLE = 'odradek perf produce scratch --records 1000000 --size 100'
const CONSUME_EXAMPLE = 'odradek perf consume scratch'

/** Adds `odradek perf`. */
export function define(program: Command, terminal: Terminal): void {
  const perf = clientCommand(program, 'perf')
    .description('measure how fast a cluster takes and serves records')
    .option('--json', 'print JSON, for scripts')
    .addHelpText('after', examples(PRODUCE_EXAMPLE, CONSUME_EXAMPLE))
  perf
    .command('produce <topic>')
    .description('send random letters, which stay in the topic, and show throughput and latency')
    .option('-n, --records <count>', 'how many to send', positiveNumber, 1_000_000)
    .option('--size <bytes>', 'of each value', wholeNumber, 100)
    .option('--rate <count>', 'records a second (default: as many as it takes)', positiveNumber)
    .addOption(compressionOption())
    .addHelpText(
      'after',
      examples(PRODUCE_EXAMPLE, 'odradek perf produce scratch -n 50000 --rate 10000 -X acks=1'),
    )
    .action((topic: string, _, command: Command) =>
      measureProducing(topic, command.optsWithGlobals(), terminal),
    )
  perf
    .command('consume <topic>')
    .description('read a topic from its start to its end, without a group, and show throughput')
    .option('-n, --records <count>', 'stop after this many', positiveNumber)
    .addHelpText('after', examples(CONSUME_EXAMPLE))
    .action((topic: string, _, command: Command) =>
      measureConsuming(topic, command.optsWithGlobals(), terminal),
    )
}
