// Other people's consumers behind a proxy that shows their Fetch requests and our responses.
// librdkafka, KafkaJS and @platformatic/kafka send only full fetches.

import { randomUUID } from 'node:crypto'
import { expect, onTestFinished, vi } from 'vitest'
import { ApiVersions } from '../../src/protocol/apis/api-versions.js'
import { test } from '../peers/fixtures.js'
import { MEMBERS } from '../peers/group-members.js'
import { createFreshTopic, writeWithOdradek } from '../peers/odradek.js'
import { startProxy } from '../support/proxy.js'

const PARTITIONS = 20
const POLLING = { interval: 50, timeout: 30_000 }

const countPartitions = (topics) => topics.flatMap(({ partitions }) => partitions).length

test.for(['Java', 'franz-go'])(
  '%s keeps a fetch session with our broker, and starts another when that is lost',
  async (client, { odradek: { address } }) => {
    const topic = await createFreshTopic({ address, partitions: PARTITIONS })
    // Java starts with a newer version than the proxy can decode.
    const proxy = await startProxy(address, {
      maxVersions: { ApiVersions: ApiVersions.maxVersion },
    })
    onTestFinished(() => proxy.close())
    const fetches = []
    let shouldLoseSession = false
    proxy.on.Fetch = async ({ request, forward }) => {
      const isLost = shouldLoseSession && request.sessionEpoch > 0
      if (isLost) shouldLoseSession = false
      const response = await forward(isLost ? { ...request, sessionId: -7 } : request)
      fetches.push({ request, response })
      return response
    }
    const job = { address: proxy.address, topic, groupId: randomUUID(), clientId: 'member' }
    const member = await MEMBERS[client](job)
    onTestFinished(() => member.stop())
    const read = []
    void member.forEachLine((line) => read.push(line))

    const written = []
    async function writeAndSee(partitions) {
      const records = partitions.map((partition) => ({ partition, value: 'record' }))
      for (const { partition, offset } of await writeWithOdradek({ address, topic, records })) {
        written.push(`${partition} ${offset}`)
      }
      await vi.waitFor(() => expect(read.toSorted()).toEqual(written.toSorted()), POLLING)
    }
    /** The session in which one record reaches the member, in a response that names nothing else. */
    async function sessionThatDelivers(partition) {
      fetches.length = 0
      const isIdle = ({ request, response }) =>
        request.sessionEpoch > 0 && response.errorCode === 0 && response.responses.length === 0
      await vi.waitFor(() => expect(fetches.some(isIdle)).toBe(true), POLLING)
      await writeAndSee([partition])
      const { request, response } = fetches.findLast((each) => each.response.responses.length > 0)
      expect(request.sessionEpoch).toBeGreaterThan(0)
      expect(countPartitions(response.responses)).toBe(1)
      return response.sessionId
    }

    await writeAndSee([...Array(PARTITIONS).keys()])
    const first = await sessionThatDelivers(3)
    expect(await sessionThatDelivers(11)).toBe(first)
    shouldLoseSession = true
    await vi.waitFor(() => expect(shouldLoseSession).toBe(false), POLLING)
    expect(await sessionThatDelivers(3)).not.toBe(first)
  },
)
