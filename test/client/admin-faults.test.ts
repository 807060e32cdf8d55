import { describe, expect, test } from 'vitest'
import { ErrorCode } from '../../src/protocol/errors.js'
import {
  batchesOf,
  clientsOf,
  deadAddress,
  failureOf,
  numbers,
  ownBroker,
} from '../support/clients.js'
import { inTurn, KAFKA_2_1, silence } from '../support/proxy.js'
import { posedCluster } from './posed-cluster.js'

const IMPATIENT = { defaultApiTimeoutMs: 300 }
const GROUPS = numbers(6).map((n) => `group-${n}`)

/** Three brokers, a topic with a record in each of six partitions, and six groups at its start. */
async function staged(proxyOptions) {
  const cluster = await posedCluster(3, proxyOptions)
  const { direct } = cluster
  const topic = await direct.topic(6)
  await direct.producer().sendMany(numbers(6).map((n) => ({ topic, partition: +n, value: n })))
  const admin = direct.admin()
  for (const groupId of GROUPS)
    await admin.resetGroupOffsets({ groupId, topics: [topic], to: 'earliest' })
  return Object.assign(cluster, { topic, topics: [topic] })
}

/** Calls `change` when the first request of an API reaches a broker, before it is answered. */
function onFirst(proxy, api, change) {
  const usual = proxy.on[api] ?? (({ forward }) => forward())
  proxy.on[api] = (exchange) => {
    proxy.on[api] = usual
    return Promise.resolve(change(exchange)).then(() => usual(exchange))
  }
}

