// What a client may store as the settings of a topic.

import { inspect } from 'node:util'
import { ConfigError } from '../../runtime/errors.js'
import { nearestName } from '../../runtime/options.js'
import { valueOf } from './setting.js'
import { topicRegistry } from './topic-registry.js'

/** Throws a {@link ConfigError} for a setting that is unknown, invalid or would not be honoured. */
export function checkTopicConfig(config: Readonly<Record<string, string | null>>): void {
  for (const [key, text] of Object.entries(config)) {
    const setting = topicRegistry.get(key)
    if (setting === undefined) {
      const nearest = nearestName(key, [...topicRegistry.keys()])
      throw new ConfigError(`There is no topic setting ${inspect(key)}. Did you mean '${nearest}'?`)
    }
    valueOf(key, setting, text)
  }
}
