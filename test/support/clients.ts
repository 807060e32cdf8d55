import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { onTestFinished } from 'vitest'
import { startBroker } from '../../src/broker/index.js'
import { Admin, Consumer, Producer } from '../../src/index.js'
import { RecordBatch } from '../../src/records/batch.js'
import { startProxy } from './proxy.js'

/** Short delays, so that tests of retries are quick. */
const QUICK = {
  retryBackoffMs: 2,
  retryBackoffMaxMs: 20,
  reconnectBackoffMs: 2,
  reconnectBackoffMaxMs: 20,
}

function closedAfterTest(resource, options) {
  onTestFinished(() => resource.close(options).catch(() => {}))
  return resource
}

/** Makes clients of one cluster that are closed when the test ends. */
export function clientsOf(brokers, maxVersions = {}) {
  const clients = {
    brokers,
    maxVersions,
    producer: (options) =>
      closedAfterTest(new Producer({ brokers, ...QUICK, ...options }), { timeoutMs: 0 }),
    consumer: (options) => closedAfterTest(new Consumer({ brokers, ...QUICK, ...options })),
    admin: (options) => closedAfterTest(new Admin({ brokers, ...QUICK, ...options })),
    async topic(partitions = 1, config = {}) {
      const name = `topic-${randomUUID()}`
      await clients.admin().createTopic({ name, partitions, replicationFactor: 1, config })
      return name
    },
    readAll: (topic, options) =>
      collect(clients.consumer({ topics: [topic], stopAtEnd: true, ...options })),
    readValues: async (topic) => valuesOf(await clients.readAll(topic)),
    /** The same cluster behind a proxy, whose clients are under `clients`. */
    async proxied(options) {
      const proxy = closedAfterTest(await startProxy(brokers, { maxVersions, ...options }))
      return Object.assign(proxy, { clients: clientsOf(proxy.address, options?.maxVersions) })
    },
  }
  return clients
}

/** A broker of the test's own, and clients of it. */
export async function ownBroker(options) {
  const broker = closedAfterTest(await startBroker(options))
  return { broker, ...clientsOf(broker.address) }
}

/** A loopback address on which nothing listens. */
export async function deadAddress() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return `127.0.0.1:${port}`
}

export async function collect(iterable, limit = Infinity) {
  const items = []
  for await (const item of iterable) if (items.push(item) === limit) break
  return items
}

export const valuesOf = (records) => records.map(({ value }) => value?.toString() ?? null)

/** The strings '0', '1', and so on. */
export const numbers = (count, from = 0) => Array.from({ length: count }, (_, i) => `${from + i}`)

export const recordsFor = (topic, values, extra) =>
  values.map((value) => ({ topic, value, ...extra }))

/** The batches in a Produce exchange. */
export const batchesOf = ({ request }) =>
  request.topicData.flatMap(({ partitionData }) =>
    partitionData.map(({ records }) => new RecordBatch(records)),
  )

/** What a promise rejects with. Fails the test if it resolves. */
export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('Expected a rejection.')),
    (error) => error,
  )

/** Collects the events of one name. */
export function eventsOf(emitter, name) {
  const events = []
  emitter.on(name, (event) => events.push(event))
  return events
}

/** A promise that the test resolves. */
export function deferred() {
  let resolve
  const promise = new Promise((settle) => (resolve = settle))
  return { promise, resolve }
}
