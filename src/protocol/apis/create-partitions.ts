import { defineApi } from '../api.js'
import { array, bool, int16, int32, string, structs } from '../schema.js'

/** Grows topics to `count` partitions. `assignments` lists only the new ones. */
export const CreatePartitions = defineApi({
  name: 'CreatePartitions',
  key: 37,
  minVersion: 0,
  maxVersion: 3,
  flexibleFrom: 2,
  request: {
    topics: structs({
      name: string,
      count: int32,
      assignments: structs({ brokerIds: array(int32) }).nullable(),
    }),
    timeoutMs: int32,
    validateOnly: bool.optional(),
  },
  response: {
    throttleTimeMs: int32.optional(),
    results: structs({
      name: string,
      errorCode: int16,
      errorMessage: string.nullable().default(null),
    }),
  },
})
