// DescribeCluster 0 to 2. Brokers are the only kind of node.

import { DescribeCluster, EndpointType } from '../../protocol/apis/describe-cluster.js'
import { ErrorCode } from '../../protocol/errors.js'
import type { ApiHandler } from './handler.js'

/** Serves DescribeCluster. */
export const describeClusterHandler: ApiHandler<typeof DescribeCluster> = {
  api: DescribeCluster,

  handle({ endpointType }, { replicas }) {
    const { clusterId, controllerId, brokers } = replicas.image
    if (endpointType !== EndpointType.brokers) {
      const isKnown = endpointType === EndpointType.controllers
      return {
        errorCode: isKnown
          ? ErrorCode.MISMATCHED_ENDPOINT_TYPE
          : ErrorCode.UNSUPPORTED_ENDPOINT_TYPE,
        errorMessage: 'This is a broker. Give it as a bootstrap server, not as a controller.',
        clusterId,
        brokers: [],
      }
    }
    return {
      errorCode: ErrorCode.NONE,
      clusterId,
      controllerId,
      brokers: brokers.map(({ id, address, rack }) => ({ brokerId: id, ...address, rack })),
    }
  },
}
