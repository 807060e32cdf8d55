import { describe, expect, test } from 'vitest'
import { operations } from '../../src/controller/zookeeper/client/wire.js'
import { encodeNode } from '../../src/controller/zookeeper/layout.js'
import { stand } from '../../src/controller/zookeeper/membership.js'
import {
  candidate,
  commit,
  connect,
  idsOf,
  joinBroker,
  logOf,
  openStore,
  SESSION_MS,
  snapshotOf,
  topic,
} from './stage.js'
import { isNotification, typeOf, virtualWorld } from './virtual-world.js'

const pass = (bytes) => bytes
const isWrite = (request) => typeOf(request) === operations.multi.type
const ownedBy =
  (id) =>
  ({ ephemerals }) =>
    ephemerals.includes(`/cluster/members/${id}`)
/** Takes two parts and the commit's own node. */
const LARGE = { type: 'brokerConfig', name: '', config: { text: 'x'.repeat(1_200_000) } }

/** Brokers 1 to `count`, each with its `host`. The first is the controller. */
async function cluster(count, seed) {
  const world = await virtualWorld(seed)
  const stores = []
  for (let id = 1; id <= count; id++) {
    const host = world.machine()
    stores.push(Object.assign(await world.until(joinBroker(host.options, id)), { host }))
  }
  await world.run(50)
  return [world, ...stores]
}

/** Calls `fault` as the host's `nth` write leaves, which arrives only if `isDelivered`. */
function atWrite(host, nth, isDelivered, fault) {
  let writes = 0
  host.onRequest = (bytes, link) => {
    if (!isWrite(bytes) || ++writes !== nth) return bytes
    host.options.clock.defer(() => fault(link))
    return isDelivered ? bytes : undefined
  }
}

describe('elections and fencing', () => {
  test.for([1, 2, 3])(
    'a candidate that dies at write %i leaves no half an election',
    async (nth) => {
      const world = await virtualWorld()
      const host = world.machine()
      const store = await world.until(openStore(host.options))
      atWrite(host, nth, true, host.cut)
      store.join(candidate(1), { onChange() {}, onFailure() {} }).catch(() => {})
      await world.run(100)
      const [controller, epoch] = await world.operate((tree) =>
        Promise.all([tree.stat('/controller'), tree.stat('/epoch')]),
      )
      expect([epoch.version, controller?.czxid]).toEqual(
        nth === 1 ? [0, undefined] : [1, epoch.mzxid],
      )
    },
  )

  test('a candidate that missed an election cannot win its epoch again', async () => {
    const [world, first] = await cluster(1)
    await world.until(first.close())
    const nodes = await world.operate(async (tree) => {
      await stand(tree, 2, { epoch: 0 })
      return Promise.all([tree.stat('/controller'), tree.stat('/epoch')])
    })
    expect(nodes).toMatchObject([undefined, { version: 1 }])
  })

  test.for([topic('small'), LARGE])('a deposed controller writes no $type', async (change) => {
    const [world, first, second] = await cluster(2)
    first.host.onReply = (bytes) => (isNotification(bytes) ? undefined : bytes)
    await world.operate((tree) => tree.write({ delete: '/controller' }))
    await world.until(() => second.controller?.id === 2)
    expect(first.controller).toEqual({ id: 1, epoch: 1 })
    expect(await world.until(commit(first, change))).toBe('fenced')
    expect(first.controller).toEqual({ id: 2, epoch: 2 })
    expect(await world.operate(logOf)).toEqual(['0'])
  })

  test('a controller whose epoch has passed resigns', async () => {
    const [world, store] = await cluster(1)
    await world.operate((tree) => tree.write({ set: '/epoch', data: encodeNode({}) }))
    await world.run(50)
    expect(store.controller).toEqual({ id: 1, epoch: 3 })
  })

  test('a new controller is named only once it has every commit of the last', async () => {
    const [world, first, second] = await cluster(2)
    second.host.cut()
    await world.until(commit(first, LARGE).then(() => first.close()))
    second.host.isCut = false
    await world.until(() => second.controller?.id === 2)
    const elected = second.seen.find(({ controller }) => controller?.id === 2)
    expect(elected).toMatchObject({ snapshot: { version: 1 }, members: [{ id: 2 }] })
  })
})

