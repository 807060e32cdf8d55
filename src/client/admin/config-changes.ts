import {
  AlterConfigs,
  ConfigOperation,
  IncrementalAlterConfigs,
} from '../../protocol/apis/alter-configs.js'
import type { Response } from '../../protocol/api.js'
import { ErrorCode } from '../../protocol/errors.js'
import { ConfigError } from '../../runtime/errors.js'
import { arrayOf, boolean, checkOptions, text } from '../../runtime/options.js'
import type { Abortable } from '../waiters.js'
import {
  askAbout,
  readConfig,
  resourceError,
  resourceOf,
  resourceRules,
  type ConfigResource,
  type DescribedConfig,
  type Resource,
} from './configs.js'
import { soleAnswer } from './dispatch.js'
import type { Exchange } from './exchange.js'
import { Operation, type AdminParts } from './operation.js'
import { configValues } from './option-rules.js'
import type { ConfigValues } from './topic-changes.js'
import { becomesVisible } from './visibility.js'

/** Changes to settings. Those that are not named stay as they are. */
export interface ConfigChanges {
  readonly set?: ConfigValues
  /** Settings that go back to what they inherit. */
  readonly remove?: readonly string[]
  /** Has the broker check the changes, and makes none. Default: false. */
  readonly dryRun?: boolean
}

/** Which settings to change, and how. */
export type AlterConfigOptions = ConfigResource & ConfigChanges & Abortable

/** Values by name. */
type Values = Map<string, string | null>

interface Alteration {
  readonly resource: Resource
  /** Null removes a setting. */
  readonly changes: Values
  readonly validateOnly: boolean
}

const rules = { ...resourceRules, set: configValues, remove: arrayOf(text), dryRun: boolean }

/** See `Admin.alterConfig`. */
export async function alterConfig(parts: AdminParts, options: AlterConfigOptions): Promise<void> {
  const { signal, dryRun = false } = checkOptions('alterConfig', options, rules)
  const resource = resourceOf('alterConfig', options)
  const alteration = { resource, changes: changesOf(options), validateOnly: dryRun }
  const { label, brokerId } = resource

  await Operation.run(parts, `Could not change the settings of ${label}`, signal, (operation) =>
    // Side by side, two calls would undo each other on old brokers, and hide each other on any.
    operation.exclusively(`settings of ${label}`, async () => {
      await askAbout(operation, resource, async (exchange) => {
        const { responses } = await (exchange.serves(IncrementalAlterConfigs)
          ? alterSome(exchange, alteration)
          : replaceAll(operation, exchange, alteration))
        const error = resourceError(operation, soleAnswer(operation, responses))
        if (error !== undefined) throw error
      })
      if (dryRun) return
      await becomesVisible(operation, {
        summary: `The settings of ${label} were changed`,
        absence: 'shows other values',
        brokerId,
        isShownBy: async (exchange) =>
          isApplied(alteration, await readConfig(operation, exchange, resource)),
      })
    }),
  )
}

/** Whether one broker shows `set` among a topic's own settings. */
export async function topicHasSettings(
  operation: Operation,
  exchange: Exchange,
  topic: string,
  set: ConfigValues,
): Promise<boolean> {
  const resource = resourceOf('createTopic', { topic })
  const changes = changesOf({ set })
  if (changes.size === 0) return true
  return isApplied({ resource, changes }, await readConfig(operation, exchange, resource))
}

function changesOf({ set, remove }: ConfigChanges): Values {
  if (set === undefined && remove === undefined) {
    throw new ConfigError("alterConfig needs the option 'set' or 'remove'.")
  }
  const changes: Values = new Map(remove?.map((name) => [name, null]))
  for (const [name, value] of Object.entries(set ?? {})) {
    if (changes.has(name))
      throw new ConfigError(`alterConfig cannot both set and remove '${name}'.`)
    changes.set(name, String(value))
  }
  return changes
}

function alterSome(
  exchange: Exchange,
  { resource, changes, validateOnly }: Alteration,
): Promise<Response<typeof IncrementalAlterConfigs>> {
  const configs = [...changes].map(([name, value]) => ({
    name,
    value,
    configOperation: value === null ? ConfigOperation.delete : ConfigOperation.set,
  }))
  return exchange.request(IncrementalAlterConfigs, {
    resources: [{ ...resource, configs }],
    validateOnly,
  })
}

/** Before Kafka 2.3, a change replaces all overrides, so those that stay have to be sent again. */
async function replaceAll(
  operation: Operation,
  exchange: Exchange,
  { resource, changes, validateOnly }: Alteration,
): Promise<Response<typeof AlterConfigs>> {
  const overrides = overridesIn(await readConfig(operation, exchange, resource), resource)
  const secrets = [...overrides.keys()].filter(
    (name) => overrides.get(name) === null && !changes.has(name),
  )
  if (secrets.length > 0) {
    throw operation.refusal(
      ErrorCode.UNSUPPORTED_VERSION,
      `before Kafka 2.3, that would erase ${secrets.join(', ')}, which cannot be read back. ` +
        `Set or remove each in the same call`,
    )
  }
  const configs = [...new Map([...overrides, ...changes])]
    .filter(([, value]) => value !== null)
    .map(([name, value]) => ({ name, value }))
  return exchange.request(AlterConfigs, { resources: [{ ...resource, configs }], validateOnly })
}

/** What is set on the resource itself. A secret is null. */
function overridesIn(configs: readonly DescribedConfig[], { ownSource }: Resource): Values {
  const overrides: Values = new Map()
  for (const { name, value, configSource: source, isSensitive, synonyms } of configs) {
    // A setting takes the source of its synonyms: log.roll.hours looks set when log.roll.ms is.
    for (const each of synonyms.length > 0 ? synonyms : [{ name, value, source }]) {
      if (each.source === ownSource) overrides.set(each.name, isSensitive ? null : each.value)
    }
  }
  return overrides
}

function isApplied(
  { resource, changes }: Pick<Alteration, 'resource' | 'changes'>,
  configs: readonly DescribedConfig[],
): boolean {
  const overrides = overridesIn(configs, resource)
  return [...changes].every(([name, wanted]) => {
    const shown = overrides.get(name)
    if (wanted === null || shown === undefined) return wanted === null && shown === undefined
    return shown === null || canonical(shown) === canonical(wanted)
  })
}

/** Brokers show a value as they parsed it: `1` as `1.0`, `TRUE` as `true`, `a, b` as `a,b`. */
function canonical(value: string): string {
  const items = value.split(',').map((item) => item.trim().toLowerCase())
  return items
    .map((item) => (item === '' || Number.isNaN(Number(item)) ? item : Number(item)))
    .join()
}
