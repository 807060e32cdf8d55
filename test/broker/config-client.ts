import {
  AlterConfigs,
  ConfigOperation,
  IncrementalAlterConfigs,
} from '../../src/protocol/apis/alter-configs.js'
import {
  ConfigSource,
  DescribeConfigs,
  ResourceType,
} from '../../src/protocol/apis/describe-configs.js'
import { named, WireClient } from './wire-client.js'

export const topic = (resourceName) => ({ resourceType: ResourceType.topic, resourceName })
export const broker = (id) => ({ resourceType: ResourceType.broker, resourceName: String(id) })
export const ALL_BROKERS = broker('')

/** A wire client that reads and changes the settings of one resource at a time. */
export class ConfigClient extends WireClient {
  async describe(resource, { version = 4, configurationKeys = null, ...options } = {}) {
    const resources = [{ ...resource, configurationKeys }]
    const [result] = (await this.request(DescribeConfigs, version, { resources, ...options }))
      .results
    const byName = Object.fromEntries(result.configs.map((each) => [each.name, each]))
    return { ...named(result), byName }
  }

  /** The values that a topic sets itself. */
  async overrides(resource) {
    const { configs } = await this.describe(resource)
    const own = configs.filter(({ configSource }) => configSource === ConfigSource.topic)
    return Object.fromEntries(own.map(({ name, value }) => [name, value]))
  }

  replace(resource, config, { version = 2, ...options } = {}) {
    const configs = Object.entries(config).map(([name, value]) => ({ name, value }))
    return this.#change(AlterConfigs, version, { ...resource, configs }, options)
  }

  /** Each change is `[operation, key, value]`. */
  alter(resource, changes, { version = 1, ...options } = {}) {
    const configs = changes.map(([operation, name, value = null]) => ({
      name,
      configOperation: ConfigOperation[operation] ?? operation,
      value,
    }))
    return this.#change(IncrementalAlterConfigs, version, { ...resource, configs }, options)
  }

  async #change(api, version, resource, options) {
    const { responses } = await this.request(api, version, { resources: [resource], ...options })
    return named(responses[0])
  }
}
