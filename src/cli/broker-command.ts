import { Option, type Command } from 'commander'
import { examples, keyValuePair, wholeNumber } from './arguments.js'
import type { BrokerFlags } from './broker.js'

/** Adds `odradek broker`. */
export function define(program: Command): void {
  program
    .command('broker')
    .description('run a broker until SIGINT or SIGTERM')
    .option('--host <host>', 'the address to listen on (default: 127.0.0.1)')
    .option(
      '--port <port>',
      'the port to listen on; 0 picks a free one (default: 9092)',
      wholeNumber,
    )
    .option('--data-dir <directory>', 'where to keep the data (default: ./odradek-data)')
    .addOption(new Option('--memory', 'keep the data in memory only').conflicts('dataDir'))
    .option('--id <number>', "this broker's node.id", wholeNumber)
    .option(
      '--zookeeper <host:port/chroot>',
      'join the cluster at this ZooKeeper; separate hosts by commas',
    )
    .option('--config <file>', 'a .properties file of settings')
    .option(
      '--set <key=value>',
      'a setting, which overrides the file; may be repeated',
      keyValuePair,
    )
    .option('--insecure', 'allow an address that other machines can reach, without authentication')
    .addHelpText(
      'after',
      examples(
        'odradek broker --data-dir ./data --set num.partitions=6',
        'odradek broker --id 2 --port 9093 --data-dir ./two --zookeeper 127.0.0.1:2181/shop',
      ),
    )
    .action(async (flags: BrokerFlags) => (await import('./broker.js')).runBroker(flags))
}
