import type { Command } from 'commander'
import type { ConfigEntry, OdradekError, TopicDescription } from '../../index.js'
import { keyValuePair, positiveNumber } from '../arguments.js'
import { counted, table, type Report } from '../report.js'
import type { Terminal } from '../terminal.js'
import { defineAdminCommand, deleteEach, type Subcommand } from './admin-command.js'
import { configure, settingsFlags, settingsTable, type SettingsFlags } from './settings.js'
import { deleteRecords, offsets } from './topic-offsets.js'

const replicationOf = ({ partitions }: TopicDescription): number =>
  partitions[0]?.replicas.length ?? 0

const list: Subcommand = {
  usage: 'list',
  description: 'list the topics',
  examples: ['topics list', "topics list --json | jq -r '.[].name'"],
  flags: (command) =>
    command
      .option('--internal', "include the brokers' own topics")
      .option('-q, --names', 'print only the names, one a line'),
  async run({ admin }, flags: { internal?: boolean; names?: boolean }) {
    const described = await admin.describeTopics({ includeInternal: flags.internal })
    const topics = described.map((topic) => ({
      name: topic.name,
      partitions: topic.partitions.length,
      replicationFactor: replicationOf(topic),
      isInternal: topic.isInternal,
    }))
    const overview = table(topics, {
      TOPIC: ({ name }) => name,
      PARTITIONS: ({ partitions }) => partitions,
      REPLICATION: ({ replicationFactor }) => replicationFactor,
    })
    return { json: topics, text: [flags.names ? topics.map(({ name }) => name) : overview] }
  },
}

interface CreateFlags {
  readonly partitions?: number
  readonly replicationFactor?: number
  readonly set?: Record<string, string>
  readonly ifNotExists?: boolean
}

const create: Subcommand = {
  usage: 'create <topic>',
  description: 'create a topic',
  examples: [
    'topics create orders --partitions 6',
    'topics create prices --set cleanup.policy=compact --if-not-exists',
  ],
  flags: (command) =>
    command
      .option('--partitions <count>', "default: the broker's num.partitions", positiveNumber)
      .option('--replication-factor <count>', "default: the broker's", positiveNumber)
      .option('--set <key=value>', 'a setting of the topic; may be repeated', keyValuePair)
      .option('--if-not-exists', 'succeed if it exists already'),
  async run(
    { admin },
    name: string,
    { partitions, replicationFactor, set, ifNotExists }: CreateFlags,
  ) {
    try {
      await admin.createTopic({ name, partitions, replicationFactor, config: set })
      return { json: { name, created: true }, text: [`Created topic ${name}.`] }
    } catch (error) {
      if (!ifNotExists || (error as OdradekError).code !== 'TOPIC_ALREADY_EXISTS') throw error
      return { json: { name, created: false }, text: [`Topic ${name} exists already.`] }
    }
  },
}

const describe: Subcommand = {
  usage: 'describe [topics...]',
  description: 'show the partitions and own settings of some topics, or of all',
  examples: ['topics describe orders'],
  async run({ admin }, names: string[]) {
    const topics = await admin.describeTopics({ names: names.length > 0 ? names : undefined })
    const configs = await admin.describeTopicConfigs({ topics: topics.map(({ name }) => name) })
    const own = ({ name }: TopicDescription): ConfigEntry[] =>
      (configs.get(name) ?? []).filter(({ source }) => source === 'topic')
    return {
      json: topics.map((topic) => ({
        ...topic,
        config: Object.fromEntries(own(topic).map(({ name, value }) => [name, value])),
      })),
      text: topics.flatMap((topic) => descriptionOf(topic, own(topic))),
    }
  },
}

function descriptionOf(topic: TopicDescription, settings: readonly ConfigEntry[]): Report['text'] {
  const { name, id, partitions } = topic
  return [
    `Topic ${name}: ${counted(partitions.length, 'partition')}, ` +
      `replication factor ${replicationOf(topic)}${id === null ? '' : `, id ${id}`}`,
    table(partitions, {
      PARTITION: ({ partition }) => partition,
      LEADER: ({ leader }) => leader,
      REPLICAS: ({ replicas }) => replicas,
      'IN-SYNC': ({ inSyncReplicas }) => inSyncReplicas,
      OFFLINE: ({ offlineReplicas }) => offlineReplicas,
    }),
    ...(settings.length > 0 ? [settingsTable(settings)] : []),
  ]
}

const config: Subcommand = {
  usage: 'config <topic>',
  description: "show or change a topic's settings",
  examples: [
    'topics config orders --set retention.ms=604800000',
    'topics config orders --unset max.message.bytes',
    'topics config orders --all',
  ],
  isDestructive: true,
  flags: settingsFlags,
  run: (session, topic: string, flags: SettingsFlags) => configure(session, { topic }, flags),
}

const addPartitions: Subcommand = {
  usage: 'add-partitions <topic>',
  description: 'give a topic more partitions',
  examples: ['topics add-partitions orders --total 12'],
  isDestructive: true,
  flags: (command) =>
    command.requiredOption('--total <count>', 'how many it shall have in all', positiveNumber),
  async run(session, name: string, { total }: { total: number }) {
    const before = (await session.admin.describeTopic({ name })).partitions.length
    if (total < before)
      throw new Error(`Topic ${name} has ${before} partitions, and none can be removed.`)
    if (total > before) {
      await session.confirm(
        `take ${name} from ${before} to ${total} partitions for good, and keys will map to other partitions`,
      )
      await session.admin.createPartitions({ name, partitions: total })
    }
    return {
      json: { name, partitions: total },
      text: [`Topic ${name} has ${counted(total, 'partition')}.`],
    }
  },
}

const remove: Subcommand = {
  usage: 'delete <topics...>',
  description: 'delete topics with all their records',
  examples: ['topics delete orders', 'topics delete a b --if-exists --yes'],
  isDestructive: true,
  flags: (command) => command.option('--if-exists', 'skip those that do not exist'),
  async run(session, given: string[], { ifExists }: { ifExists?: boolean }) {
    const { admin } = session
    const existing = new Set(await admin.listTopics({ includeInternal: true }))
    const missing = given.find((name) => !existing.has(name))
    if (missing !== undefined && !ifExists)
      throw new Error(`There is no topic ${missing}. Nothing was deleted.`)
    const names = [...new Set(given)].filter((name) => existing.has(name))
    if (names.length > 0)
      await session.confirm(`delete ${names.join(', ')} and every record in there for good`)
    return deleteEach('topic', names, (name) => admin.deleteTopic({ name, ifExists }))
  },
}

/** Adds `odradek topics`. */
export function define(program: Command, terminal: Terminal): void {
  defineAdminCommand(
    program,
    terminal,
    { name: 'topics', description: 'list, create, inspect, change and delete topics' },
    [list, create, describe, config, addPartitions, offsets, deleteRecords, remove],
  )
}
