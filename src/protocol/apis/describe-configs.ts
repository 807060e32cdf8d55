import { defineApi } from '../api.js'
import { array, bool, int16, int32, int8, string, structs } from '../schema.js'

/** What settings can belong to. A broker is named by its id, and all brokers by ''. */
export const ResourceType = { topic: 2, broker: 4, brokerLogger: 8 } as const

/** Where a setting's value comes from. */
export const ConfigSource = {
  topic: 1,
  dynamicBroker: 2,
  dynamicDefaultBroker: 3,
  staticBroker: 4,
  default: 5,
} as const

/** The type of a setting's value. */
export const ConfigType = {
  unknown: 0,
  boolean: 1,
  string: 2,
  int: 3,
  short: 4,
  long: 5,
  double: 6,
  list: 7,
  class: 8,
  password: 9,
} as const

/** Lists the settings of topics and brokers. Null `configurationKeys` asks for all. */
export const DescribeConfigs = defineApi({
  name: 'DescribeConfigs',
  key: 32,
  minVersion: 1,
  maxVersion: 4,
  flexibleFrom: 4,
  request: {
    resources: structs({
      resourceType: int8,
      resourceName: string,
      configurationKeys: array(string).nullable(),
    }),
    includeSynonyms: bool.optional(),
    includeDocumentation: bool.since(3),
  },
  response: {
    throttleTimeMs: int32.optional(),
    results: structs({
      errorCode: int16,
      errorMessage: string.nullable(),
      resourceType: int8,
      resourceName: string,
      configs: structs({
        name: string,
        value: string.nullable(),
        readOnly: bool,
        configSource: int8.default(-1),
        isSensitive: bool,
        synonyms: structs({ name: string, value: string.nullable(), source: int8 }).optional(),
        configType: int8.since(3),
        documentation: string.since(3).nullable(),
      }),
    }),
  },
})
