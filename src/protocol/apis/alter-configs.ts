import { defineApi } from '../api.js'
import { bool, int16, int32, int8, string, structs } from '../schema.js'

/** What IncrementalAlterConfigs does to a setting. The last two are for lists. */
export const ConfigOperation = { set: 0, delete: 1, append: 2, subtract: 3 } as const

const response = {
  throttleTimeMs: int32.optional(),
  responses: structs({
    errorCode: int16,
    errorMessage: string.nullable(),
    resourceType: int8,
    resourceName: string,
  }),
}

/** Replaces all of a resource's overrides. Those that it leaves out go back to their defaults. */
export const AlterConfigs = defineApi({
  name: 'AlterConfigs',
  key: 33,
  minVersion: 0,
  maxVersion: 2,
  flexibleFrom: 2,
  request: {
    resources: structs({
      resourceType: int8,
      resourceName: string,
      configs: structs({ name: string, value: string.nullable() }),
    }),
    validateOnly: bool.optional(),
  },
  response,
})

/** Changes some of a resource's overrides, and leaves the rest (KIP-339). */
export const IncrementalAlterConfigs = defineApi({
  name: 'IncrementalAlterConfigs',
  key: 44,
  minVersion: 0,
  maxVersion: 1,
  flexibleFrom: 1,
  request: {
    resources: structs({
      resourceType: int8,
      resourceName: string,
      configs: structs({ name: string, configOperation: int8, value: string.nullable() }),
    }),
    validateOnly: bool.optional(),
  },
  response,
})
