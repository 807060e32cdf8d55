// AlterConfigs 0 to 2 and IncrementalAlterConfigs 0 and 1. Each resource changes wholly or not at
// all, and the answer comes once the change is durable and in force.

import type { ConfigOutcome, ConfigUpdate } from '../../controller/config-planning.js'
import type { ResponseInput } from '../../protocol/api.js'
import {
  AlterConfigs,
  ConfigOperation,
  IncrementalAlterConfigs,
} from '../../protocol/apis/alter-configs.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { alteredConfig, type Alteration } from '../settings/alteration.js'
import { findResource, outcomeOf, type NamedResource } from '../settings/resources.js'
import { askController, type Errand } from './controller-requests.js'
import type { ApiHandler, Exchange, Services } from './handler.js'

/** An attempt is lost only to another change of the same resource, which has then been made. */
const MAX_ATTEMPTS = 100

type Asked = NamedResource & Alteration

function planUpdate(asked: Asked, { replicas: { image }, settings }: Services): ConfigUpdate {
  const resource = findResource(asked, image, settings['node.id'])
  const config = alteredConfig(resource, asked, { settings, dynamic: image.brokerConfigs })
  return { resource, previous: resource.config, config }
}

function keyOf({ resourceType, resourceName }: NamedResource): string {
  return `${resourceType}:${resourceName}`
}

async function alter(
  resources: readonly Asked[],
  validateOnly: boolean,
  services: Services,
  exchange: Exchange,
): Promise<ResponseInput<typeof AlterConfigs>> {
  const errand: Errand<Asked, ConfigUpdate, ConfigOutcome> = {
    keyOf,
    prepare: (asked) => planUpdate(asked, services),
    send: async (updates) =>
      validateOnly ? updates.map(() => 'applied') : services.controller.replaceConfigs(updates),
  }
  const errors = new Map<string, KafkaError>()
  let pending = resources
  for (let attempt = 0; attempt < MAX_ATTEMPTS && pending.length > 0; attempt++) {
    const outcomes = await askController(pending, exchange, errand)
    for (const [asked, outcome] of outcomes) {
      if (outcome instanceof KafkaError) errors.set(keyOf(asked), outcome)
    }
    pending = outcomes.flatMap(([asked, outcome]) => (outcome === 'stale' ? [asked] : []))
  }
  for (const asked of pending) {
    const message = 'Other clients kept changing these settings. Nothing was changed.'
    errors.set(keyOf(asked), new KafkaError(ErrorCode.REQUEST_TIMED_OUT, message))
  }
  return { responses: resources.map((asked) => outcomeOf(asked, errors.get(keyOf(asked)))) }
}

/** Serves AlterConfigs. */
export const alterConfigsHandler: ApiHandler<typeof AlterConfigs> = {
  api: AlterConfigs,

  handle({ resources, validateOnly }, services, exchange) {
    const asked = resources.map(({ configs, ...named }) => ({
      ...named,
      changes: configs.map((each) => ({ ...each, configOperation: ConfigOperation.set })),
      replacesAll: true,
    }))
    return alter(asked, validateOnly, services, exchange)
  },
}

/** Serves IncrementalAlterConfigs. */
export const incrementalAlterConfigsHandler: ApiHandler<typeof IncrementalAlterConfigs> = {
  api: IncrementalAlterConfigs,

  handle({ resources, validateOnly }, services, exchange) {
    const asked = resources.map(({ configs, ...named }) => ({
      ...named,
      changes: configs,
      replacesAll: false,
    }))
    return alter(asked, validateOnly, services, exchange)
  },
}