describe('routing', () => {
  test('each broker is asked once, however many partitions and groups it has', async () => {
    const cluster = await staged()
    const groups = await cluster.admin().describeGroups()
    expect(groups).toMatchObject(
      GROUPS.map((groupId, n) => ({ groupId, coordinator: n % 3, lag: 6 })),
    )
    for (const api of ['ListGroups', 'DescribeGroups', 'OffsetFetch', 'ListOffsets']) {
      expect(cluster.counts(api), api).toEqual([1, 1, 1])
    }
    expect(cluster.counts('FindCoordinator').toSorted()).toEqual([0, 0, 1])
  })

  test('the settings of very many topics are asked for in parts', async () => {
    const proxy = await (await ownBroker()).proxied()
    proxy.on.DescribeConfigs = ({ request }) => ({
      results: request.resources.map((each) => ({
        ...each,
        errorCode: ErrorCode.NONE,
        errorMessage: null,
        configs: [],
      })),
    })
    const topics = numbers(2001)
    const described = await proxy.clients.admin().describeTopicConfigs({ topics })
    expect([...described.keys()]).toEqual(topics)
    const sizes = proxy.seen('DescribeConfigs').map(({ request }) => request.resources.length)
    expect(sizes).toEqual([1000, 1000, 1])
  })

  test('old brokers, which take one group a request, give the same descriptions', async () => {
    const cluster = await staged({ maxVersions: KAFKA_2_1 })
    const groups = await cluster.admin().describeGroups()
    expect(groups).toMatchObject(
      GROUPS.map((groupId, n) => ({ groupId, coordinator: n % 3, lag: 6 })),
    )
    expect(cluster.counts('DescribeGroups')).toEqual([1, 1, 1])
  })

  test('a change follows the controller, also through a time without one', async () => {
    const cluster = await posedCluster()
    onFirst(cluster.proxies[0], 'CreateTopics', () => (cluster.controllerId = -1))
    let vacancies = 0
    cluster.amend('Metadata', (response) => {
      if (response.controllerId === -1 && ++vacancies === 3) cluster.controllerId = 2
      return response
    })
    await cluster.admin().createTopic({ name: 'orders' })
    expect(cluster.counts('CreateTopics')).toEqual([1, 0, 1])
  })

  test('only the partitions whose leader has moved are asked about again', async () => {
    const cluster = await staged()
    const { leaderOf, topics } = cluster
    onFirst(cluster.proxies[1], 'ListOffsets', () => {
      cluster.leaderOf = (topic, partition) => (partition === 4 ? 2 : leaderOf(topic, partition))
    })
    const ends = await cluster.admin().listOffsets({ topics, at: 'latest' })
    expect(ends).toMatchObject(numbers(6).map((n) => ({ partition: +n, offset: 1 })))
    expect(cluster.counts('ListOffsets')).toEqual([1, 1, 2])
    expect(cluster.proxies[2].seen('ListOffsets')[1].request.topics).toMatchObject([
      { partitions: [{ partitionIndex: 4 }] },
    ])
  })

  test('a leader that has died is not waited for once another has taken over', async () => {
    const cluster = await staged()
    const admin = cluster.admin()
    await cluster.proxies[1].close()
    admin.once('disconnect', () => (cluster.leaderOf = () => 2))
    expect(await admin.listOffsets({ topics: cluster.topics, at: 'latest' })).toHaveLength(6)
  })

  test('a coordinator that moves, and then loads, is followed and waited for', async () => {
    const cluster = await staged()
    onFirst(cluster.proxies[1], 'DescribeGroups', () => (cluster.coordinatorOf = () => 2))
    const loading = ({ request }) => ({
      groups: request.groups.map(({ groupId }) => ({
        groupId,
        topics: [],
        errorCode: ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
      })),
    })
    cluster.proxies[2].on.OffsetFetch = inTurn(loading, loading)
    expect(await cluster.admin().describeGroup({ groupId: 'group-1' })).toMatchObject({
      coordinator: 2,
      lag: 6,
    })
    expect(cluster.counts('OffsetFetch')).toEqual([0, 0, 3])
  })

  test("a broker's settings are asked of that broker", async () => {
    const cluster = await posedCluster()
    cluster.proxies[2].on.DescribeConfigs = ({ request }) => ({
      results: [{ ...request.resources[0], errorCode: 0, errorMessage: null, configs: [] }],
    })
    expect(await cluster.admin().describeConfig({ broker: 2 })).toEqual([])
    expect(cluster.counts('DescribeConfigs')).toEqual([0, 0, 1])
  })

  test('a retry does not delete records from a topic that was created anew', async () => {
    const clients = await ownBroker()
    const [name, admin, proxy] = [await clients.topic(), clients.admin(), await clients.proxied()]
    const write = (value) => clients.producer().send({ topic: name, value })
    await write('old')
    proxy.on.DeleteRecords = inTurn(async ({ cut }) => {
      await admin.deleteTopic({ name })
      await write('new')
      cut()
    })
    const deletion = proxy.clients.admin().deleteRecords({ topics: [name], before: 'latest' })
    await expect(deletion).rejects.toThrow('was deleted and created again')
    expect(await clients.readValues(name)).toEqual(['new'])
  })
})

describe('a partition without a leader', () => {
  async function leaderless() {
    const cluster = await staged()
    cluster.leaderOf = (topic, partition) => (topic === cluster.topic && partition === 1 ? -1 : 0)
    return cluster
  }

  test('leaves a gap in descriptions', async () => {
    const { admin, topic, topics } = await leaderless()
    const { partitions } = await admin().describeTopic({ name: topic })
    expect(partitions.map(({ leader }) => leader)).toEqual([0, null, 0, 0, 0, 0])
    const group = await admin().describeGroup({ groupId: 'group-0' })
    expect(group.partitions[1]).toMatchObject({ committedOffset: 0, endOffset: null, lag: null })
    expect(group.lag).toBe(5)
    expect(
      await admin().listOffsets({ topics, at: { timestamp: 0 }, skipLeaderless: true }),
    ).toHaveLength(5)
  })

  test('is named when a change times out, and nothing is changed', async () => {
    const { admin, direct, topic, topics } = await leaderless()
    const calls = [
      admin(IMPATIENT).deleteRecords({ topics, before: 'latest' }),
      admin(IMPATIENT).resetGroupOffsets({ groupId: 'group-0', to: 'latest' }),
    ]
    const expected = {
      code: 'TIMED_OUT',
      message: expect.stringContaining(`${topic}[1] has no leader`),
    }
    expect(await Promise.all(calls.map(failureOf))).toMatchObject([expected, expected])
    expect(await direct.admin().describeGroup({ groupId: 'group-0' })).toMatchObject({ lag: 6 })
    expect(await direct.readAll(topic)).toHaveLength(6)
  })
})

