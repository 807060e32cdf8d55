import { parseAddress } from '../../src/network/address.js'
import { tcpNetwork } from '../../src/network/tcp-network.js'
import { readRequestHeader } from '../../src/protocol/api.js'
import { allApis } from '../../src/protocol/apis/index.js'
import { ErrorCode } from '../../src/protocol/errors.js'
import { Reader } from '../../src/protocol/reader.js'

const LIMITS = { maxFrameBytes: 2 ** 27 }
const NOT_SERVED = -1

/** The newest versions that Apache Kafka 2.1 serves. */
export const KAFKA_2_1 = {
  Produce: 7,
  Fetch: 10,
  ListOffsets: 4,
  Metadata: 7,
  OffsetCommit: 6,
  OffsetFetch: 5,
  FindCoordinator: 2,
  JoinGroup: 3,
  Heartbeat: 2,
  LeaveGroup: 2,
  SyncGroup: 2,
  DescribeGroups: 2,
  ListGroups: 2,
  DeleteGroups: 1,
  ApiVersions: 2,
  CreateTopics: 3,
  InitProducerId: 1,
  DeleteTopics: 3,
  CreatePartitions: 1,
  DeleteRecords: 1,
  DescribeConfigs: 2,
  AlterConfigs: 1,
  DescribeLogDirs: 1,
  OffsetForLeaderEpoch: 2,
  IncrementalAlterConfigs: NOT_SERVED,
  OffsetDelete: NOT_SERVED,
  DescribeCluster: NOT_SERVED,
  ConsumerGroupDescribe: NOT_SERVED,
}

/** Never settles: an answer that does not come. */
export const silence = () => new Promise(() => {})

/**
 * Stands between clients and one real broker, and advertises itself in the broker's place.
 *
 * `on.Produce = (exchange) => response` takes over an API. An exchange has the decoded `request`,
 * `forward(request?)` for the broker's own response, and `cut()` to drop the connection.
 */
export async function startProxy(brokerAddress, { maxVersions = {}, port = 0 } = {}) {
  const links = new Set()
  const proxy = {
    on: {},
    exchanges: [],
    connectionsMade: 0,
    get openConnections() {
      return links.size
    },
    seen: (name) => proxy.exchanges.filter(({ api }) => api.name === name),
    cutAll: () => links.forEach((link) => link.destroy()),
    pauseAll: () => links.forEach((link) => link.pause()),
    resumeAll: () => links.forEach((link) => link.resume()),
    async close() {
      const closed = server.close()
      proxy.cutAll()
      await closed
    },
  }

  const standard = {
    Metadata: (response) => ({
      ...response,
      brokers: response.brokers.map((broker) => ({ ...broker, ...proxy.advertised })),
    }),
    FindCoordinator: (response) => ({
      ...response,
      ...proxy.advertised,
      coordinators: response.coordinators.map((found) => ({ ...found, ...proxy.advertised })),
    }),
    ApiVersions: (response) => ({
      ...response,
      apiKeys: response.apiKeys.flatMap((range) => {
        const cap = maxVersions[allApis.find(({ key }) => key === range.apiKey)?.name] ?? Infinity
        return cap === NOT_SERVED ? [] : { ...range, maxVersion: Math.min(range.maxVersion, cap) }
      }),
    }),
  }

  function accept(client) {
    links.add(client)
    const connection = ++proxy.connectionsMade
    const awaited = []
    let answered = Promise.resolve()
    const broker = tcpNetwork.connect(parseAddress(brokerAddress), LIMITS, {
      onFrame: (frame) => awaited.shift()(frame),
      onClose: () => client.destroy(),
    })

    async function forward(api, header, request) {
      broker.write(api.encodeRequest(header, request))
      if (request.acks === 0) return undefined
      const reader = new Reader(await new Promise((resolve) => awaited.push(resolve)))
      reader.int32()
      const response = api.decodeResponse(reader, header.apiVersion)
      return standard[api.name]?.(response) ?? response
    }

    function onFrame(frame) {
      const reader = new Reader(frame)
      const header = readRequestHeader(reader)
      const api = allApis.find(({ key }) => key === header.apiKey)
      if (header.apiVersion > (maxVersions[api.name] ?? Infinity)) {
        // As old brokers do: no list of versions in the refusal, and no answer to other APIs.
        if (api.name !== 'ApiVersions') return client.destroy()
        const refusal = { errorCode: ErrorCode.UNSUPPORTED_VERSION, apiKeys: [] }
        return client.write(api.encodeResponse({ ...header, apiVersion: 0 }, refusal))
      }
      const request = api.decodeRequest(reader, header.apiVersion)
      const exchange = {
        api,
        header,
        request,
        connection,
        at: performance.now(),
        forward: (changed = request) => forward(api, header, changed),
        cut: () => client.destroy(),
      }
      proxy.exchanges.push(exchange)
      const response = proxy.on[api.name] ? proxy.on[api.name](exchange) : exchange.forward()
      answered = answered.then(async () => {
        const body = await response
        if (body !== undefined) client.write(api.encodeResponse(header, body))
      })
    }

    return {
      onFrame,
      onClose() {
        links.delete(client)
        broker.end()
      },
    }
  }

  const server = await tcpNetwork.listen({ host: '127.0.0.1', port }, LIMITS, accept)
  proxy.advertised = server.address
  proxy.port = server.address.port
  proxy.address = `127.0.0.1:${proxy.port}`
  return proxy
}

/** The response that refuses every batch of a Produce exchange, without asking the broker. */
export function refuseProduce({ request }, errorCode, details = {}) {
  return {
    responses: request.topicData.map(({ name, topicId, partitionData }) => ({
      name,
      topicId,
      partitionResponses: partitionData.map(({ index }) => ({
        index,
        errorCode,
        baseOffset: -1,
        ...details,
      })),
    })),
  }
}

/** A handler that lets the broker act, and drops the connection in place of its answer. */
export const loseAnswer = ({ forward, cut }) => forward().then(cut)

/** A handler that uses `handlers` for one exchange each, and forwards the rest. */
export function inTurn(...handlers) {
  return (exchange) => (handlers.length > 0 ? handlers.shift()(exchange) : exchange.forward())
}
