import { beforeAll, expect, test } from 'vitest'
import { commandsOn, failure, fileWith } from '../cli/in-process.js'
import { clientsOf, failureOf, numbers, recordsFor } from '../support/clients.js'

/** Elections and reassignments on three brokers, ours or Apache Kafka's. */
export function operatorSuite(start) {
  let cluster
  beforeAll(async () => {
    cluster = await start({ config: { 'auto.leader.rebalance.enable': false } })
    return () => cluster.close()
  })

  /** Through broker 1, which no test stops. */
  function stage() {
    const clients = clientsOf(cluster.addressOf(1))
    const admin = clients.admin()
    const cli = commandsOn(cluster.addressOf(1))
    return {
      clients,
      admin,
      cli,
      partitionsOf: async (name) => (await admin.describeTopic({ name })).partitions,
      /** Unlike `cli.json`, it allows notices of progress. */
      async json(line) {
        const { status, stdout, stderr } = await cli.run(`${line} --json`)
        expect(status, stderr).toBe(0)
        return JSON.parse(stdout)
      },
    }
  }

  test('a topic is created on the brokers that are named', async () => {
    const { admin, partitionsOf } = stage()
    await admin.createTopic({
      name: 'placed',
      assignments: [
        [3, 1],
        [1, 2],
      ],
    })
    expect(await partitionsOf('placed')).toMatchObject([
      { leader: 3, replicas: [3, 1] },
      { leader: 1, replicas: [1, 2] },
    ])
    const refusal = await failureOf(admin.createTopic({ name: 'nowhere', assignments: [[9]] }))
    expect(refusal.code).toBe('INVALID_REPLICA_ASSIGNMENT')
  })

  test('a new order of replicas, and then its election, show on every broker at once', async () => {
    const { admin } = stage()
    const topic = 'reordered'
    const shown = () =>
      Promise.all(
        cluster.brokerIds.map(async (id) => {
          const own = clientsOf(cluster.addressOf(id)).admin()
          return (await own.describeTopic({ name: topic })).partitions[0]
        }),
      )
    await admin.createTopic({
      name: topic,
      assignments: [
        [1, 2],
        [1, 2],
      ],
    })
    await admin.reassignPartitions({ partitions: [{ topic, partition: 0, replicas: [2, 1] }] })
    expect(await shown()).toMatchObject(Array(3).fill({ leader: 1, replicas: [2, 1] }))
    expect(await admin.electLeaders({ topics: [topic] })).toEqual([
      { topic, partition: 0, outcome: 'elected', leader: 2 },
      { topic, partition: 1, outcome: 'notNeeded', leader: 1 },
    ])
    expect(await shown()).toMatchObject(Array(3).fill({ leader: 2 }))
    expect(await admin.electLeaders()).toEqual([])
  })

  test('a refused move names its partition, and calling off no move is no failure', async () => {
    const { admin } = stage()
    await admin.createTopic({ name: 'still', assignments: [[1]] })
    const move = (partition, replicas) =>
      admin.reassignPartitions({ partitions: [{ topic: 'still', partition, replicas }] })
    expect(await failureOf(move(0, [9]))).toMatchObject({
      code: 'INVALID_REPLICA_ASSIGNMENT',
      message: expect.stringContaining('still[0]'),
    })
    expect((await failureOf(move(1, [1]))).code).toBe('UNKNOWN_TOPIC_OR_PARTITION')
    await move(0, null)
  })

  test("reassign moves records, by flags and by Kafka's file", async () => {
    const { admin, clients, json, partitionsOf } = stage()
    const topic = 'wandering'
    await admin.createTopic({ name: topic, assignments: [[1]] })
    await clients.producer().sendMany(recordsFor(topic, numbers(100)))
    await json(`cluster reassign --topic ${topic} --partition 0 --replicas 2 --wait`)
    expect(await partitionsOf(topic)).toMatchObject([{ leader: 2, replicas: [2] }])

    const partitions = [{ topic, partition: 0, replicas: [3, 1], log_dirs: ['any', 'any'] }]
    const file = await fileWith(JSON.stringify({ version: 1, partitions }))
    await json(`cluster reassign --file ${file}`)
    await json('cluster reassignments --wait')
    await expect.poll(() => partitionsOf(topic)).toMatchObject([{ replicas: [3, 1] }])
    expect(await clients.readValues(topic)).toEqual(numbers(100))
  })

  test('rebalance adds replicas, spreads leaders and drains a broker, while writes go on', async () => {
    const { admin, clients, json, partitionsOf } = stage()
    const topic = 'lopsided'
    await admin.createTopic({ name: topic, assignments: Array(6).fill([1]) })
    const producer = clients.producer()
    const written = []
    let isWriting = true
    const writing = (async () => {
      while (isWriting) {
        const value = `${written.length}`
        await producer.send({ topic, partition: written.length % 6, value })
        written.push(value)
      }
    })()
    const sorted = async (pick) => (await partitionsOf(topic)).flatMap(pick).sort().join('')

    await json(`cluster rebalance --topic ${topic} --replication-factor 2 --batch 4 --yes`)
    expect(await sorted(({ replicas }) => replicas)).toBe('111122223333')
    expect(await sorted(({ leader }) => leader)).toBe('112233')
    expect((await json(`cluster rebalance --topic ${topic}`)).partitions).toEqual([])
    await json(`cluster rebalance --topic ${topic} --remove 2 --yes`)
    expect(await sorted(({ replicas }) => replicas)).toBe('111111333333')
    expect(await sorted(({ leader }) => leader)).toBe('111333')

    isWriting = false
    await writing
    expect((await clients.readValues(topic)).sort((a, b) => a - b)).toEqual(written)
  })

  // One story, and the last, because a node of Kafka takes long to start.
  test('an outage is shown, holds up moves and elections, and can be ended at a loss', async () => {
    const { admin, clients, cli, json, partitionsOf } = stage()
    for (const name of await admin.listTopics()) await admin.deleteTopic({ name })
    const config = { 'min.insync.replicas': 1 }
    await admin.createTopic({ name: 'fragile', assignments: [[3, 2]], config })
    await admin.createTopic({ name: 'lonely', assignments: [[2]] })
    await admin.createTopic({ name: 'moving', assignments: [[1]] })
    await admin.createTopic({ name: 'strict', assignments: [[2, 1]] })
    const producer = clients.producer()
    await producer.send({ topic: 'fragile', value: 'kept' })
    const problems = async () =>
      (await json('cluster describe')).problems.map(({ topic, problem }) => `${topic} ${problem}`)
    const OUTAGE = ['lonely leaderless', 'strict belowMinInSync', 'fragile underReplicated']
    expect(await problems()).toEqual([])

    await cluster.killBroker(2)
    await expect.poll(() => partitionsOf('lonely')).toMatchObject([{ leader: null }])
    await expect.poll(problems).toEqual(OUTAGE)
    expect(await cli.run('cluster elect --topic strict')).toMatchObject(
      failure(1, 'The preferred leader is not in sync for strict[0].'),
    )
    expect(await admin.electLeaders({ type: 'unclean' })).toEqual([
      { topic: 'lonely', partition: 0, outcome: 'unavailable', leader: null },
    ])

    const moving = { topic: 'moving', partition: 0 }
    await admin.reassignPartitions({ partitions: [{ ...moving, replicas: [2] }] })
    expect(await admin.listReassignments()).toEqual([
      { ...moving, replicas: [2, 1], addingReplicas: [2], removingReplicas: [1] },
    ])
    expect(await admin.listReassignments({ topics: ['strict'] })).toEqual([])
    expect(await problems()).toEqual(OUTAGE)
    expect(await json('cluster reassign --cancel')).toEqual([{ ...moving, replicas: [1] }])
    expect(await json('cluster reassignments')).toEqual([])

    await producer.send({ topic: 'fragile', value: 'lost' })
    await cluster.killBroker(3)
    await cluster.startBroker(2)
    await expect.poll(() => partitionsOf('fragile')).toMatchObject([{ leader: null }])
    expect(await cli.run('cluster elect --unclean')).toMatchObject(failure(2, 'lose for good'))
    expect(await json('cluster elect --unclean --topic fragile --yes')).toEqual([
      { topic: 'fragile', partition: 0, outcome: 'elected', leader: 2 },
    ])
    expect(await clients.readValues('fragile')).toEqual(['kept'])

    await expect.poll(async () => (await partitionsOf('strict'))[0].inSyncReplicas).toContain(2)
    expect(await json('cluster elect --topic strict')).toMatchObject([{ leader: 2 }])
  })
}
