import { defineApi } from '../api.js'
import { bool, int16, int32, int8, string, structs } from '../schema.js'

/** The kinds of node that a request can ask about (KIP-919). */
export const EndpointType = { brokers: 1, controllers: 2 } as const

/** Lists a cluster's brokers, without its topics (KIP-700). */
export const DescribeCluster = defineApi({
  name: 'DescribeCluster',
  key: 60,
  minVersion: 0,
  maxVersion: 2,
  flexibleFrom: 0,
  request: {
    includeClusterAuthorizedOperations: bool.optional(),
    endpointType: int8.since(1).default(EndpointType.brokers),
    includeFencedBrokers: bool.since(2),
  },
  response: {
    throttleTimeMs: int32.optional(),
    errorCode: int16,
    errorMessage: string.nullable().default(null),
    endpointType: int8.since(1).default(EndpointType.brokers),
    clusterId: string,
    controllerId: int32.default(-1),
    brokers: structs({
      brokerId: int32,
      host: string,
      port: int32,
      rack: string.nullable().default(null),
      isFenced: bool.since(2),
    }),
    clusterAuthorizedOperations: int32.default(-(2 ** 31)),
  },
})