describe('lost connections', () => {
  test.for([false, true])('any one write may be lost (delivered: %s)', async (isDelivered) => {
    // The chroot, 4 to found, 2 for the id, 2 to join and 3 to commit.
    for (let nth = 1; nth <= 12; nth++) {
      const world = await virtualWorld()
      const host = world.machine()
      atWrite(host, nth, isDelivered, (link) => link.close())
      const connection = await world.until(connect(host.options))
      expect(await world.until(connection.found('c', snapshotOf(7, LARGE)))).toBe('c')
      const id = await world.until(connection.generateNodeId())
      const store = await world.until(connection.open())
      await world.until(store.join(candidate(id), { onChange() {}, onFailure() {} }))
      expect(store.controller).toEqual({ id, epoch: 1 })
      expect(await world.until(commit(store, LARGE))).toBe('applied')
      expect(await world.until(openStore(world.machine().options))).toMatchObject({
        snapshot: { version: 8 },
        members: [{ id }],
      })
      expect(host.links).toHaveLength(2)
    }
  })

  test.for([
    [true, 'applied', 1],
    [false, 'fenced', 0],
  ])(
    'a commit that its session does not outlive is read back (delivered: %s)',
    async ([isDelivered, outcome, version]) => {
      const [world, first, second] = await cluster(2)
      atWrite(first.host, 1, isDelivered, first.host.cut)
      const result = commit(first, topic('a'))
      await world.until(() => second.controller?.id === 2)
      expect(second.snapshot.version).toBe(version)
      await world.until(commit(second, topic('b')))
      first.host.isCut = false
      expect(await world.until(result)).toBe(outcome)
      expect(first.snapshot).toEqual(second.snapshot)
    },
  )

  test('a commit is unknown only while ZooKeeper stays away, and is not shown meanwhile', async () => {
    const [world, store] = await cluster(1)
    atWrite(store.host, 1, true, store.host.cut)
    expect(await world.until(commit(store, topic('a')))).toBe('unknown')
    expect(store.snapshot.version).toBe(0)
    store.host.isCut = false
    await world.until(() => store.snapshot.topics.has('a'))
  })

  test('a commit that arrives late is applied once', async () => {
    const [world, store] = await cluster(1)
    const { host } = store
    let held
    host.onRequest = (bytes, link) => {
      if (!isWrite(bytes)) return bytes
      if (held === undefined) return ((held = bytes), link.close())
      // The first attempt overtakes the second, and its own answer goes nowhere.
      host.onRequest = pass
      host.onReply = (reply) => (reply.readInt32BE(4) === held.readInt32BE(4) ? undefined : reply)
      return Buffer.concat([held, bytes])
    }
    expect(await world.until(commit(store, topic('a')))).toBe('applied')
    expect(store.snapshot).toEqual(snapshotOf(1, topic('a')))
  })

  test.for([1, 2])('%i parts of a dead controller are never seen, and are swept', async (count) => {
    const [world, first, second] = await cluster(2)
    atWrite(first.host, count, true, first.host.cut)
    const result = commit(first, LARGE).catch((error) => error)
    await world.until(() => second.controller?.id === 2)
    expect(second.snapshot.version).toBe(0)
    expect(await world.operate(logOf)).toHaveLength(1 + count)
    await world.until(commit(second, topic('a')))
    await world.run(50)
    expect(await world.operate(logOf)).toEqual(['0', '1'])
    expect(await world.until(result)).toMatchObject({ code: 'ZOOKEEPER_CONNECTION_LOSS' })
  })

  test('a reader whose commits are trimmed under it starts again', async () => {
    const [world, first, second] = await cluster(2)
    const held = []
    second.host.onRequest = (bytes) =>
      held.length > 0 || bytes.includes('/log/1') ? void held.push(bytes) : bytes
    await world.until(commit(first, LARGE))
    await world.until(commit(first, topic('a')))
    await world.run(50)
    expect(await world.operate(logOf)).not.toContain('1')
    second.host.onRequest = pass
    second.host.links[0].write(held)
    await world.run(50)
    expect(second).toMatchObject({ snapshot: { version: 2 }, failures: [] })
  })

  test('small commits are trimmed too', async () => {
    const [world, store] = await cluster(1)
    for (let count = 0; count < 270; count++) await world.until(commit(store, topic('a')))
    expect((await world.operate(logOf)).length).toBeLessThan(20)
  })
})

