// From what an operator gives at the start to the values that the broker runs with.

import { inspect } from 'node:util'
import { ConfigError } from '../../runtime/errors.js'
import { nearestName } from '../../runtime/options.js'
import { brokerRegistry, synonyms, type nodeSettings } from './broker-registry.js'
import { toText, valueOf } from './setting.js'
import type { honouredTopicSettings } from './topic-registry.js'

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

/** Fills in the defaults. Throws a {@link ConfigError} for an unknown or invalid setting. */
export function resolveBrokerSettings(config: BrokerConfig): BrokerSettings {
  const values = new Map<string, unknown>()
  const given: Record<string, string> = {}
  for (const [key, raw] of Object.entries(config) as [string, unknown][]) {
    if (raw === undefined) continue
    const setting = brokerRegistry.get(key)
    if (setting === undefined) {
      const nearest = nearestName(key, [...brokerRegistry.keys()])
      throw new ConfigError(`There is no setting ${inspect(key)}. Did you mean '${nearest}'?`)
    }
    values.set(key, valueOf(key, setting, raw))
    given[key] = toText(raw).trim()
  }
  for (const [key, synonym] of Object.entries(synonyms)) {
    if (!values.has(key) || values.has(synonym.standsFor)) continue
    values.set(synonym.standsFor, synonym.convert(values.get(key)))
  }
  for (const [key, { defaultValue }] of brokerRegistry) {
    if (!values.has(key)) values.set(key, defaultValue)
  }
  return { ...(Object.fromEntries(values) as Values), given }
}
