// Makes the generated parts of docs/settings.md. `npm run docs:settings` writes them.

import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { format, resolveConfig } from 'prettier'
import { expect, test } from 'vitest'
import { nodeSettings, synonyms } from '../../src/broker/settings/broker-registry.js'
import {
  ignoredKeys,
  ignoredPrefixes,
  refusals,
} from '../../src/broker/settings/foreign-settings.js'
import { toText, UNLIMITED } from '../../src/broker/settings/setting.js'
import {
  honouredTopicSettings,
  inertTopicSettings,
  unlistedTopicSettings,
} from '../../src/broker/settings/topic-registry.js'

const PAGE = join(import.meta.dirname, '../../docs/settings.md')

const code = (text) => (text ? `\`${text}\`` : '')
const table = (head, rows) =>
  [head, head.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')

function defaultOf({ defaultValue }) {
  return defaultValue === UNLIMITED ? 'no limit' : code(toText(defaultValue ?? ''))
}

function valuesOf({ rule }) {
  return rule.expected
    .replace(/ \(.*/, ' only')
    .replace(/^(a whole number|a number|one of) | to 2147483647$/g, '')
    .replaceAll("'", '`')
}

const cellsOf = (setting) => [defaultOf(setting), valuesOf(setting), setting.doc]
const rowsOf = (settings, cells) =>
  Object.entries(settings).map(([key, setting]) => [code(key), ...cells(setting)])

const parts = {
  topic: table(
    ['Topic key', 'Broker key', 'Default', 'Values', 'Meaning'],
    rowsOf(honouredTopicSettings, (setting) => [code(setting.brokerKey), ...cellsOf(setting)]),
  ),
  inert: table(
    ['Topic key', 'Broker key', 'Values', 'Note'],
    rowsOf({ ...inertTopicSettings, ...unlistedTopicSettings }, (setting) => [
      code(setting.brokerKey),
      valuesOf(setting),
      setting.doc,
    ]),
  ),
  broker: table(['Key', 'Default', 'Values', 'Meaning'], rowsOf(nodeSettings, cellsOf)),
  synonyms: table(
    ['Key', 'Meaning'],
    rowsOf(synonyms, ({ doc }) => [doc]),
  ),
  refused: table(
    ['Keys', 'Refused', 'Reason'],
    refusals.map(({ keys, when, reason }) => [keys.map(code).join(', '), when, reason]),
  ),
  ignored: [...ignoredPrefixes.map((prefix) => `${prefix}*`), ...ignoredKeys]
    .sort()
    .map(code)
    .join(',\n')
    .replace(/(.*)\n(.*)\n(.*)\n/g, '$1 $2 $3\n'),
}

test('docs/settings.md matches the registry (npm run docs:settings updates it)', async () => {
  let page = await readFile(PAGE, 'utf8')
  for (const [name, text] of Object.entries(parts)) {
    const part = new RegExp(`(<!-- generated: ${name} -->).*?(<!-- end -->)`, 's')
    expect(page).toMatch(part)
    page = page.replace(part, (_, start, end) => [start, text, end].join('\n\n'))
  }
  const options = { ...(await resolveConfig(PAGE)), filepath: PAGE }
  await expect(await format(page, options)).toMatchFileSnapshot(PAGE)
})
