import type { Command } from 'commander'
import prettyBytes from 'pretty-bytes'
import { numberList, repeated, wholeNumber } from '../arguments.js'
import { table } from '../report.js'
import type { Terminal } from '../terminal.js'
import { defineAdminCommand, type Subcommand } from './admin-command.js'
import { describe } from './cluster-health.js'
import { elect } from './elect.js'
import { reassign, reassignments } from './reassign.js'
import { rebalance } from './rebalance.js'
import { configure, settingsFlags, type SettingsFlags } from './settings.js'

const size = (bytes: number | null): string | null =>
  bytes === null ? null : prettyBytes(bytes, { binary: true })

const config: Subcommand = {
  usage: 'config',
  description: 'show or change the settings of one broker, or those that are set for all',
  examples: [
    'cluster config --id 1',
    'cluster config --id 1 --all',
    'cluster config --set message.max.bytes=4000000',
  ],
  isDestructive: true,
  flags: (command) =>
    settingsFlags(
      command.option('--id <broker>', 'which broker (default: what is set for all)', wholeNumber),
    ),
  run: (session, flags: SettingsFlags & { id?: number }) =>
    configure(session, { broker: flags.id ?? 'default' }, flags),
}

const logDirs: Subcommand = {
  usage: 'log-dirs',
  description: "show the brokers' data directories, and how full they are",
  examples: ['cluster log-dirs', 'cluster log-dirs --topic orders --partitions'],
  flags: (command) =>
    command
      .option('--id <brokers>', 'only these brokers, such as 1,2', numberList)
      .option('--topic <topic>', 'count only this topic; may be repeated', repeated)
      .option('--partitions', 'show the size of each partition too'),
  async run({ admin }, flags: { id?: number[]; topic?: string[]; partitions?: boolean }) {
    const directories = await admin.describeLogDirs({ brokerIds: flags.id, topics: flags.topic })
    const overview = table(directories, {
      BROKER: ({ brokerId }) => brokerId,
      PATH: ({ path }) => path,
      PARTITIONS: ({ replicas }) => replicas.length,
      SIZE: ({ replicas }) => size(replicas.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0)),
      FREE: ({ usableBytes }) => size(usableBytes),
      VOLUME: ({ totalBytes }) => size(totalBytes),
      ERROR: ({ error }) => error,
    })
    const replicas = directories.flatMap(({ brokerId, path, replicas }) =>
      replicas.map((replica) => ({ ...replica, brokerId, path })),
    )
    const details = table(replicas, {
      TOPIC: ({ topic }) => topic,
      PARTITION: ({ partition }) => partition,
      BROKER: ({ brokerId }) => brokerId,
      SIZE: ({ sizeBytes }) => size(sizeBytes),
      LAG: ({ offsetLag }) => offsetLag,
      PATH: ({ path }) => path,
    })
    return { json: directories, text: flags.partitions ? [overview, details] : [overview] }
  },
}

/** Adds `odradek cluster`. */
export function define(program: Command, terminal: Terminal): void {
  defineAdminCommand(
    program,
    terminal,
    { name: 'cluster', description: 'inspect the brokers, elect leaders and move partitions' },
    [
      describe,
      config,
      logDirs,
      elect,
      reassign(terminal),
      reassignments(terminal),
      rebalance(terminal),
    ],
  )
}
