import { Option, type Command } from 'commander'
import { duration, examples, logOffset, moment, separator, wholeNumber } from '../arguments.js'
import { clientCommand } from '../connection.js'
import type { Terminal } from '../terminal.js'
import { consume, type ConsumeFlags } from './consume.js'
import { fieldList, FIELDS } from './text-format.js'

/** Adds `odradek consume`. */
export function define(program: Command, terminal: Terminal): void {
  clientCommand(program, 'consume')
    .summary("print a topic's records")
    .description("Print a topic's values, one a line, from its start. Then wait for more.")
    .argument('<topic>')
    .addOption(
      new Option(
        '-g, --group <id>',
        'share the topic with this group, and commit what was printed',
      ).conflicts(['partition', 'since']),
    )
    .option('-e, --exit', 'stop at the end of the topic')
    .option('-n, --max-records <count>', 'stop after this many records', wholeNumber)
    .option('--idle <duration>', 'stop when no record has come for this long', duration)
    .option('--partition <number>', 'read only this partition', wholeNumber)
    .option(
      '--offset <offset>',
      'where to start without a commit: earliest, latest, or a number with --partition',
      logOffset,
    )
    .addOption(
      new Option('--since <time>', 'start at a time: 2026-03-01T12:00Z, or an age such as 90m')
        .argParser(moment)
        .conflicts('offset'),
    )
    .addOption(
      new Option('--json', 'print each whole record as a line of JSON').conflicts([
        'fields',
        'keySeparator',
        'null',
      ]),
    )
    .option('--fields <names>', `what to print, of ${FIELDS.join(', ')}`, fieldList)
    .option('--key-separator <text>', 'print the key too, and this text between fields', separator)
    .option('--null <text>', 'what to print for null (default: nothing)')
    .addHelpText(
      'after',
      examples(
        'odradek consume orders --exit --key-separator :',
        'odradek consume orders --group billing',
        'odradek consume orders --since 1h --fields partition,offset,value',
        "odradek consume orders --exit --json | jq '.value | fromjson'",
      ),
    )
    .action((topic: string, flags: ConsumeFlags) => consume(topic, flags, terminal))
}
