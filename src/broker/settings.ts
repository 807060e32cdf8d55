// What the rest of the broker needs of `settings/`.

export {
  resolveBrokerSettings,
  type BrokerConfig,
  type BrokerSettings,
} from './settings/broker-settings.js'
export { resolveTopicSettings, type TopicSettings } from './settings/topic-settings.js'
