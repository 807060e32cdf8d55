// The two ways on from a single node, as docs/cluster.md gives them, with real processes.

import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, inject, onTestFinished, test } from 'vitest'
import { startProgram } from '../peers/program.js'
import { startZooKeeper } from '../peers/zookeeper.js'
import { temporaryDirectory } from '../storage/temporary-directory.js'
import { clientsOf, collect, numbers, valuesOf } from '../support/clients.js'

const MAIN = join(import.meta.dirname, '../../dist/cli/main.js')

/** Runs a line in a shell in which `odradek` is the built command, and gives its output. */
async function shell(line) {
  const script = `set -o pipefail; odradek() { "$0" "${MAIN}" "$@"; }; ${line}`
  return (await promisify(execFile)('bash', ['-c', script, process.execPath])).stdout
}

async function startBrokerProcess(dataDir, ...flags) {
  const args = [MAIN, 'broker', '--port', '0', '--data-dir', dataDir, ...flags]
  const program = startProgram(process.execPath, args)
  onTestFinished(() => program.stop())
  const [, address] = await program.waitForLine(/listening on (\S+)/)
  return { address, stop: program.stop }
}

/** Sixty records from long ago in three partitions. The group `billing` has read the first 30. */
async function fill(address, topic) {
  await shell(
    `odradek topics create ${topic} --partitions 3 --set segment.ms=86400000 -b ${address}`,
  )
  const clients = clientsOf(address)
  const producer = clients.producer()
  const send = (values) =>
    producer.sendMany(
      values.map((n) => ({
        topic,
        partition: n % 3,
        key: n,
        value: n,
        timestamp: 1e12 + n * 1000,
      })),
    )
  await send(numbers(30))
  await shell(`odradek consume ${topic} --group billing --exit -b ${address}`)
  await send(numbers(30, 30))
  await producer.close()
}

async function unreadBy(groupId, address, topic) {
  const consumer = clientsOf(address).consumer({ topics: [topic], groupId, stopAtEnd: true })
  return valuesOf(await collect(consumer)).sort((a, b) => a - b)
}

async function recordsIn(address, topic) {
  const lines = (await shell(`odradek consume ${topic} --exit --json -b ${address}`)).trim()
  return lines
    .split('\n')
    .map((line) => JSON.parse(line))
    .sort((a, b) => a.value - b.value)
}

test('a single node becomes a cluster, which then survives its loss', async () => {
  const home = temporaryDirectory()
  const starting = startZooKeeper()
  onTestFinished(async () => (await starting).close())
  const single = await startBrokerProcess(join(home, '1'))
  await fill(single.address, 'orders')
  const before = await recordsIn(single.address, 'orders')
  await single.stop('SIGTERM')

  const zookeeper = `${(await starting).connect}/shop`
  const member = (id) => startBrokerProcess(join(home, id), '--id', id, '--zookeeper', zookeeper)
  const first = await member('1')
  const [{ address }] = await Promise.all([member('2'), member('3')])
  await shell(`odradek cluster rebalance --replication-factor 3 --yes -b ${address}`)
  const { brokers, partitions, problems } = JSON.parse(
    await shell(`odradek cluster describe --json -b ${address}`),
  )
  expect(problems).toEqual([])
  for (const { replicas, leaders } of brokers) {
    expect(replicas).toBe(partitions)
    expect(Math.abs(leaders - partitions / 3)).toBeLessThan(1)
  }

  await first.stop('SIGKILL')
  expect(before).toHaveLength(60)
  expect(await recordsIn(address, 'orders')).toEqual(before)
  await shell(`echo 60 | odradek produce orders -b ${address}`)
  expect(await unreadBy('billing', address, 'orders')).toEqual(numbers(31, 30))
  const [{ config }] = JSON.parse(
    await shell(`odradek topics describe orders --json -b ${address}`),
  )
  expect(config).toEqual({ 'segment.ms': '86400000' })
})

test('a topic moves to Apache Kafka with new offsets, and a group follows by time', async () => {
  const [topic, groupId] = [`orders-${randomUUID()}`, `billing-${randomUUID()}`]
  const { address: old } = await startBrokerProcess(temporaryDirectory())
  const kafka = inject('kafkaAddress')
  await fill(old, topic)
  await shell(`odradek topics delete-records ${topic} --before-offset 2 --yes -b ${old}`)

  await shell(
    `odradek topics create ${topic} --partitions 3 --set segment.ms=86400000 --set retention.ms=-1 -b ${kafka}`,
  )
  await shell(
    `odradek consume ${topic} --exit --json -b ${old} | odradek produce ${topic} --json -b ${kafka}`,
  )
  const originals = await recordsIn(old, topic)
  expect(originals).toHaveLength(54)
  expect(await recordsIn(kafka, topic)).toEqual(
    originals.map((record) => ({ ...record, offset: record.offset - 2 })),
  )

  const [group] = JSON.parse(await shell(`odradek groups describe billing --json -b ${old}`))
  for (const { partition, committedOffset } of group.partitions) {
    const time = await shell(
      `odradek consume ${topic} --partition ${partition} --offset ${committedOffset} --max-records 1 --fields timestamp -b ${old}`,
    )
    await shell(
      `odradek groups reset ${groupId} --topic ${topic} --partition ${partition} --to-time ${time.trim()} --yes -b ${kafka}`,
    )
  }
  expect(await unreadBy(groupId, kafka, topic)).toEqual(numbers(30, 30))
})
