// What `odradek cluster` shows, asks and refuses. Its effects are in cluster/operator-suite.ts.

import { expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../../src/broker/index.js'
import { clientsOf } from '../support/clients.js'
import { commandsOn, failure, fileWith } from './in-process.js'

const topic = 'orders'

async function staged(assignments, config) {
  const cluster = await startCluster({ config: { 'offsets.topic.num.partitions': 3 } })
  onTestFinished(() => cluster.close())
  const admin = clientsOf(cluster.addressOf(1)).admin()
  await admin.createTopic({ name: topic, assignments, config })
  const replicasOf = async (name = topic) =>
    (await admin.describeTopic({ name })).partitions.map(({ replicas }) => replicas)
  return { cluster, admin, replicasOf, cli: commandsOn(cluster.addressOf(1)) }
}

test('describe counts what each broker has, and names what is missing', async () => {
  const { cluster, cli } = await staged([
    [1, 2, 3],
    [3, 1, 2],
  ])
  await cluster.stopBroker(3)
  const text = await cli.text('cluster describe')
  expect(text).toMatch(/^1 +127\.0\.0\.1 +\d+ +- +2 +2$/m)
  expect(text).toContain('Broker 3 is down, with 2 replicas.')
  expect(text).toContain('0 without a leader, 0 below min.insync.replicas, 2 under-replicated.')
  expect(text).toMatch(/^orders +1 +1 +3,1,2 +1,2 +under-replicated$/m)
})

test('rebalance shows its plan, changes nothing unasked, and its JSON is a file for reassign', async () => {
  const { cli, replicasOf } = await staged([[1], [1], [1]])
  expect(await cli.text('cluster rebalance --dry-run')).toMatch(/^1 +3 -> 1 +3 -> 1$/m)
  expect(await cli.run('cluster rebalance')).toMatchObject(failure(2, 'copy 2 replicas'))
  const asking = cli.start('cluster rebalance', { terminal: ['stdin'] })
  await expect.poll(() => asking.output().stderr).toMatch(/FROM +TO.*Go ahead/s)
  asking.host.stdin.write('n')
  expect(await asking.ended).toMatchObject(failure(1, 'Nothing was changed.'))
  expect(await replicasOf()).toEqual([[1], [1], [1]])

  const file = await fileWith(await cli.text('cluster rebalance --dry-run --json'))
  expect((await cli.run(`cluster reassign --file ${file} --wait`)).status).toBe(0)
  expect((await replicasOf()).sort()).toEqual([[1], [2], [3]])
})

test("rebalance gives up a dead broker only when told to, and moves the groups' offsets too", async () => {
  const { cluster, admin, cli, replicasOf } = await staged([[3, 1]])
  await admin.resetGroupOffsets({ groupId: 'billing', topics: [topic], to: 'latest' })
  await cluster.killBroker(3)
  for (const [flags, message] of [
    ['--yes', 'Broker 3 is down'],
    ['--remove 3,33 --yes', 'No broker 33'],
    ['--remove 3 --yes', 'Topic __consumer_offsets needs 3 brokers, and would have 2.'],
  ]) {
    expect(await cli.run(`cluster rebalance ${flags}`)).toMatchObject(failure(1, message))
  }
  expect((await cli.run('cluster rebalance --remove 3 --replication-factor 2 -y')).status).toBe(0)
  const all = [...(await replicasOf()), ...(await replicasOf('__consumer_offsets'))]
  expect(all.map((replicas) => replicas.toSorted())).toEqual(Array(4).fill([1, 2]))
})

test('a move that stands still is reported, stays in force, and holds up a rebalance', async () => {
  const { cluster, admin, cli } = await staged([[1]])
  await cluster.stopBroker(3)
  await admin.reassignPartitions({ partitions: [{ topic, partition: 0, replicas: [3] }] })
  expect(await cli.run('cluster reassignments --wait --timeout 600ms')).toMatchObject(
    failure(1, 'orders[0] has made no progress for 0.6 s'),
  )
  expect(await cli.text('cluster reassignments')).toMatch(/^orders +0 +1 +3$/m)
  expect(await cli.run('cluster rebalance')).toMatchObject(failure(1, 'orders[0] is under way'))
})

test('reassign begins nothing if one of its moves is wrong', async () => {
  const { cli, replicasOf } = await staged(
    [
      [1, 2, 3],
      [1, 2, 3],
    ],
    { 'min.insync.replicas': 2 },
  )
  const good = { topic, partition: 0, replicas: [3, 2, 1] }
  const beside = (entry) =>
    JSON.stringify({ partitions: [good, { ...good, partition: 1, ...entry }] })
  for (const [content, status, message] of [
    ['{', 1, 'is not JSON'],
    ['null', 1, 'has no list of partitions'],
    ['{"version":2}', 1, 'has another version'],
    [beside({ replicas: '1,2' }), 1, 'in entry 2'],
    [beside({ log_dirs: ['/disk'] }), 1, 'log_dirs of orders[1]'],
    [beside({ partition: 0 }), 1, 'orders[0] twice'],
    [beside({ partition: 2 }), 1, 'has no partition 2'],
    [beside({ replicas: [1, 2, 9] }), 1, 'cannot move to broker 9'],
    [beside({ replicas: [1] }), 1, 'min.insync.replicas=2'],
    [beside({ replicas: [1, 2] }), 2, 'leave 1 partition with fewer replicas'],
  ]) {
    const result = await cli.run(`cluster reassign --file ${await fileWith(content)}`)
    expect(result).toMatchObject(failure(status, message))
  }
  expect(await cli.run('cluster reassign --topic orders')).toMatchObject(failure(2, 'Say what'))
  expect(await replicasOf()).toEqual(Array(2).fill([1, 2, 3]))
})

test('a move that stands still is reported also while its partition is written to', async () => {
  const { cluster, admin, cli } = await staged([[1]])
  await cluster.stopBroker(3)
  await admin.reassignPartitions({ partitions: [{ topic, partition: 0, replicas: [3] }] })
  const producer = clientsOf(cluster.addressOf(1)).producer()
  let result
  void cli.run('cluster reassignments --wait --timeout 600ms').then((ended) => (result = ended))
  await expect
    .poll(() => producer.send({ topic, value: 'x' }).then(() => result))
    .toMatchObject(failure(1, 'has made no progress'))
})