describe('listGroups', () => {
  test('fails, and names the broker, rather than leave its groups out', async () => {
    const { admin, proxies } = await staged()
    proxies[2].on.ListGroups = silence
    await expect(admin(IMPATIENT).listGroups()).rejects.toThrow(
      `${proxies[2].address} has not answered ListGroups`,
    )
    await proxies[2].close()
    await expect(admin(IMPATIENT).listGroups()).rejects.toThrow(
      `Could not connect to ${proxies[2].address}`,
    )
  })

  test('asks the others again when a broker leaves and they take its groups', async () => {
    const cluster = await staged()
    cluster.proxies[2].on.ListGroups = async ({ cut }) => {
      await expect.poll(() => cluster.counts('ListGroups')).toEqual([1, 1, 1])
      Object.assign(cluster, { live: [0, 1], leaderOf: () => 1, coordinatorOf: () => 1 })
      cut()
    }
    expect((await cluster.admin().listGroups()).map(({ groupId }) => groupId)).toEqual(GROUPS)
  })

  test('fails while some groups have no coordinator', async () => {
    const cluster = await staged()
    cluster.leaderOf = () => -1
    await expect(cluster.admin(IMPATIENT).listGroups()).rejects.toThrow('__consumer_offsets[0]')
  })
})

describe('a broker that learns late', () => {
  /** Has broker 2 answer `api` through `staleOf` a few more times. */
  function lag(cluster, api, staleOf, times = 3) {
    const lagging = { times }
    cluster.amend(api, (response, id, { request }) =>
      id === 2 && request.topics?.length !== 0 && lagging.times-- > 0
        ? staleOf(response)
        : response,
    )
    return lagging
  }
  const withTopic = (change) => (response) => ({
    ...response,
    topics: response.topics.map((topic) => ({ ...topic, ...change(topic) })),
  })
  const unknown = withTopic(() => ({
    errorCode: ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    partitions: [],
  }))

  test('is waited for after each kind of change', async () => {
    const cluster = await posedCluster()
    const name = 'orders'
    async function waitsFor(api, staleOf, change) {
      const lagging = lag(cluster, api, staleOf)
      // A new Admin is connected only to broker 0 until it has made its change.
      await change(cluster.admin())
      expect(lagging.times).toBeLessThan(0)
    }
    await waitsFor('Metadata', unknown, (admin) => admin.createTopic({ name }))
    const short = withTopic(({ partitions }) => ({ partitions: partitions.slice(0, 1) }))
    await waitsFor('Metadata', short, (admin) => admin.createPartitions({ name, partitions: 2 }))
    const unset = ({ results }) => ({ results: [{ ...results[0], configs: [] }] })
    await waitsFor('DescribeConfigs', unset, (admin) =>
      admin.alterConfig({ topic: name, set: { 'retention.ms': 1e9 } }),
    )
    const { id: topicId } = await cluster.admin().describeTopic({ name })
    const lingering = withTopic(() => ({ errorCode: ErrorCode.NONE, topicId }))
    await waitsFor('Metadata', lingering, (admin) => admin.deleteTopic({ name }))
  })

  test('is named if it never does, with word that the change was made', async () => {
    const cluster = await posedCluster()
    lag(cluster, 'Metadata', unknown, Infinity)
    await expect(cluster.admin(IMPATIENT).createTopic({ name: 'orders' })).rejects.toThrow(
      /"orders" was created.*Broker 2/,
    )
  })

  test('is not waited for while it is down', async () => {
    const cluster = await posedCluster()
    await cluster.proxies[2].close()
    const admin = cluster.admin()
    await admin.createTopic({ name: 'orders' })
    expect(await admin.listTopics()).toEqual(['orders'])
  })
})

