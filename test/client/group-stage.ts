import { randomUUID } from 'node:crypto'
import { expect, onTestFinished } from 'vitest'
import { deferred, eventsOf, numbers } from '../support/clients.js'

/** Short intervals, so that members hear of rebalances and commit soon. */
const QUICK = { heartbeatIntervalMs: 20, autoCommitIntervalMs: 5 }

/** So long that only a revoke or a close commits. */
export const NO_INTERVAL = { autoCommitIntervalMs: 3_600_000 }

export const indexesOf = (partitions) => partitions.map(({ partition }) => partition).sort()

export const sorted = (values) => values.toSorted((a, b) => a - b)

/** Holds up whoever awaits `pass()` until the test calls `open()`. */
export function gate() {
  const [arrival, opening] = [deferred(), deferred()]
  return {
    reached: arrival.promise,
    open: opening.resolve,
    pass(arriving) {
      arrival.resolve(arriving)
      return opening.promise
    },
  }
}

/** A new topic and a new group. Record number `n` is in partition `n % partitions`. */
export async function groupOn(clients, { partitions = 1, records = 0, config } = {}) {
  const topic = await clients.topic(partitions, config)
  const groupId = `group-${randomUUID()}`
  const producer = clients.producer()
  const observer = clients.consumer({ groupId })
  const all = Array.from({ length: partitions }, (_, partition) => ({ topic, partition }))
  let written = 0

  const stage = {
    clients,
    topic,
    groupId,
    producer,
    partitions: all,

    /** Writes the next `count` numbers, and returns how many there are now. */
    async write(count) {
      const values = numbers(count, written)
      written += count
      await producer.sendMany(values.map((value) => ({ ...all[value % partitions], value })))
      return written
    },

    /** Each partition's committed offset. */
    async committed() {
      const offsets = await observer.committed(all)
      return all.map((each) => offsets.find((found) => found.partition === each.partition)?.offset)
    },

    /** A consumer in the group. `via` are other clients to make it with, such as a proxy's. */
    consumer({ via = clients, ...options } = {}) {
      const consumer = via.consumer({ groupId, topics: [topic], ...QUICK, ...options })
      onTestFinished(() => consumer.close({ timeoutMs: 0 }).catch(() => {}))
      return consumer
    },

    /** A running consumer, with the `values` that it has finished and the `hooks` that it was given. */
    member({ handler, run, ...options } = {}) {
      const values = []
      const hooks = []
      const noting = (name) => (given) => hooks.push(`${name} ${indexesOf(given)}`)
      const consumer = stage.consumer({
        onPartitionsAssigned: noting('assigned'),
        onPartitionsRevoked: noting('revoked'),
        onPartitionsLost: noting('lost'),
        ...options,
      })
      const losses = eventsOf(consumer, 'partitionsLost')
      const running = consumer.run(async (record, context) => {
        await handler?.(record, context)
        values.push(String(record.value))
      }, run)
      // A test that expects a failure looks at it later.
      running.catch(() => {})
      return { consumer, values, hooks, losses, running }
    },

    /** Waits until the members are in one generation, and each has a share of all partitions. */
    async settled(...members) {
      const standing = () => {
        const healths = members.map(({ consumer }) => consumer.health())
        return {
          statuses: [...new Set(healths.map(({ status }) => status))],
          generations: new Set(healths.map(({ membership }) => membership?.generation)).size,
          partitions: indexesOf(healths.flatMap(({ assignment }) => assignment)),
        }
      }
      await expect
        .poll(standing)
        .toEqual({ statuses: ['running'], generations: 1, partitions: indexesOf(all) })
    },
  }
  if (records > 0) await stage.write(records)
  return stage
}

/** The response that refuses every offset of an OffsetCommit exchange, without asking the broker. */
export const refuseCommit =
  (errorCode) =>
  ({ request }) => ({
    topics: request.topics.map(({ name, topicId, partitions }) => ({
      name,
      topicId,
      partitions: partitions.map(({ partitionIndex }) => ({ partitionIndex, errorCode })),
    })),
  })
