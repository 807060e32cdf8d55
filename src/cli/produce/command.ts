import { Option, type Command } from 'commander'
import { examples, separator, splitPair, wholeNumber } from '../arguments.js'
import { clientCommand } from '../connection.js'
import type { Terminal } from '../terminal.js'
import { compressionOption } from './producer-options.js'
import { produce, type ProduceFlags } from './produce.js'

/** Adds `odradek produce`. */
export function define(program: Command, terminal: Terminal): void {
  clientCommand(program, 'produce')
    .summary('send lines, or JSON Lines, to a topic')
    .description('Send each line of a UTF-8 file as a record. Blank lines are skipped.')
    .argument('<topic>')
    .argument('[file]', 'default: standard input')
    .addOption(
      new Option(
        '--json',
        'each line is an object with value, and maybe key, headers, timestamp and partition',
      ).conflicts(['keySeparator', 'null']),
    )
    .option('--key-separator <text>', 'what comes before this text in a line is the key', separator)
    .option('--null <text>', 'a key or value that is exactly this text is null')
    .option(
      '-H, --header <name=value>',
      'a header for every record; may be repeated',
      (text, earlier: [string, string][] = []) => [...earlier, splitPair(text)],
    )
    .option('--partition <number>', 'send every record to this partition', wholeNumber)
    .addOption(
      new Option(
        '--repartition',
        'with --json, place records by key and not by their "partition"',
      ).conflicts('partition'),
    )
    .addOption(compressionOption())
    .addHelpText(
      'after',
      examples(
        'odradek produce logs app.log',
        "echo 'c1:hello' | odradek produce orders --key-separator :",
        `echo '{"key":"c1","value":{"total":5},"headers":{"via":"web"}}' | odradek produce orders --json`,
        'odradek consume orders --exit --json | odradek produce copy --json',
      ),
    )
    .action((topic: string, file: string | undefined, flags: ProduceFlags) =>
      produce(topic, file, flags, terminal),
    )
}
