import { expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../../src/broker/index.js'
import { parseAddress } from '../../src/network/address.js'
import { Produce } from '../../src/protocol/apis/produce.js'
import { named, produceBody, WireClient } from '../broker/wire-client.js'
import { batchOf } from '../storage/batches.js'
import { clientsOf } from '../support/clients.js'

test('a former leader tells a producer of its successor, from Produce 10 on', async () => {
  const cluster = await startCluster({ brokers: 2 })
  onTestFinished(() => cluster.close())
  await clientsOf(cluster.address).admin().createTopic({ name: 'orders', partitions: 1 })
  const former = cluster.leaderOf('orders')
  const successor = 3 - former
  await cluster.moveLeader('orders', 0, successor)

  const client = new WireClient(cluster.addressOf(former))
  async function refusalIn(version) {
    const body = produceBody([[0, batchOf(['late']).bytes]])
    const { responses, nodeEndpoints } = await client.request(Produce, version, body)
    const { error, currentLeader } = named(responses[0].partitionResponses[0])
    expect(error).toBe('NOT_LEADER_OR_FOLLOWER')
    return { ...currentLeader, nodeEndpoints }
  }
  expect(await refusalIn(10)).toEqual({
    leaderId: successor,
    leaderEpoch: 1,
    nodeEndpoints: [
      { nodeId: successor, ...parseAddress(cluster.addressOf(successor)), rack: null },
    ],
  })
  expect(await refusalIn(9)).toEqual({ leaderId: -1, leaderEpoch: -1, nodeEndpoints: [] })
})
