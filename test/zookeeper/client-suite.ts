import { expect, test } from 'vitest'
import { frame } from '../../src/controller/zookeeper/client/jute.js'
import {
  EventType,
  MAX_REQUEST_BYTES,
  OPEN_ACL,
  operations,
  requestHeader,
} from '../../src/controller/zookeeper/client/wire.js'
import { tcpNetwork } from '../../src/network/tcp-network.js'
import { cuttableNetwork, freshOptions, openClient } from './stage.js'

const { CREATED, DELETED, DATA_CHANGED, CHILDREN_CHANGED } = EventType
const bytes = (text) => Buffer.from(text)
const refused = (name) => ({ code: `ZOOKEEPER_${name}` })

/** What the client relies on in a server. It runs on the stand-in and on ZooKeeper. */
export function clientSuite(servers) {
  const fresh = (overrides) => freshOptions(servers(), overrides)

  test('a node has its data, versions and zxids', async () => {
    const { tree } = await openClient(fresh())
    await tree.write({ create: '/a', data: bytes('one') }, { create: '/a/ü' })
    const first = await tree.read('/a')
    const { czxid } = first.stat
    expect(first.data).toEqual(bytes('one'))
    expect(first.stat).toMatchObject({ version: 0, mzxid: czxid, pzxid: czxid, numChildren: 1 })
    const [result] = await tree.write({ set: '/a', data: bytes('three'), version: 0 })
    expect(result.stat).toMatchObject({ version: 1, czxid, dataLength: 5, ephemeralOwner: 0n })
    expect(result.stat.mzxid).toBeGreaterThan(czxid)
    expect(tree.session.lastZxid).toBeGreaterThanOrEqual(result.stat.mzxid)
    expect(await tree.list('/a')).toEqual({ children: ['ü'], stat: result.stat })
    await tree.write({ delete: '/a/ü' })
    expect((await tree.stat('/a')).pzxid).toBeGreaterThan(result.stat.mzxid)
    const reads = [tree.stat('/b'), tree.read('/b'), tree.list('/b')]
    expect(await Promise.all(reads)).toEqual([undefined, undefined, undefined])
  })

  test.for([
    ['NODE_EXISTS', { create: '/a' }],
    ['NO_NODE', { create: '/b/c' }],
    ['NO_NODE', { check: '/b', version: 0 }],
    ['BAD_VERSION', { check: '/a', version: 0 }],
    ['BAD_VERSION', { set: '/a', data: bytes(''), version: 7 }],
    ['BAD_VERSION', { delete: '/a/e', version: 7 }],
    ['NOT_EMPTY', { delete: '/a' }],
    ['NO_CHILDREN_FOR_EPHEMERALS', { create: '/a/e/f' }],
  ])('a multi that meets %s changes nothing and fires no watch', async ([name, step]) => {
    const { tree, heard } = await openClient(fresh())
    await tree.write({ create: '/a' }, { create: '/a/e', isEphemeral: true })
    const look = () => Promise.all([tree.read('/a', true), tree.list('/', true)])
    const before = await look()
    const steps = [{ create: '/new' }, { set: '/a', data: bytes('x') }, step, { create: '/last' }]
    await expect(tree.write(...steps)).rejects.toMatchObject(refused(name))
    expect(await look()).toEqual(before)
    expect(heard.events).toEqual([])
  })

  test('a chroot is created with its ancestors, and holds every path', async () => {
    const options = fresh()
    const outer = await openClient(options)
    const inner = await openClient({ ...options, connect: `${options.connect}/x/y/` })
    await inner.tree.write({ create: '/a' })
    expect((await outer.tree.list('/x/y')).children).toEqual(['a'])
    expect((await inner.tree.list('/')).children).toEqual(['a'])
  })

  test('each kind of watch fires once', async () => {
    const options = fresh()
    const [{ tree, heard }, other] = [await openClient(options), await openClient(options)]
    const eventsOf = async (...writes) => {
      await other.tree.write(...writes)
      await tree.sync()
      return heard.events.splice(0)
    }
    await Promise.all([tree.stat('/a', true), tree.list('/', true), tree.read('/b', true)])
    expect(await eventsOf({ create: '/a' }, { create: '/b' })).toEqual([
      [CREATED, '/a'],
      [CHILDREN_CHANGED, '/'],
    ])
    await tree.read('/a', true)
    expect(await eventsOf({ set: '/a', data: bytes('1') })).toEqual([[DATA_CHANGED, '/a']])
    expect(await eventsOf({ set: '/a', data: bytes('2') })).toEqual([])
    await Promise.all([tree.read('/a', true), tree.list('/b', true)])
    expect(await eventsOf({ delete: '/a' }, { delete: '/b' })).toEqual([
      [DELETED, '/a'],
      [DELETED, '/b'],
    ])
  })

  test('a session keeps its nodes, credentials and watches across connections', async () => {
    const options = fresh({ digest: 'ann:secret', connect: `${servers()}/resumed` })
    const network = cuttableNetwork()
    const other = await openClient(options)
    const { tree, heard } = await openClient({ ...options, network })
    const watched = ['/changed', '/deleted', '/quiet']
    await tree.write(...watched.map((create) => ({ create })), { create: '/e', isEphemeral: true })
    await Promise.all(watched.map((path) => tree.read(path, true)))
    await Promise.all([tree.stat('/created', true), tree.list('/', true)])
    const inFlight = tree.sync()
    network.cut()
    await expect(inFlight).rejects.toMatchObject({ ...refused('CONNECTION_LOSS'), retriable: true })
    const queued = tree.stat('/e')
    const data = bytes('')
    await other.tree.write(
      { set: '/changed', data },
      { delete: '/deleted' },
      { create: '/created' },
    )
    network.heal()
    expect((await queued).ephemeralOwner).toBe(tree.session.id)
    expect(heard.events.splice(0).sort()).toEqual([
      [CREATED, '/created'],
      [DELETED, '/deleted'],
      [DATA_CHANGED, '/changed'],
      [CHILDREN_CHANGED, '/'],
    ])
    await other.tree.write({ set: '/quiet', data })
    await expect.poll(() => heard.events).toEqual([[DATA_CHANGED, '/quiet']])
    expect(heard).toMatchObject({ connections: 2, expiries: 0 })
  })

  test('closing a session deletes its ephemeral nodes before it resolves', async () => {
    const options = fresh()
    const [{ client, tree }, other] = [await openClient(options), await openClient(options)]
    await tree.write({ create: '/e', isEphemeral: true }, { create: '/kept' })
    await other.tree.read('/e', true)
    await client.close()
    await other.tree.sync()
    expect((await other.tree.list('/')).children).toEqual(['kept'])
    expect(other.heard.events).toEqual([[DELETED, '/e']])
    await expect(tree.sync()).rejects.toThrow('closed')
  })

  test('a silent session expires after its lease, and another takes its place', async () => {
    const options = fresh({ sessionTimeoutMs: 1000 })
    const network = cuttableNetwork()
    const other = await openClient({ ...options, sessionTimeoutMs: 6000 })
    const { client, tree, heard } = await openClient({ ...options, network })
    await tree.write({ create: '/e', isEphemeral: true })
    await other.tree.read('/e', true)
    const leaseAtExpiry = new Promise((resolve) => {
      other.client.listener = { onWatch: () => resolve(tree.session.hasLease) }
    })
    expect(tree.session.hasLease).toBe(true)
    network.cut()
    expect(await leaseAtExpiry).toBe(false)
    network.heal()
    await expect.poll(() => heard).toMatchObject({ expiries: 1, connections: 2, failures: [] })
    await expect(tree.sync()).rejects.toMatchObject(refused('SESSION_EXPIRED'))
    expect(await client.tree.stat('/e')).toBeUndefined()
  })

  test('nodes made with credentials are closed to everyone else', async () => {
    const options = fresh()
    const anyone = await openClient(options)
    const ann = await openClient({ ...options, digest: 'ann:secret' })
    const impostor = await openClient({ ...options, digest: 'ann:guess' })
    await ann.tree.write({ create: '/a' }, { create: '/a/b' })
    expect([await ann.tree.isPublic('/'), await ann.tree.isPublic('/a')]).toEqual([true, false])
    for (const { tree } of [anyone, impostor]) {
      const writes = [{ set: '/a', data: bytes('') }, { create: '/a/c' }, { delete: '/a/b' }]
      const calls = [tree.read('/a'), tree.list('/a'), tree.stat('/a')]
      calls.push(...writes.map((write) => tree.write(write)))
      const codes = await Promise.all(calls.map((call) => call.catch(({ code }) => code)))
      expect(codes).toEqual(calls.map(() => 'ZOOKEEPER_NO_AUTH'))
    }
  })

  test('the client refuses exactly the requests for which a server hangs up', async () => {
    let link
    const network = { connect: (...args) => (link = tcpNetwork.connect(...args)) }
    const { tree, heard } = await openClient(fresh({ network, connect: servers() }))
    const encode = (path, data) =>
      frame((writer) => {
        requestHeader.write(writer, { xid: 1, type: operations.multi.type })
        const step = { kind: 'create', path, data, acl: OPEN_ACL, flags: 0 }
        operations.multi.request.write(writer, [step])
      })
    const room = MAX_REQUEST_BYTES - encode('/big-1', bytes('')).size
    await tree.write({ create: '/big-1', data: Buffer.alloc(room) })
    expect((await tree.read('/big-1')).data.length).toBe(room)
    const data = Buffer.alloc(room + 1)
    await expect(tree.write({ create: '/big-2', data })).rejects.toThrow('limit of 1 MB')
    expect(heard.connections).toBe(1)
    link.write(encode('/big-2', data).chunks)
    await expect.poll(() => heard.connections).toBe(2)
    expect(await tree.stat('/big-2')).toBeUndefined()
  })
}
