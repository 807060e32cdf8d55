import { ErrorCode } from '../../src/protocol/errors.js'
import { ownBroker } from '../support/clients.js'

/**
 * Proxies of one broker that pose as brokers 0, 1, and so on. Each refuses what is not its own.
 * A test changes `live`, `controllerId`, `leaderOf` and `coordinatorOf` as it goes. At first,
 * partition `n` and a group whose id ends in `n` belong to broker `n % size`.
 */
export async function posedCluster(size = 3, proxyOptions = {}) {
  const direct = await ownBroker()
  const proxies = []
  while (proxies.length < size) proxies.push(await direct.proxied(proxyOptions))
  const cluster = {
    direct,
    proxies,
    live: [...proxies.keys()],
    controllerId: 0,
    leaderOf: (_topic, partition) => partition % size,
    coordinatorOf: (groupId) => Number(/\d*$/.exec(groupId)[0]) % size,
    admin: (options) => proxies[0].clients.admin(options),
    /** How many requests of an API each broker has had. */
    counts: (api) => proxies.map((proxy) => proxy.seen(api).length),
    /** Has every broker pass its usual answers to `change(response, brokerId)`. */
    amend(api, change) {
      proxies.forEach((proxy, id) => {
        const usual = proxy.on[api] ?? (({ forward }) => forward())
        proxy.on[api] = async (exchange) => change(await usual(exchange), id, exchange)
      })
    },
  }
  const broker = (nodeId) => ({ nodeId, ...proxies[nodeId].advertised })
  const withPartitions = (response, change) => ({
    ...response,
    topics: response.topics.map((topic) => ({
      ...topic,
      partitions: topic.partitions.map((each) => ({
        ...each,
        ...change(cluster.leaderOf(topic.name, each.partitionIndex)),
      })),
    })),
  })

  cluster.amend('Metadata', (response) => ({
    ...withPartitions(response, (leaderId) => ({ leaderId })),
    brokers: cluster.live.map(broker),
    controllerId: cluster.controllerId,
  }))
  cluster.amend('FindCoordinator', (response, _id, { request }) => ({
    ...response,
    ...broker(cluster.coordinatorOf(request.key)),
    coordinators: response.coordinators.map((found) => ({
      ...found,
      ...broker(cluster.coordinatorOf(found.key)),
    })),
  }))
  cluster.amend('ListOffsets', (response, id) =>
    withPartitions(
      response,
      (leaderId) => leaderId !== id && { errorCode: ErrorCode.NOT_LEADER_OR_FOLLOWER },
    ),
  )
  cluster.amend('ListGroups', (response, id) => ({
    ...response,
    groups: response.groups.filter(({ groupId }) => cluster.coordinatorOf(groupId) === id),
  }))
  cluster.amend('DescribeGroups', (response, id) => ({
    groups: response.groups.map((group) =>
      cluster.coordinatorOf(group.groupId) === id
        ? group
        : { ...group, errorCode: ErrorCode.NOT_COORDINATOR },
    ),
  }))
  proxies.forEach((proxy, id) => {
    const refusal = ({ name }) => ({
      name,
      errorCode: ErrorCode.NOT_CONTROLLER,
      errorMessage: null,
    })
    proxy.on.CreateTopics = ({ request, forward }) =>
      id === cluster.controllerId ? forward() : { topics: request.topics.map(refusal) }
  })
  return cluster
}
