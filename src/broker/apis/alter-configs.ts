// AlterConfigs 0 to 2 and IncrementalAlterConfigs 0 and 1. Each resource changes wholly or not at
// all, and the answer comes once the change is durable and in force.

import type { ConfigUpdate } from '../../controller/config-planning.js'
import type { ResponseInput } from '../../protocol/api.js'
import {
  AlterConfigs,
  ConfigOperation,
  IncrementalAlterConfigs,
} from '../../protocol/apis/alter-configs.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { alteredConfig, type Alteration } from '../settings/alteration.js'
import { excessOf, findResource, outcomeOf, type NamedResource } from '../settings/resources.js'
import { expectKafkaError, type ApiHandler, type Exchange, type Services } from './handler.js'

/** An attempt is lost only to another change of the same resource, which has then been made. */
const MAX_ATTEMPTS = 100

type Asked = NamedResource & Alteration

function planUpdate(asked: Asked, { replicas: { image }, settings }: Services): ConfigUpdate {
  const resource = findResource(asked, image, settings['node.id'])
  const config = alteredConfig(resource, asked, { settings, dynamic: image.brokerConfigs })
  return { resource, previous: resource.config, config }
}

function withoutRepeats(resources: readonly Asked[], errors: Map<Asked, KafkaError>): Asked[] {
  const repeated = new KafkaError(ErrorCode.INVALID_REQUEST, 'The request names this twice.')
  const first = new Map<string, Asked>()
  for (const asked of resources) {
    const key = `${asked.resourceType}:${asked.resourceName}`
    const earlier = first.get(key)
    if (earlier === undefined) first.set(key, asked)
    else errors.set(earlier, repeated).set(asked, repeated)
  }
  return resources.filter((asked) => !errors.has(asked))
}

async function alter(
  resources: readonly Asked[],
  validateOnly: boolean,
  services: Services,
  exchange: Exchange,
): Promise<ResponseInput<typeof AlterConfigs>> {
  const excess = excessOf(resources)
  if (excess !== undefined) return { responses: resources.map((each) => outcomeOf(each, excess)) }
  const errors = new Map<Asked, KafkaError>()
  let pending = withoutRepeats(resources, errors)
  for (let attempt = 0; attempt < MAX_ATTEMPTS && pending.length > 0; attempt++) {
    const updates = new Map<Asked, ConfigUpdate>()
    for (const asked of pending) {
      await exchange.yieldIfBusy()
      try {
        const update = planUpdate(asked, services)
        if (!validateOnly) updates.set(asked, update)
      } catch (error) {
        errors.set(asked, expectKafkaError(error))
      }
    }
    const outcomes = await services.controller
      .replaceConfigs([...updates.values()])
      .catch((error: unknown) => Array.from(updates, () => expectKafkaError(error)))
    pending = []
    for (const [index, asked] of [...updates.keys()].entries()) {
      const outcome = outcomes[index]
      if (outcome === 'stale') pending.push(asked)
      else if (outcome instanceof KafkaError) errors.set(asked, outcome)
    }
  }
  for (const asked of pending) {
    const message = 'Other clients kept changing these settings. Nothing was changed.'
    errors.set(asked, new KafkaError(ErrorCode.REQUEST_TIMED_OUT, message))
  }
  return { responses: resources.map((asked) => outcomeOf(asked, errors.get(asked))) }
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
