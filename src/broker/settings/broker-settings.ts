// From what an operator gives at the start to the values that the broker runs with.

import { inspect } from 'node:util'
import { ConfigError } from '../../runtime/errors.js'
import { nearestName } from '../../runtime/options.js'
import {
  brokerRegistry,
  defaultOf,
  synonymsOf,
  type nodeSettings,
  type synonyms,
} from './broker-registry.js'
import { checkForeign, foreignKeys, isForeign } from './foreign-settings.js'
import { canonicalText, valueOf } from './setting.js'
import { inertTopicSettings, topicRegistry, type honouredTopicSettings } from './topic-registry.js'
import { checkTopicDefaults } from './validation.js'

type Node = typeof nodeSettings
type Topic = typeof honouredTopicSettings
type Values = { readonly [Key in keyof Node]: Node[Key]['defaultValue'] } & {
  readonly [Key in keyof Topic as Topic[Key]['brokerKey']]: Topic[Key]['defaultValue']
}

/** The value of every broker setting, as it was at the start. */
export type BrokerSettings = Values & {
  /** The settings that were given rather than left to their defaults, as text. */
  readonly given: Readonly<Record<string, string>>
}

/** Broker settings under Kafka's keys. Each may also be given as text. */
export type BrokerConfig = { readonly [Key in keyof Values]?: Values[Key] | string } & {
  readonly [Key in keyof typeof synonyms]?: number | string
}

function unknownSetting(key: string): ConfigError {
  const meant =
    topicRegistry.get(key)?.brokerKey ??
    nearestName(key, [...brokerRegistry.keys(), ...foreignKeys])
  return new ConfigError(`There is no broker setting ${inspect(key)}. Did you mean '${meant}'?`)
}

function valueOfSynonym(key: string, values: ReadonlyMap<string, unknown>): unknown {
  const [name, synonym] = synonymsOf(key).find(([name]) => values.has(name)) ?? []
  return synonym?.convert(values.get(name!))
}

/**
 * Fills in the defaults. Throws a {@link ConfigError} for a setting that is unknown or invalid, or
 * that asks for safety that the broker would not give.
 */
export function resolveBrokerSettings(config: BrokerConfig): BrokerSettings {
  const values = new Map<string, unknown>()
  const given: Record<string, string> = {}
  for (const [key, raw] of Object.entries(config) as [string, unknown][]) {
    if (raw === undefined) continue
    const setting = brokerRegistry.get(key)
    if (setting !== undefined) {
      const value = valueOf(key, setting, raw)
      // That is Kafka's default and means no limit, but here every queue has one.
      if (key === 'queued.max.request.bytes' && Number(value) < 1) continue
      values.set(key, value)
      given[key] = canonicalText(setting, raw)
    } else if (isForeign(key)) checkForeign(key, raw)
    else throw unknownSetting(key)
  }
  const resolved = Array.from(brokerRegistry.keys(), (key) => [
    key,
    values.get(key) ?? valueOfSynonym(key, values) ?? defaultOf(key, given),
  ])
  const settings = { ...(Object.fromEntries(resolved) as Values), given }
  if (settings['offsets.retention.minutes'] === 0) {
    throw new ConfigError("The setting 'offsets.retention.minutes' must be -1 or at least 1.")
  }
  if (settings['group.min.session.timeout.ms'] > settings['group.max.session.timeout.ms']) {
    throw new ConfigError(
      "The setting 'group.min.session.timeout.ms' is above 'group.max.session.timeout.ms', so no " +
        'member could join a group.',
    )
  }
  checkTopicDefaults(settings)
  return settings
}

/** The node id that was asked for, rather than left to the default. */
export function givenNodeId(settings: BrokerSettings): number | undefined {
  const { 'node.id': id, 'broker.id': synonym = '-1' } = settings.given
  return id !== undefined || Number(synonym) >= 0 ? settings['node.id'] : undefined
}

/** The keys in a valid `config` that change nothing. */
export function keysWithoutEffect(config: BrokerConfig): string[] {
  const inert = Object.values(inertTopicSettings).map(({ brokerKey }) => brokerKey)
  return Object.keys(config).filter((key) => !brokerRegistry.has(key) || inert.includes(key))
}