describe('registration', () => {
  test('a broker that is cut off gives up its lease, on its own timer, before it is missed', async () => {
    const [world, first, second] = await cluster(2)
    await world.run(2 * SESSION_MS)
    expect(first.seen.at(-1).hasLease).toBe(true)
    first.host.onRequest = first.host.onReply = () => undefined
    await world.until(() => !first.seen.at(-1).hasLease)
    await world.run(50)
    expect(idsOf(second)).toEqual([1, 2])
    first.host.onRequest = first.host.onReply = pass
    first.host.links.at(-1).close()
    await world.until(() => first.seen.at(-1).hasLease)
    expect(first.controller).toEqual({ id: 1, epoch: 1 })
  })

  test('the lease is gone after a pause, before any timer has run', async () => {
    const [world, store] = await cluster(1)
    expect(store.hasLease()).toBe(true)
    world.jump(SESSION_MS)
    expect(store.hasLease()).toBe(false)
  })

  test('a slow answer does not lengthen the lease', async () => {
    const [world, store] = await cluster(1)
    const { host } = store
    const sentAt = world.clock.now() + 20
    host.onReply = (bytes, link) => void world.clock.after(1500, () => link.receive(bytes))
    host.links[0].close()
    await world.until(() => world.clock.now() > sentAt + 3000)
    host.cut()
    world.jump(sentAt + SESSION_MS - world.clock.now())
    expect(store.hasLease()).toBe(false)
  })

  test('a new session shows as a new epoch, even to one who missed the gap', async () => {
    const [world, first, second] = await cluster(2)
    const { epoch } = second.self
    first.host.cut()
    world.standIn.expireSessions(ownedBy(2))
    await world.until(() => second.self === undefined)
    expect(second.seen.at(-1)).toMatchObject({ hasLease: false, members: [{ id: 1 }] })
    await world.until(() => second.hasLease())
    expect(second.self.epoch).toBeGreaterThan(epoch)
    first.host.isCut = false
    await world.run(500)
    expect(first.members[1]).toEqual(second.self)
  })

  test("a restarted broker waits for its predecessor's session, and does not inherit its office", async () => {
    const [world, first] = await cluster(1)
    first.host.cut()
    const host = world.machine()
    const store = await world.until(joinBroker(host.options, 1))
    expect(store.controller).toEqual({ id: 1, epoch: 2 })
    expect(store.seen.filter(({ controller }) => controller?.epoch === 1)).toEqual([])
    expect(host.logged).toMatchObject([{ nodeId: 1, holder: 'broker.test:19001' }])
  })

  test('an id that a live broker has is refused after two timeouts', async () => {
    const [world, first] = await cluster(1)
    await expect(world.until(joinBroker(world.machine().options, 1, 7))).rejects.toMatchObject({
      code: 'DUPLICATE_NODE_ID',
      message: expect.stringContaining('broker.test:19001'),
    })
    expect(world.clock.now() / SESSION_MS).toBeCloseTo(2, 1)
    expect(first.hasLease()).toBe(true)
  })

  test('a broker whose id was taken while it was away stops', async () => {
    const [world, first] = await cluster(1)
    first.host.cut()
    await world.until(joinBroker(world.machine().options, 1, 7))
    first.host.isCut = false
    await world.run(3 * SESSION_MS)
    expect(first.failures).toMatchObject([{ code: 'DUPLICATE_NODE_ID' }])
  })

  test('joining has a deadline', async () => {
    const world = await virtualWorld()
    const host = world.machine()
    const store = await world.until(openStore(host.options))
    host.cut()
    const joined = store.join(candidate(1), { onChange() {}, onFailure() {} })
    await expect(world.until(joined)).rejects.toMatchObject({ code: 'ZOOKEEPER_UNREACHABLE' })
  })

  test('closing takes a second at most without ZooKeeper, and leaves nothing running', async () => {
    const [world, store] = await cluster(1)
    await world.standIn.close()
    const startedAt = world.clock.now()
    await world.until(store.close())
    expect(world.clock.now() - startedAt).toBeLessThanOrEqual(1000)
    await world.run(5)
    expect(world.timers).toEqual([])
  })
})

