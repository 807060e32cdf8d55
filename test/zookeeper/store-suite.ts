import { expect, test } from 'vitest'
import { EMPTY_SNAPSHOT } from '../../src/controller/metadata-image.js'
import {
  candidate,
  commit,
  connect,
  cuttableNetwork,
  fenceOf,
  freshOptions,
  idsOf,
  joinBroker,
  logOf,
  openClient,
  openStore,
  snapshotOf,
  topic,
} from './stage.js'

const json = (value) => Buffer.from(JSON.stringify(value))
const topicsAsText = (store) => JSON.stringify([...store.snapshot.topics])

/** The store's contract. It runs on the stand-in and on ZooKeeper. */
export function storeSuite(servers) {
  const fresh = (overrides) => freshOptions(servers(), overrides)

  test('of brokers that found a cluster at once, one wins with all its metadata', async () => {
    const options = fresh()
    const connections = await Promise.all([0, 1, 2].map(() => connect(options)))
    expect(connections.map(({ clusterId }) => clusterId)).toEqual([undefined, undefined, undefined])
    const snapshots = [0, 1, 2].map((index) => snapshotOf(40 + index, topic(`t${index}`, 8000)))
    const ids = await Promise.all(
      connections.map((connection, index) => connection.found(String(index), snapshots[index])),
    )
    expect(new Set(ids).size).toBe(1)
    expect((await connect(options)).clusterId).toBe(ids[0])
    const stores = await Promise.all(connections.map((connection) => connection.open()))
    expect(stores[2].snapshot).toEqual(snapshots[ids[0]])
    expect(new Set(stores.map(({ secret }) => secret)).size).toBe(1)
    expect(stores[0].secret).not.toBe((await openStore(fresh())).secret)
    expect(await logOf((await openClient(options)).tree)).toHaveLength(2)
  })

  test('generated ids start at 1001 and never repeat', async () => {
    const options = fresh()
    const connections = await Promise.all([0, 1, 2].map(() => connect(options)))
    const ids = await Promise.all(connections.map((connection) => connection.generateNodeId()))
    await connections[0].found('c', EMPTY_SNAPSHOT)
    ids.push(await connections[0].generateNodeId())
    expect(ids.sort()).toEqual([1001, 1002, 1003, 1004])
  })

  test('brokers see each other, one controller, and each commit', async () => {
    const options = fresh()
    const stores = await Promise.all([10, 2, 3].map((id) => joinBroker(options, id)))
    for (const store of stores) await expect.poll(() => idsOf(store)).toEqual([2, 3, 10])
    const { id } = stores[0].controller
    for (const store of stores) expect(store.controller).toEqual({ id, epoch: 1 })
    const { czxid } = await (await openClient(options)).tree.stat('/members/10')
    expect(stores[0].self).toEqual({ ...candidate(10), epoch: czxid })
    expect(stores[0].hasLease()).toBe(true)
    const controller = stores.find(({ self }) => self.id === id)
    const { members } = controller
    for (const name of ['a', 'b', 'c'])
      expect(await commit(controller, topic(name))).toBe('applied')
    expect(controller.snapshot).toEqual(snapshotOf(3, topic('a'), topic('b'), topic('c')))
    expect(controller.members).toBe(members)
    for (const { seen } of stores) {
      await expect.poll(() => seen.at(-1).snapshot).toEqual(controller.snapshot)
    }
  })

  test('a commit at an old version conflicts, and one by another broker is fenced', async () => {
    const options = fresh()
    const [first, second] = [await joinBroker(options, 1), await joinBroker(options, 2)]
    const fence = fenceOf(first)
    expect(await second.commit([topic('x')], fence)).toBe('fenced')
    expect(await first.commit([topic('a')], fence)).toBe('applied')
    expect(await first.commit([topic('x')], fence)).toBe('conflict')
    expect((await openStore(options)).snapshot).toEqual(snapshotOf(1, topic('a')))
  })

  test('a controller that closes is followed without a timeout, and returns as a new member', async () => {
    const options = fresh({ sessionTimeoutMs: 60_000 })
    const [first, second] = [await joinBroker(options, 1), await joinBroker(options, 2)]
    const { epoch } = first.self
    await commit(first, topic('a'))
    const heard = first.seen.length
    await first.close()
    expect([first.hasLease(), first.self, first.controller]).toEqual([false, undefined, undefined])
    await expect.poll(() => second.controller).toEqual({ id: 2, epoch: 2 })
    const elected = second.seen.find(({ controller }) => controller?.id === 2)
    expect(elected).toMatchObject({ snapshot: { version: 1 }, members: [{ id: 2 }] })
    expect((await joinBroker(options, 1)).self.epoch).toBeGreaterThan(epoch)
    expect(first.seen).toHaveLength(heard)
  })

  test('a commit of 100,000 partitions is seen whole or not at all', async () => {
    const options = fresh()
    const [first, second] = [await joinBroker(options, 1), await joinBroker(options, 2)]
    const changes = Array.from({ length: 100 }, (_, index) => topic(`t${index}`, 1000))
    expect(await commit(first, ...changes)).toBe('applied')
    await expect.poll(() => second.snapshot.version).toBe(1)
    expect(topicsAsText(second) === topicsAsText(first)).toBe(true)
    expect(new Set(second.seen.map(({ snapshot }) => snapshot.topics.size))).toEqual(
      new Set([0, 100]),
    )
  })

  test('the log is trimmed, and a broker that missed that reloads and keeps what is unchanged', async () => {
    const options = fresh()
    const network = cuttableNetwork()
    const first = await joinBroker(options, 1)
    await commit(first, topic('still'), topic('moved', 2), topic('gone'))
    const second = await joinBroker({ ...options, network }, 2)
    const before = second.snapshot.topics
    network.cut()
    const info = { ...before.get('moved').partitions[1], leader: 2 }
    await commit(first, { type: 'partition', topic: 'moved', index: 1, info })
    await commit(first, topic('large', 8000))
    await commit(first, { type: 'topicDeleted', name: 'large' })
    await commit(first, { type: 'topicDeleted', name: 'gone' })
    const { tree } = await openClient(options)
    await expect.poll(() => logOf(tree)).toEqual(['4', '5'])
    network.heal()
    await expect.poll(() => second.snapshot).toEqual(first.snapshot)
    const after = second.snapshot.topics
    expect(after.get('still')).toBe(before.get('still'))
    expect(after.get('moved').partitions[0]).toBe(before.get('moved').partitions[0])
    expect((await openStore(options)).snapshot).toEqual(first.snapshot)
  })

  test('a cluster with credentials admits only brokers that have them', async () => {
    const options = fresh()
    await openClient(options)
    await joinBroker({ ...options, digest: 'ann:hunter2' }, 1)
    expect(idsOf(await joinBroker({ ...options, digest: 'ann:hunter2' }, 2))).toEqual([1, 2])
    for (const digest of [undefined, 'ann:hunter3']) {
      const error = await connect({ ...options, digest }).catch((error) => error)
      expect(error.message).toMatch(/NO_AUTH.*credentials/)
      expect(error.message).not.toContain('hunter')
    }
  })

  test('a cluster without credentials refuses a broker that would hide its nodes', async () => {
    const options = fresh()
    await openStore(options)
    await expect(openStore({ ...options, digest: 'ann:secret' })).rejects.toThrow('open to all')
  })

  test.for([
    ['ZOOKEEPER_CHROOT_IN_USE', [{ create: '/brokers' }, { create: '/brokers/ids' }]],
    ['UNSUPPORTED_FORMAT', [{ create: '/identity', data: json({ format: 2 }) }]],
    ['ZOOKEEPER_DATA_DAMAGED', [{ create: '/identity', data: Buffer.from('other') }]],
    ['ZOOKEEPER_DATA_DAMAGED', [{ create: '/head' }]],
  ])('a chroot with the nodes of others is refused with %s', async ([code, writes]) => {
    const options = fresh()
    await (await openClient(options)).tree.write(...writes)
    await expect(openStore(options)).rejects.toMatchObject({ code })
  })

  test('deleting the ephemeral nodes by hand makes a new registration and election', async () => {
    const options = fresh()
    const store = await joinBroker(options, 1)
    const { epoch } = store.self
    const { tree } = await openClient(options)
    await tree.write({ delete: '/controller' }, { delete: '/members/1' })
    await expect.poll(() => store.controller).toEqual({ id: 1, epoch: 2 })
    expect(store.self.epoch).toBeGreaterThan(epoch)
  })
}
