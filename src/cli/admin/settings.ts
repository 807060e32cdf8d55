// What `topics config` and `cluster config` share.

import type { Command } from 'commander'
import type { ConfigEntry, ConfigResource } from '../../index.js'
import { keyValuePair, repeated } from '../arguments.js'
import { table, type Report, type Table } from '../report.js'
import type { Session } from './admin-command.js'

/** The flags of a command that shows and changes settings. */
export interface SettingsFlags {
  readonly set?: Readonly<Record<string, string>>
  readonly unset?: readonly string[]
  readonly all?: boolean
}

/** A change to one of these can make the broker delete records. */
const DECIDES_WHAT_IS_KEPT = /^(?:log\.)?(?:local\.)?(?:retention\.\w+|cleanup\.policy)$/

/** Adds the {@link SettingsFlags}. */
export function settingsFlags(command: Command): Command {
  return command
    .option('--set <key=value>', 'change a setting; may be repeated', keyValuePair)
    .option('--unset <key>', 'let a setting go back to its default; may be repeated', repeated)
    .option('--all', 'show the settings that have their defaults too')
}

/** A table of settings. */
export function settingsTable(entries: readonly ConfigEntry[]): Table {
  return table(entries, {
    SETTING: ({ name }) => name,
    SOURCE: ({ source }) => source,
    VALUE: ({ value, isSensitive }) => (isSensitive ? '(secret)' : value),
  })
}

/** Makes the changes that the flags ask for and shows those settings or, without changes, shows what is set. */
export async function configure(
  session: Session,
  resource: ConfigResource,
  { set = {}, unset = [], all }: SettingsFlags,
): Promise<Report> {
  const { admin } = session
  const changed = [...Object.keys(set), ...unset]
  const risky = changed.filter((name) => DECIDES_WHAT_IS_KEPT.test(name))
  const changes = { ...resource, set, remove: unset }
  if (risky.length > 0) {
    await admin.alterConfig({ ...changes, dryRun: true })
    await session.confirm(`change ${risky.join(' and ')}, which can delete records for good`)
  }
  if (changed.length > 0) await admin.alterConfig(changes)
  const entries = (await admin.describeConfig(resource)).filter(
    ({ name, source }) =>
      all || (changed.length > 0 ? changed.includes(name) : source !== 'default'),
  )
  return { json: entries, text: [entries.length > 0 ? settingsTable(entries) : 'Nothing is set.'] }
}
