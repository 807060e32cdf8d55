import { expect, test } from 'vitest'
import { operations } from '../../src/controller/zookeeper/client/wire.js'
import { connect, openClient, SESSION_MS } from './stage.js'
import { isNotification, typeOf, virtualWorld } from './virtual-world.js'

const ENSEMBLE = { connect: 'zk1:2181,zk2:2181,zk3:2181' }
const pass = (bytes) => bytes

async function connected(overrides) {
  const world = await virtualWorld()
  const host = world.machine(overrides)
  return { world, host, ...(await world.until(openClient(host.options))) }
}

test('leaves a silent server by two thirds of the timeout, and keeps its session', async () => {
  const { world, host, heard } = await connected(ENSEMBLE)
  const [{ peer }] = host.links
  const silentFrom = world.clock.now()
  host.onRequest = host.onReply = (bytes, link) => (link.peer === peer ? undefined : bytes)
  await world.until(() => host.links[0].isClosed)
  expect(world.clock.now() - silentFrom).toBeLessThanOrEqual((SESSION_MS * 2) / 3)
  await world.run(SESSION_MS)
  expect(heard).toMatchObject({ connections: 2, expiries: 0 })
})

test('times out a handshake and tries the next server', async () => {
  const world = await virtualWorld()
  const host = world.machine(ENSEMBLE)
  host.onRequest = (bytes) => (host.links.length < 3 ? undefined : bytes)
  await world.until(openClient(host.options))
  expect(new Set(host.links.map(({ peer }) => peer.host)).size).toBe(3)
  expect(world.clock.now()).toBeLessThan(SESSION_MS)
})

test('drops a half-read frame with its connection', async () => {
  const { world, host, tree } = await connected()
  host.onReply = (bytes, link) => {
    host.onReply = pass
    world.clock.after(5, () => link.close())
    return bytes.subarray(0, 30)
  }
  await expect(world.until(tree.stat('/'))).rejects.toMatchObject({ retriable: true })
  expect(await world.until(tree.stat('/'))).toMatchObject({ version: 0 })
  expect(host.links).toHaveLength(2)
})

test('keeps up its heartbeat while notifications stream in', async () => {
  const { world, host, tree, heard } = await connected()
  let notification
  host.onReply = (bytes) => (isNotification(bytes) ? (notification = bytes) : bytes)
  await world.until(tree.stat('/a', true).then(() => tree.write({ create: '/a' })))
  for (let elapsed = 0; elapsed < 3 * SESSION_MS; elapsed += 200) {
    host.links[0].receive(notification)
    await world.run(200)
    expect(tree.session.hasLease).toBe(true)
  }
  expect(heard).toMatchObject({ connections: 1, expiries: 0 })
})

test('authenticates before it sets watches or sends what has waited', async () => {
  const { world, host, tree } = await connected({ digest: 'ann:secret' })
  host.cut()
  await world.run(100)
  const waiting = tree.read('/')
  const types = []
  host.onRequest = (bytes) => (types.push(typeOf(bytes)), bytes)
  host.isCut = false
  await world.until(waiting)
  const { auth, setWatches, sync, getData } = operations
  expect(types.slice(1)).toEqual([auth.type, setWatches.type, sync.type, getData.type])
})

test('settles every waiting call when the session expires, and sends none of them', async () => {
  const { world, host, client, tree } = await connected()
  host.cut()
  await world.run(100)
  const calls = Promise.allSettled([tree.write({ create: '/a' }), tree.read('/'), tree.sync()])
  world.standIn.expireSessions()
  host.isCut = false
  const codes = (await world.until(calls)).map(({ reason }) => reason?.code)
  expect(codes).toEqual(Array(3).fill('ZOOKEEPER_SESSION_EXPIRED'))
  expect(await world.until(client.tree.stat('/a'))).toBeUndefined()
})

test('a call waits one timeout for a server', async () => {
  const { world, host, tree } = await connected()
  host.cut()
  await world.run(100)
  await expect(world.until(tree.sync())).rejects.toThrow('zk1:2181 failed with ECONNREFUSED')
  expect(world.clock.now()).toBeLessThan(SESSION_MS + 1000)
})

