import { expect, test } from 'vitest'
import { Controller } from '../../src/controller/controller.js'
import { LocalMetadataStore } from '../../src/controller/local-metadata-store.js'
import { channelOver } from '../../src/controller/operations.js'
import { systemClock } from '../../src/runtime/clock.js'
import { silentLogger } from '../../src/runtime/logger.js'
import { openDirectory } from '../storage/open-log.js'
import { seededRandom, SimulatedDisk } from '../storage/simulated-disk.js'

const topic = (name, partitions = 1) => ({
  name,
  config: {},
  layout: { partitions, replicationFactor: 1 },
})
const namesIn = (snapshot) => [...snapshot.topics.keys()]

async function openStore(disk) {
  return LocalMetadataStore.open(await openDirectory(disk.mount()), systemClock, Math.random)
}

async function startController(disk = new SimulatedDisk(), seed = 1) {
  const store = await openStore(disk)
  const parts = { nodeId: 1, store, clock: systemClock, logger: silentLogger }
  const local = new Controller({ ...parts, random: seededRandom(seed) })
  const broker = { id: 1, address: { host: '127.0.0.1', port: 1 }, rack: null, directoryId: 'd' }
  await store.join(broker, { onChange() {}, onFailure() {} })
  await local.reconcile()
  const controller = channelOver(async (call) => (await local.run(call)).result)
  return { controller, store }
}

test('shows a change only once it is durable, as a new snapshot', async () => {
  const disk = new SimulatedDisk()
  const { controller, store } = await startController(disk)
  const before = store.snapshot
  const syncs = disk.hold('sync', /metadata/)
  const created = controller.createTopics([topic('a'), topic('b')], false)
  await expect.poll(syncs.count).toBe(1)
  expect(store.snapshot).toBe(before)
  syncs.release()
  await created
  expect([namesIn(before), namesIn(store.snapshot)]).toEqual([[], ['a', 'b']])
  disk.cutPower()
  expect((await openStore(disk)).snapshot).toEqual(store.snapshot)
})

test('writes nothing when a single node restarts', async () => {
  const disk = new SimulatedDisk()
  const { controller, store } = await startController(disk)
  await controller.createTopics([topic('a')], false)
  disk.cutPower()
  expect((await startController(disk)).store.snapshot).toEqual(store.snapshot)
})

test('refuses a commit to an older version', async () => {
  const store = await openStore(new SimulatedDisk())
  const commit = (nextProducerId) =>
    store.commit([{ type: 'producerIds', nextProducerId }], { version: 0 })
  expect([await commit(1), await commit(2)]).toEqual(['applied', 'conflict'])
  expect(store.snapshot).toMatchObject({ version: 1, nextProducerId: 1 })
})

test('starts the producer ids of different clusters far apart', async () => {
  const firstId = async (seed) => {
    const { controller } = await startController(undefined, seed)
    return (await controller.allocateProducerIds()).first
  }
  expect(Math.abs((await firstId(1)) - (await firstId(2)))).toBeGreaterThan(1e6)
})

test('caps the partitions of a request and of the cluster', async () => {
  const { controller } = await startController()
  const codesOf = async (...topics) =>
    (await controller.createTopics(topics, false)).map(({ code }) => code)
  expect(await codesOf(topic('a', 9000), topic('b', 1001), topic('c', 1000))).toEqual([
    undefined,
    'POLICY_VIOLATION',
    undefined,
  ])
  for (let n = 1; n < 10; n++) expect(await codesOf(topic(`t${n}`, 10_000))).toEqual([undefined])
  expect(await codesOf(topic('one-more'))).toEqual(['POLICY_VIOLATION'])
})

test('keeps its log small through many changes, and all of the metadata', async () => {
  const disk = new SimulatedDisk()
  const { controller, store } = await startController(disk)
  await controller.createTopics([topic('kept')], false)
  await controller.allocateProducerIds()
  const resource = { type: 'broker', name: '' }
  await controller.replaceConfigs([{ resource, previous: {}, config: { 'log.retention.ms': '1' } }])
  for (let round = 0; round < 40; round++) {
    await controller.createTopics([topic('passing', 1000)], false)
    await controller.deleteTopics([{ name: 'passing' }])
  }
  const sizes = disk
    .namesIn('/data/metadata')
    .map((name) => disk.contentOf(`/data/metadata/${name}`).length)
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(2 ** 20)
  disk.cutPower()
  expect((await openStore(disk)).snapshot).toEqual(store.snapshot)
  expect(namesIn(store.snapshot)).toEqual(['kept'])
})

test('changes settings only from the values that the caller saw', async () => {
  const { controller } = await startController()
  await controller.createTopics([topic('a')], false)
  const resource = { type: 'topic', name: 'a' }
  const set = (value) => controller.replaceConfigs([{ resource, previous: {}, config: { value } }])
  expect([await set('1'), await set('2')]).toEqual([['applied'], ['stale']])
})
