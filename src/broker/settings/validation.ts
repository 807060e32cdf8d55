// What may be stored for a topic or a running broker, and the rules that span several settings.

import { inspect } from 'node:util'
import type { Overrides } from '../../controller/metadata-image.js'
import { ConfigError } from '../../runtime/errors.js'
import { nearestName } from '../../runtime/options.js'
import { brokerRegistry, clusterDefaults } from './broker-registry.js'
import type { BrokerSettings } from './broker-settings.js'
import { isForeign } from './foreign-settings.js'
import { canonicalText, toText, UNLIMITED, valueOf, type Setting } from './setting.js'
import { topicDefaults, topicRegistry } from './topic-registry.js'
import {
  resolveTopicSettings,
  type DynamicBrokerConfigs,
  type TopicSettings,
} from './topic-settings.js'

/** Values stay in every metadata image, and one request may ask for them many times. */
const MAX_VALUE_LENGTH = 1024
const FLUSH_KEYS = ['flush.messages', 'flush.ms'].flatMap((key) => [
  key,
  topicRegistry.get(key)!.brokerKey!,
])

/** The topic setting `key`. Throws a {@link ConfigError} if there is none. */
export function topicSetting(key: string): Setting {
  const setting = topicRegistry.get(key)
  if (setting !== undefined) return setting
  const [counterpart] = [...topicRegistry].find(([, { brokerKey }]) => brokerKey === key) ?? []
  const meant = counterpart ?? nearestName(key, [...topicRegistry.keys()])
  throw new ConfigError(`There is no topic setting ${inspect(key)}. Did you mean '${meant}'?`)
}

/** The broker setting `key`. Throws a {@link ConfigError} unless it can change while running. */
export function dynamicBrokerSetting(key: string): Setting {
  const setting = topicDefaults.get(key)
  if (setting !== undefined) return setting
  const known = brokerRegistry.get(key)
  if (known === undefined && isForeign(key)) {
    throw new ConfigError(`The setting ${inspect(key)} does not apply to this broker.`)
  }
  if (known === undefined) {
    const meant = topicRegistry.get(key)?.brokerKey ?? nearestName(key, [...topicDefaults.keys()])
    throw new ConfigError(`There is no broker setting ${inspect(key)}. Did you mean '${meant}'?`)
  }
  const standsFor = 'standsFor' in known ? String(known.standsFor) : key
  const advice = topicDefaults.has(standsFor)
    ? `Change '${standsFor}' instead.`
    : "Change it in the broker's configuration, and restart the broker."
  throw new ConfigError(`The setting '${key}' is read-only while the broker runs. ${advice}`)
}

/** Checks each value by itself, and returns them in their usual spelling. */
export function canonicalConfig(
  entries: Iterable<readonly [string, string | null]>,
  settingOf: (key: string) => Setting,
): Overrides {
  const canonical = Array.from(entries, ([key, text]) => {
    const setting = settingOf(key)
    if (text !== null && text.length > MAX_VALUE_LENGTH) {
      throw new ConfigError(`The setting '${key}' may have at most ${MAX_VALUE_LENGTH} characters.`)
    }
    valueOf(key, setting, text)
    return [key, canonicalText(setting, text)] as const
  })
  return Object.fromEntries(canonical)
}

function checkFlushing(settings: BrokerSettings, config: Overrides): void {
  if (settings['log.sync.enable']) return
  for (const key of FLUSH_KEYS) {
    if (config[key] === undefined || Number(config[key]) >= UNLIMITED) continue
    throw new ConfigError(
      `The setting '${key}' asks for syncs, but the broker has 'log.sync.enable' off. ` +
        'Turn that on, which syncs every write.',
    )
  }
}

function checkLags(topic: TopicSettings): void {
  const { 'min.compaction.lag.ms': min, 'max.compaction.lag.ms': max } = topic
  if (min <= max) return
  throw new ConfigError(
    `The least compaction lag (${toText(min)} ms) may not be above the greatest (${max} ms).`,
  )
}

/** Throws a {@link ConfigError} if a topic's valid overrides do not go together. */
export function checkTopicConfig(
  settings: BrokerSettings,
  config: Overrides,
  dynamic: DynamicBrokerConfigs,
): void {
  checkFlushing(settings, config)
  checkLags(resolveTopicSettings(settings, config, dynamic))
}

/** Throws a {@link ConfigError} if the valid defaults for topics are unsafe or do not go together. */
export function checkTopicDefaults(settings: BrokerSettings, dynamic?: DynamicBrokerConfigs): void {
  for (const config of [settings.given, ...(dynamic?.values() ?? [])]) {
    checkFlushing(settings, config)
    for (const key of settings['zookeeper.connect'] ? [] : Object.keys(clusterDefaults)) {
      if ((config[key] ?? '1') === '1') continue
      throw new ConfigError(
        `The setting '${key}' must be 1 (there is one broker), but is ${config[key]}. ` +
          "A cluster needs 'zookeeper.connect'.",
      )
    }
  }
  const defaults = resolveTopicSettings(settings, {}, dynamic)
  checkLags(defaults)
  if (defaults['retention.ms'] === 0) {
    throw new ConfigError(
      'A default retention time of 0 would delete every record. Use -1 to keep them for ever.',
    )
  }
}

/** Throws a {@link ConfigError} for a change by which an internal topic would lose its state. */
export function checkInternalTopicChange(previous: Overrides, config: Overrides): void {
  if (config['cleanup.policy'] !== 'compact') {
    throw new ConfigError(
      "An internal topic must keep 'cleanup.policy=compact', or committed offsets would be lost.",
    )
  }
  const key = 'max.message.bytes'
  if (Number(config[key] ?? 0) < Number(previous[key] ?? 0)) {
    throw new ConfigError(
      `An internal topic must keep '${key}' at ${previous[key]} or more, so that every group fits.`,
    )
  }
}