test('tells each server the last zxid it saw, and never reads from one that is behind', async () => {
  const { world, host, tree, heard } = await connected()
  const { lastZxid } = tree.session
  const told = []
  host.onRequest = (bytes) => (typeOf(bytes) === 0 && told.push(bytes.readInt32BE(12)), bytes)
  await world.wipe()
  await world.until(() => heard.failures.length > 0)
  expect(told[0]).toBe(lastZxid)
  expect(heard).toMatchObject({ connections: 1, failures: [{ code: 'ZOOKEEPER_DATA_LOST' }] })
  expect(world.clock.now()).toBeLessThan(SESSION_MS + 1000)
})

test('gives up a session that a restored server still knows', async () => {
  const { world, host, heard } = await connected()
  // Every reply after a handshake says zxid 1.
  host.onReply = (bytes) => (bytes.readInt32BE(4) !== 0 && bytes.writeInt32BE(1, 12), bytes)
  host.links[0].close()
  await world.until(() => heard.failures.length > 0)
  expect(heard).toMatchObject({ connections: 1, failures: [{ code: 'ZOOKEEPER_DATA_LOST' }] })
})

test.for([
  ['a frame of 2 GB', (bytes) => bytes.writeInt32BE(2 ** 31 - 1, 0)],
  ["another request's xid", (bytes) => bytes.writeInt32BE(999, 4)],
  ['two billion children', (bytes) => bytes.writeInt32BE(2 ** 31 - 1, 20)],
  ['a negative number of children', (bytes) => bytes.writeInt32BE(-5, 20)],
  ['a name longer than its frame', (bytes) => bytes.writeInt32BE(2 ** 30, 24)],
])('leaves a server that answers with %s', async ([, damage]) => {
  const { world, host, tree } = await connected({ connect: 'zk1:2181' })
  await world.until(tree.write({ create: '/a' }))
  host.onReply = (bytes) => (damage(bytes), (host.onReply = pass), bytes)
  await expect(world.until(tree.list('/'))).rejects.toThrow("not ZooKeeper's protocol")
  expect((await world.until(tree.list('/'))).children).toEqual(['a'])
})

test.for([
  ['refuse', (host) => host.cut(), /zk1:2181 failed with ECONNREFUSED/],
  ['stay silent', (host) => (host.onReply = () => undefined), /zk2:2181 did not answer/],
  ['hang up', (host) => (host.onRequest = (_, link) => link.close()), /may have no quorum/],
])('connecting fails in time, with the cause, when the servers %s', async ([, arrange, cause]) => {
  const world = await virtualWorld()
  const host = world.machine({ ...ENSEMBLE, digest: 'ann:hunter2' })
  arrange(host)
  const error = await world.until(connect(host.options).catch((error) => error))
  expect(error).toMatchObject({
    code: 'ZOOKEEPER_UNREACHABLE',
    message: expect.stringMatching(cause),
  })
  expect(world.clock.now()).toBeLessThanOrEqual(host.options.connectionTimeoutMs)
  expect(JSON.stringify([error.message, host.logged])).not.toContain('hunter2')
  await world.run(2 * SESSION_MS)
  expect(world.timers).toEqual([])
})

test.for([
  [{ connect: '' }, 'invalid address'],
  [{ connect: 'zk1/chroot' }, 'invalid address'],
  [{ connect: 'zk1:2181/a,zk2:2181/a' }, 'chroot once'],
  [{ connect: 'zk1:2181/a/../b' }, 'invalid chroot'],
  [{ connect: 'ann:hunter2@zk1:2181' }, 'may not hold credentials'],
  [{ digest: 'hunter2' }, 'user:password'],
  [{ sessionTimeoutMs: 0 }, 'sessionTimeoutMs'],
])('refuses the options %j', async ([overrides, problem]) => {
  const host = (await virtualWorld()).machine(overrides)
  const error = await connect(host.options).catch((error) => error)
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(problem) })
  expect(error.message).not.toContain('hunter2')
})
