// The values that one topic runs with.

import type { MetadataImage, Overrides } from '../../controller/metadata-image.js'
import type { BrokerSettings } from './broker-settings.js'
import { tryValue } from './setting.js'
import { honouredTopicSettings } from './topic-registry.js'

type Topic = typeof honouredTopicSettings

/** The value of every setting of one topic. `Long.MAX_VALUE` is `Number.MAX_SAFE_INTEGER`. */
export type TopicSettings = { readonly [Key in keyof Topic]: Topic[Key]['defaultValue'] }

/** The settings that were changed on running brokers, by node id or {@link CLUSTER_DEFAULT}. */
export type DynamicBrokerConfigs = MetadataImage['brokerConfigs']

/** The name of the broker resource whose settings hold for every broker. */
export const CLUSTER_DEFAULT = ''

/**
 * Takes each value from the topic, else from this broker's changed settings, the cluster's, or
 * those of the start. It passes over what is invalid, so that nothing stored can stop a broker.
 */
export function resolveTopicSettings(
  settings: BrokerSettings,
  overrides: Overrides,
  dynamic?: DynamicBrokerConfigs,
): TopicSettings {
  const ofNode = dynamic?.get(String(settings['node.id']))
  const ofCluster = dynamic?.get(CLUSTER_DEFAULT)
  const values = Object.entries(honouredTopicSettings).map(([key, setting]) => [
    key,
    tryValue(setting, overrides[key]) ??
      tryValue(setting, ofNode?.[setting.brokerKey]) ??
      tryValue(setting, ofCluster?.[setting.brokerKey]) ??
      settings[setting.brokerKey],
  ])
  return Object.fromEntries(values) as TopicSettings
}
