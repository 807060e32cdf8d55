// Apache Kafka's tools for operators, run against our cluster.

import { expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../../src/broker/index.js'
import { commandsOn, fileWith } from '../cli/in-process.js'
import { kafkaClassArguments, QUICK_START } from '../peers/java.js'
import { runProgram } from '../peers/program.js'
import { clientsOf, numbers, recordsFor } from '../support/clients.js'

const topic = 'orders'

async function staged(assignments) {
  const cluster = await startCluster({ config: { 'auto.leader.rebalance.enable': false } })
  onTestFinished(() => cluster.close())
  const address = cluster.addressOf(1)
  const clients = clientsOf(address)
  const admin = clients.admin()
  await admin.createTopic({ name: topic, assignments })
  /** Runs a tool with the words of `line`, and gives its output. It must not complain. */
  const tool = (name) => async (line) => {
    const java = await kafkaClassArguments(`org.apache.kafka.tools.${name}`, QUICK_START)
    const args = [...java, '--bootstrap-server', address, ...line.split(' ')]
    const { output, errorOutput } = await runProgram('java', args)
    expect(`${output}${errorOutput}`).not.toMatch(/Exception|error|WARN/i)
    return `${output}`
  }
  return { cluster, clients, admin, tool, reassign: tool('reassign.ReassignPartitionsCommand') }
}

test('kafka-topics finds what is under-replicated, and kafka-leader-election elects', async () => {
  const { cluster, tool } = await staged([
    [3, 1],
    [1, 2],
    [3, 2],
  ])
  await cluster.stopBroker(3)
  const described = await tool('TopicCommand')('--describe --under-replicated-partitions')
  expect(described.match(/Partition: \d/g)).toEqual(['Partition: 0', 'Partition: 2'])

  const elect = tool('LeaderElectionCommand')
  await cluster.restartBroker(3)
  expect(await elect('--election-type preferred --all-topic-partitions')).toMatch(
    /Successfully completed leader election \(PREFERRED\) for partitions orders-[02], orders-[02]\n/,
  )
  await expect.poll(() => cluster.leaderOf(topic, 2)).toBe(3)

  await cluster.stopBroker(2)
  await cluster.stopBroker(3)
  await cluster.startBroker(2)
  expect(cluster.leaderOf(topic, 2)).toBe(-1)
  await elect('--election-type unclean --topic orders --partition 2')
  await expect.poll(() => cluster.leaderOf(topic, 2)).toBe(2)
})

test('kafka-reassign-partitions executes and verifies our plan, and we its rollback', async () => {
  const { cluster, clients, admin, reassign } = await staged([[1], [1], [1]])
  await clients.producer().sendMany(numbers(3).map((n) => ({ topic, partition: +n, value: n })))
  const cli = commandsOn(cluster.address)
  const plan = await cli.text('cluster rebalance --dry-run --json')
  const file = `--reassignment-json-file ${await fileWith(plan)}`
  const [rollback] = /^\{.*/m.exec(await reassign(`--execute ${file}`))
  await expect.poll(() => admin.listReassignments()).toEqual([])
  expect((await reassign(`--verify ${file}`)).match(/is completed/g)).toHaveLength(2)
  expect([0, 1, 2].map((index) => cluster.leaderOf(topic, index)).sort()).toEqual([1, 2, 3])

  const undone = await cli.run(`cluster reassign --file ${await fileWith(rollback)} --wait`)
  expect(undone.status, undone.stderr).toBe(0)
  expect([0, 1, 2].map((index) => cluster.leaderOf(topic, index))).toEqual([1, 1, 1])
  expect((await clients.readValues(topic)).sort()).toEqual(numbers(3))
})

test('kafka-reassign-partitions lists and cancels a move', async () => {
  const { cluster, clients, admin, reassign } = await staged([[1, 2]])
  await clients.producer().sendMany(recordsFor(topic, ['kept']))
  await cluster.stopBroker(3)
  const partitions = [{ topic, partition: 0, replicas: [3, 2] }]
  await admin.reassignPartitions({ partitions })
  expect(await reassign('--list')).toContain('orders-0: replicas: 3,2,1. adding: 3. removing: 1.')
  const file = await fileWith(JSON.stringify({ version: 1, partitions }))
  // Otherwise the tool goes on to change a setting of broker 3, and waits for it.
  expect(
    await reassign(`--cancel --preserve-throttles --reassignment-json-file ${file}`),
  ).toContain('Successfully cancelled partition reassignment for: orders-0')
  await expect.poll(() => admin.listReassignments()).toEqual([])
  expect(await clients.readValues(topic)).toEqual(['kept'])
})
