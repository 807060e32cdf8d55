// Every setting of a topic or a broker, with its value and where that comes from.

import type { Overrides } from '../../controller/metadata-image.js'
import { ConfigSource, ConfigType } from '../../protocol/apis/describe-configs.js'
import { brokerRegistry, defaultOf, synonymsOf } from './broker-registry.js'
import type { BrokerSettings } from './broker-settings.js'
import { toText, tryValue, type Setting } from './setting.js'
import { topicDefaults, topicRegistry, unlistedTopicSettings } from './topic-registry.js'
import { CLUSTER_DEFAULT, type DynamicBrokerConfigs } from './topic-settings.js'

/** One place that gives a setting a value. */
interface Origin {
  readonly name: string
  readonly value: string
  readonly source: number
}

/** One setting, as DescribeConfigs shows it. */
export interface Described {
  readonly name: string
  readonly value: string | null
  readonly readOnly: boolean
  readonly configSource: number
  /** Always false: no setting holds a secret, and those that are ignored are not kept. */
  readonly isSensitive: boolean
  /** The one that counts comes first. */
  readonly synonyms: readonly Origin[]
  readonly configType: number
  readonly documentation: string
}

/** A value that `resolveTopicSettings` would pass over is passed over here too. */
function originIn(
  config: Overrides | undefined,
  name: string,
  setting: Setting,
  source: number,
): Origin[] {
  const value = config?.[name]
  return value === undefined || tryValue(setting, value) === undefined
    ? []
    : [{ name, value, source }]
}

function defaultOrigin(name: string, defaultValue: unknown): Origin[] {
  if (defaultValue === undefined) return []
  return [{ name, value: toText(defaultValue), source: ConfigSource.default }]
}

function entry(name: string, setting: Setting, origins: Origin[], readOnly = false): Described {
  return {
    name,
    value: origins[0]?.value ?? null,
    readOnly,
    configSource: origins[0]?.source ?? ConfigSource.default,
    isSensitive: false,
    synonyms: origins,
    configType: ConfigType[setting.type],
    documentation: setting.doc,
  }
}

/** Describes resources as they are in one metadata image. */
export class Describer {
  readonly #ofCluster: Overrides | undefined
  readonly #broker = new Map<string, Described>()
  /** A topic without overrides. Other topics share these entries. */
  readonly #topic = new Map<string, Described>()

  constructor(settings: BrokerSettings, dynamic: DynamicBrokerConfigs) {
    const ofNode = dynamic.get(String(settings['node.id']))
    this.#ofCluster = dynamic.get(CLUSTER_DEFAULT)
    for (const [key, setting] of brokerRegistry) {
      const origins = [
        ...originIn(ofNode, key, setting, ConfigSource.dynamicBroker),
        ...originIn(this.#ofCluster, key, setting, ConfigSource.dynamicDefaultBroker),
        ...[[key, setting] as const, ...synonymsOf(key)].flatMap(([name, each]) =>
          originIn(settings.given, name, each, ConfigSource.staticBroker),
        ),
        ...defaultOrigin(key, defaultOf(key, settings.given)),
      ]
      const described = entry(key, setting, origins, !topicDefaults.has(key))
      // A synonym may count in other units.
      const isBySynonym = origins.length > 0 && origins[0]!.name !== key
      const value = isBySynonym ? toText(Reflect.get(settings, key)) : described.value
      this.#broker.set(key, { ...described, value })
    }
    for (const [key, setting] of topicRegistry) {
      const inherited =
        setting.brokerKey === undefined ? undefined : this.#broker.get(setting.brokerKey)
      this.#topic.set(key, {
        ...(inherited ?? entry(key, setting, defaultOrigin(key, setting.defaultValue))),
        name: key,
      })
    }
  }

  /** All settings of this broker. */
  broker(): Described[] {
    return [...this.#broker.values()]
  }

  /** Only what was changed for all brokers, as in Kafka. */
  clusterDefault(): Described[] {
    return [...topicDefaults].flatMap(([key, setting]) => {
      const origins = originIn(this.#ofCluster, key, setting, ConfigSource.dynamicDefaultBroker)
      return origins.length === 0 ? [] : [entry(key, setting, origins)]
    })
  }

  /** All settings of a topic that has these overrides. */
  topic(config: Overrides): Described[] {
    return [...this.#topic].flatMap(([key, inherited]) => {
      const setting = topicRegistry.get(key)!
      const own = originIn(config, key, setting, ConfigSource.topic)
      if (own.length > 0) return [entry(key, setting, [...own, ...inherited.synonyms])]
      return key in unlistedTopicSettings ? [] : [inherited]
    })
  }
}