describe('a call', () => {
  test('ends when its signal is aborted or its Admin is closed', async () => {
    const proxy = await (await ownBroker()).proxied()
    proxy.on.ListGroups = silence
    const [admin, controller] = [proxy.clients.admin(), new AbortController()]
    const aborted = failureOf(admin.listGroups({ signal: controller.signal }))
    const closed = failureOf(admin.listGroups())
    await expect.poll(() => proxy.seen('ListGroups')).toHaveLength(2)
    controller.abort()
    expect((await aborted).code).toBe('ABORTED')
    const late = admin.createTopic({ name: 'late', signal: controller.signal })
    expect((await failureOf(late)).code).toBe('ABORTED')
    await admin.close()
    expect((await closed).code).toBe('CLOSED')
    expect((await failureOf(admin.listTopics())).code).toBe('CLOSED')
    expect(proxy.seen('CreateTopics')).toEqual([])
  })

  test('says which address it could not reach', async () => {
    const address = await deadAddress()
    await expect(clientsOf(address).admin(IMPATIENT).listTopics()).rejects.toThrow(
      `Could not connect to ${address}`,
    )
  })

  test('waits for the name of a topic that is still being deleted', async () => {
    const proxy = await (await ownBroker()).proxied()
    const taken = { name: 't', errorCode: ErrorCode.TOPIC_ALREADY_EXISTS, errorMessage: null }
    proxy.on.CreateTopics = inTurn(() => ({ topics: [taken] }))
    await proxy.clients.admin().createTopic({ name: 't', ifNotExists: true })
    expect(proxy.seen('CreateTopics')).toHaveLength(2)
  })

  test('says so when the cluster does not delete topics', async () => {
    const clients = await ownBroker({ config: { 'delete.topic.enable': false } })
    const deletion = clients.admin().deleteTopic({ name: await clients.topic(), ifExists: true })
    await expect(deletion).rejects.toThrow('delete.topic.enable=false')
  })

  const topics = ['t']
  test.for([
    ['listTopics', { internal: true }, "Did you mean 'includeInternal'?"],
    ['listGroups', { signal: {} }, 'must be an AbortSignal'],
    ['deleteTopic', undefined, 'takes an object of options'],
    ['describeTopic', { name: 'a b' }, 'must be a topic name'],
    ['createTopic', { name: 't', config: { 'retention.ms': undefined } }, "'config' must be"],
    ['describeConfig', { topic: 't', broker: 1 }, "either the option 'topic' or 'broker'"],
    ['alterConfig', { topic: 't' }, "needs the option 'set' or 'remove'"],
    ['alterConfig', { topic: 't', set: { a: 1 }, remove: ['a'] }, "both set and remove 'a'"],
    ['listOffsets', { topics, at: { timestamp: new Date('soon') } }, "'at' must be"],
    ['listOffsets', { partitions: [{ topic: 't' }], at: 'latest' }, "needs the option 'partition'"],
    ['deleteRecords', { before: 'latest' }, "needs the option 'topics' or 'partitions'"],
    ['deleteRecords', { topics, before: { offset: -1 } }, "'before' must be"],
    ['resetGroupOffsets', { groupId: 'g', to: { offset: 1, shift: 1 } }, "'to' must be"],
    ['deleteGroupOffsets', { groupId: 'g' }, "needs the option 'topics' or 'partitions'"],
  ])('of %s with %o is refused before it connects', async ([method, options, message]) => {
    const admin = clientsOf(await deadAddress()).admin()
    expect(await failureOf(admin[method](options))).toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining(message),
    })
  })
})

test("a producer's sequence starts again in a topic that was created anew", async () => {
  const clients = await ownBroker()
  const [name, proxy] = [await clients.topic(), await clients.proxied()]
  const producer = proxy.clients.producer()
  await producer.send({ topic: name, value: 'old' })
  await clients.admin().deleteTopic({ name })
  await producer.send({ topic: name, value: 'new' })
  expect(batchesOf(proxy.seen('Produce').at(-1))).toMatchObject([
    { producerEpoch: 1, baseSequence: 0 },
  ])
})
