import { expect, test } from 'vitest'
import { Controller } from '../../src/controller/controller.js'
import { LocalMetadataStore } from '../../src/controller/local-metadata-store.js'
import { systemClock } from '../../src/runtime/clock.js'
import { openDirectory } from '../storage/open-log.js'
import { seededRandom, SimulatedDisk } from '../storage/simulated-disk.js'

const topic = (name, partitions = 1) => ({
  name,
  config: {},
  layout: { partitions, replicationFactor: 1 },
})
const namesIn = (snapshot) => [...snapshot.topics.keys()]

async function openStore(disk) {
  const directory = await openDirectory(disk.mount())
  const store = new LocalMetadataStore('cluster', directory.metadataLog(), systemClock)
  const broker = { id: 1, address: { host: '127.0.0.1', port: 1 }, directoryId: 'directory' }
  await store.register(broker, { onBrokersChanged() {}, onSessionLost() {} })
  return store
}

async function startController(store, seed = 1) {
  const images = []
  const publish = (image) => images.push(image)
  const controller = new Controller({ nodeId: 1, store, random: seededRandom(seed), publish })
  await controller.start()
  return { controller, images }
}

test('publishes a change only once it is durable, as a new image', async () => {
  const disk = new SimulatedDisk()
  const { controller, images } = await startController(await openStore(disk))
  const syncs = disk.hold('sync', /metadata/)
  const created = controller.createTopics([topic('a'), topic('b')], false)
  await expect.poll(syncs.count).toBe(1)
  expect(images).toHaveLength(1)
  syncs.release()
  await created
  expect(images.map((image) => [image.version, namesIn(image)])).toEqual([
    [0, []],
    [1, ['a', 'b']],
  ])
  disk.cutPower()
  expect((await (await openStore(disk)).snapshot()).topics).toEqual(images[1].topics)
})

test('applies one of two commits to the same version', async () => {
  const store = await openStore(new SimulatedDisk())
  const fence = { controllerEpoch: await store.elect(), version: 0 }
  const commit = (nextProducerId) => store.commit([{ type: 'producerIds', nextProducerId }], fence)
  expect(await Promise.all([commit(1), commit(2)])).toEqual(['applied', 'conflict'])
  expect(await store.snapshot()).toMatchObject({ version: 1, nextProducerId: 1 })
})

test('resigns when a later controller has fenced it', async () => {
  const store = await openStore(new SimulatedDisk())
  const [older, newer] = [await startController(store), await startController(store)]
  await expect(older.controller.createTopics([topic('a')], false)).rejects.toMatchObject({
    code: 'NOT_CONTROLLER',
  })
  await newer.controller.createTopics([topic('b')], false)
  expect(namesIn(await store.snapshot())).toEqual(['b'])
})

test('reads back and decides anew when the store has moved on', async () => {
  const store = await openStore(new SimulatedDisk())
  const { controller, images } = await startController(store)
  await store.commit([{ type: 'producerIds', nextProducerId: 5000 }], images[0])
  expect(await controller.allocateProducerIds()).toEqual({ first: 5000, end: 6000 })
})

test('starts the producer ids of different clusters far apart', async () => {
  const firstId = async (seed) => {
    const { controller } = await startController(await openStore(new SimulatedDisk()), seed)
    return (await controller.allocateProducerIds()).first
  }
  expect(Math.abs((await firstId(1)) - (await firstId(2)))).toBeGreaterThan(1e6)
})

test('caps the partitions of a request and of the cluster', async () => {
  const { controller } = await startController(await openStore(new SimulatedDisk()))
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
  const { controller, images } = await startController(await openStore(disk))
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
  expect(images.at(-1)).toMatchObject(await (await openStore(disk)).snapshot())
  expect(namesIn(images.at(-1))).toEqual(['kept'])
})

test('changes settings only from the values that the caller saw', async () => {
  const { controller } = await startController(await openStore(new SimulatedDisk()))
  await controller.createTopics([topic('a')], false)
  const resource = { type: 'topic', name: 'a' }
  const set = (value) => controller.replaceConfigs([{ resource, previous: {}, config: { value } }])
  expect([await set('1'), await set('2')]).toEqual([['applied'], ['stale']])
})