describe('a ZooKeeper that has lost data stops the broker', () => {
  const head = (version, id) => ({ set: '/head', data: encodeNode({ version, id, base: 0 }) })
  const fork = Buffer.concat([encodeNode({ id: 'b', parent: 'a', parts: 0 }), Buffer.from('[]')])

  test.for([
    ['from version 1 to 0', [head(0, 'a')]],
    ['version 1 of the metadata is not', [head(1, 'a')]],
    ['version 1 of the metadata is not', [head(2, 'b'), { create: '/log/2', data: fork }]],
    ['from version 2 on is missing', [head(2, 'b')]],
  ])('with "%s"', async ([evidence, writes]) => {
    const [world, store] = await cluster(1)
    await world.until(commit(store, topic('a')))
    await world.operate((tree) => tree.write(...writes))
    await world.run(50)
    expect(store.failures).toMatchObject([{ message: expect.stringContaining(evidence) }])
    expect([store.snapshot.version, store.hasLease()]).toEqual([1, false])
  })

  test('when another cluster has been founded in its place', async () => {
    const [world, store] = await cluster(1)
    store.host.cut()
    await world.wipe()
    const other = await world.until(joinBroker(world.machine().options, 2))
    for (const name of 'abcdef') await world.until(commit(other, topic(name)))
    store.host.isCut = false
    await world.until(() => store.failures.length > 0)
    expect(store.failures[0].message).toMatch(/wiped.*founded in place/)
    expect([store.snapshot.version, idsOf(other)]).toEqual([0, [2]])
  })
})

/** Brokers commit whenever they think they may, while links drop and sessions expire. */
async function storm(seed) {
  const [world, ...stores] = await cluster(3, seed)
  const outcomes = new Map()
  const busy = new Set()
  const flaky = (bytes, link) => (world.random() < 0.02 ? link.close() : bytes)
  for (const { host } of stores) host.onRequest = host.onReply = flaky
  for (let step = 0; step < 150; step++) {
    const unlucky = 1 + Math.floor(world.random() * 40)
    world.standIn.expireSessions(ownedBy(unlucky))
    for (const [index, store] of stores.entries()) {
      if (busy.has(store) || store.controller?.id !== index + 1) continue
      const name = `${index}-${step}`
      const padding = { ...LARGE, config: { text: 'x'.repeat(step % 25 === 0 ? 600_000 : 0) } }
      busy.add(store)
      void commit(store, topic(name), padding)
        .catch(() => 'rejected')
        .then((outcome) => (outcomes.set(name, outcome), busy.delete(store)))
    }
    await world.run(7)
  }
  for (const { host } of stores) host.onRequest = host.onReply = pass
  await world.run(1000)
  expect(busy.size).toBe(0)
  return { stores, outcomes, reader: await world.until(openStore(world.machine().options)) }
}

test.for([1, 2])('every outcome is true in storm %i', async (seed) => {
  const { stores, outcomes, reader } = await storm(seed)
  const { topics, version } = reader.snapshot
  expect(version).toBeGreaterThan(10)
  expect(topics.size).toBe(version)
  for (const [name, outcome] of outcomes) {
    if (outcome !== 'unknown') expect(topics.has(name), name).toBe(outcome === 'applied')
  }
  for (const store of stores) {
    const { snapshot, members, controller } = reader
    expect(store).toMatchObject({ snapshot, members, controller, failures: [] })
    const versions = store.seen.map((view) => view.snapshot.version)
    expect(versions).toEqual(versions.toSorted((left, right) => left - right))
  }
  expect(idsOf(reader)).toEqual([1, 2, 3])
})

test('a seed repeats exactly', async () => {
  const trace = ({ stores }) =>
    stores.map(({ seen }) => seen.map(({ at, self, snapshot }) => [at, self, snapshot.version]))
  expect(trace(await storm(6))).toEqual(trace(await storm(6)))
})
