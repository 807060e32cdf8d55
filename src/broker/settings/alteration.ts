// What a resource's overrides become after a client's changes.

import { isInternalTopic } from '../../controller/internal-topics.js'
import type { Overrides } from '../../controller/metadata-image.js'
import { ConfigOperation } from '../../protocol/apis/alter-configs.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { ConfigError } from '../../runtime/errors.js'
import type { BrokerSettings } from './broker-settings.js'
import { Describer } from './description.js'
import type { Resource } from './resources.js'
import { splitList } from './setting.js'
import { CLUSTER_DEFAULT, type DynamicBrokerConfigs } from './topic-settings.js'
import {
  canonicalConfig,
  checkInternalTopicChange,
  checkTopicConfig,
  checkTopicDefaults,
  dynamicBrokerSetting,
  topicSetting,
} from './validation.js'

/** A change of one setting. */
export interface Change {
  readonly name: string
  readonly configOperation: number
  readonly value: string | null
}

/** The changes to one resource. */
export interface Alteration {
  readonly changes: readonly Change[]
  /** Whether the overrides that no change names are dropped. */
  readonly replacesAll: boolean
}

/** What a resource's overrides are judged against. */
export interface Surroundings {
  readonly settings: BrokerSettings
  readonly dynamic: DynamicBrokerConfigs
}

const OPERATIONS: readonly number[] = Object.values(ConfigOperation)

function checkWellFormed(changes: readonly Change[]): void {
  const seen = new Set<string>()
  for (const { name, configOperation, value } of changes) {
    const refuse = (problem: string): never => {
      throw new KafkaError(ErrorCode.INVALID_REQUEST, `The setting '${name}' ${problem}.`)
    }
    if (seen.has(name)) refuse('is named twice')
    if (!OPERATIONS.includes(configOperation)) refuse(`has no operation ${configOperation}`)
    if (value === null && configOperation !== ConfigOperation.delete) refuse('needs a value')
    seen.add(name)
  }
}

/** Without an override, a list starts from the value that it inherits. */
function itemsInForce(resource: Resource, key: string, around: Surroundings): string[] {
  const dynamic = new Map(around.dynamic)
  if (resource.name === CLUSTER_DEFAULT) dynamic.delete(String(around.settings['node.id']))
  const describer = new Describer(around.settings, dynamic)
  const all = resource.type === 'topic' ? describer.topic(resource.config) : describer.broker()
  return splitList(all.find(({ name }) => name === key)?.value ?? '')
}

function applyChanges(resource: Resource, alteration: Alteration, around: Surroundings): Overrides {
  const settingOf = resource.type === 'topic' ? topicSetting : dynamicBrokerSetting
  const config = new Map(alteration.replacesAll ? [] : Object.entries(resource.config))
  for (const { name, configOperation, value } of alteration.changes) {
    // As in Kafka, any name may be deleted.
    if (configOperation === ConfigOperation.delete) {
      config.delete(name)
      continue
    }
    const { type } = settingOf(name)
    if (configOperation === ConfigOperation.set) {
      config.set(name, value!)
      continue
    }
    if (type !== 'list') {
      const message = `The setting '${name}' is no list, so it can only be set or deleted.`
      throw new KafkaError(ErrorCode.INVALID_CONFIG, message)
    }
    const items = new Set(itemsInForce(resource, name, around))
    for (const item of splitList(value!)) {
      if (configOperation === ConfigOperation.append) items.add(item)
      else items.delete(item)
    }
    config.set(name, [...items].join())
  }
  return canonicalConfig(config, settingOf)
}

/** The overrides that `resource` would have. Throws a {@link KafkaError} if it may not. */
export function alteredConfig(
  resource: Resource,
  alteration: Alteration,
  around: Surroundings,
): Overrides {
  const { settings, dynamic } = around
  checkWellFormed(alteration.changes)
  try {
    const config = applyChanges(resource, alteration, around)
    if (resource.type === 'broker') {
      checkTopicDefaults(settings, new Map(dynamic).set(resource.name, config))
    } else {
      checkTopicConfig(settings, config, dynamic)
      if (isInternalTopic(resource.name)) checkInternalTopicChange(resource.config, config)
    }
    return config
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    const code = resource.type === 'topic' ? ErrorCode.INVALID_CONFIG : ErrorCode.INVALID_REQUEST
    throw new KafkaError(code, error.message)
  }
}
