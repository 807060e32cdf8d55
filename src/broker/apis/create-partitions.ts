// CreatePartitions 0 to 3. The answer comes once the new partitions are ready for records.

import { CreatePartitions } from '../../protocol/apis/create-partitions.js'
import { askController, errorFields } from './controller-requests.js'
import type { ApiHandler } from './handler.js'

/** Serves CreatePartitions. */
export const createPartitionsHandler: ApiHandler<typeof CreatePartitions> = {
  api: CreatePartitions,

  async handle({ topics, validateOnly }, { controller }, exchange) {
    const outcomes = await askController(topics, exchange, {
      keyOf: ({ name }) => name,
      prepare: ({ name, count, assignments }) => ({
        name,
        count,
        assignments: assignments?.map(({ brokerIds }) => brokerIds) ?? null,
      }),
      send: (requests) => controller.createPartitions(requests, validateOnly),
    })
    return { results: outcomes.map(([{ name }, outcome]) => ({ name, ...errorFields(outcome) })) }
  },
}
