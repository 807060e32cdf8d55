import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { makeCertificate } from '../peers/certificates.js'
import { startZooKeeper } from '../peers/zookeeper.js'
import { clientSuite } from '../zookeeper/client-suite.js'
import {
  commit,
  connect,
  cuttableNetwork,
  freshOptions,
  idsOf,
  joinBroker,
  openClient,
  openStore,
  topic,
} from '../zookeeper/stage.js'
import { storeSuite } from '../zookeeper/store-suite.js'

describe('one server', () => {
  let zooKeeper
  beforeAll(async () => void (zooKeeper = await startZooKeeper()))
  afterAll(() => zooKeeper?.close())

  describe('the client', () => clientSuite(() => zooKeeper.connect))
  describe('the store', () => storeSuite(() => zooKeeper.connect))

  test('the session has the timeout that the server grants', async () => {
    const { tree } = await openClient(freshOptions(zooKeeper.connect, { sessionTimeoutMs: 50 }))
    expect(tree.session.timeoutMs).toBe(1000)
  })

  test('a controller that is cut off is replaced, and registers anew', async () => {
    const options = freshOptions(zooKeeper.connect)
    const network = cuttableNetwork()
    const first = await joinBroker({ ...options, network, sessionTimeoutMs: 1000 }, 1)
    const second = await joinBroker(options, 2)
    const { epoch } = first.self
    network.cut()
    const late = commit(first, topic('late'))
    await expect.poll(() => second.controller).toEqual({ id: 2, epoch: 2 })
    expect(first.hasLease()).toBe(false)
    network.heal()
    expect(await late).toBe('fenced')
    await expect.poll(() => first.self?.epoch).toBeGreaterThan(epoch)
    expect(first).toMatchObject({ controller: { id: 2 }, snapshot: { version: 0 }, failures: [] })
  })

  test('a restart of the server ends no session, and a wipe stops the broker', async () => {
    const [server] = zooKeeper.servers
    const store = await joinBroker(freshOptions(zooKeeper.connect, { sessionTimeoutMs: 2000 }), 1)
    const { self } = store
    await server.kill()
    await expect.poll(() => store.hasLease()).toBe(false)
    await server.start()
    await expect.poll(() => store.hasLease()).toBe(true)
    expect(await commit(store, topic('a'))).toBe('applied')
    expect(store.self).toBe(self)

    await server.kill()
    await rm(server.dataDir, { recursive: true })
    await server.start()
    await expect.poll(() => store.failures).toMatchObject([{ code: 'ZOOKEEPER_DATA_LOST' }])
  })
})

describe('TLS', () => {
  let directory, zooKeeper, tls
  beforeAll(async () => {
    directory = await mkdtemp(join(tmpdir(), 'certificates-'))
    const server = await makeCertificate(directory, 'server')
    const { key, cert, certFile } = await makeCertificate(directory, 'client')
    tls = { ca: server.cert, key, cert }
    zooKeeper = await startZooKeeper({ tls: { keyStore: server.keyStore, trustStore: certFile } })
  })
  afterAll(async () => {
    await zooKeeper?.close()
    await rm(directory, { recursive: true, force: true })
  })
  const secure = (overrides) => freshOptions(zooKeeper.servers[0].tlsAddress, overrides)

  test('carries a large commit, with a client certificate and credentials', async () => {
    const options = secure({ tls, digest: 'ann:secret' })
    const store = await joinBroker(options, 1)
    expect(await commit(store, topic('large', 20_000))).toBe('applied')
    expect((await openStore(options)).snapshot).toEqual(store.snapshot)
  })

  test.for([
    ['an unknown authority', () => ({ ...tls, ca: undefined }), /self.signed certificate/],
    ['another name', () => ({ ...tls, servername: 'other.test' }), /does not match/],
    ['no client certificate', () => ({ ca: tls.ca }), /certificate/],
    ['a broken key', () => ({ ...tls, key: 'hunter2' }), /TLS settings are invalid(?!.*hunter2)/],
    ['no TLS', () => undefined, /expect TLS/],
  ])('names the cause of a failure with %s', async ([, settings, cause]) => {
    await expect(connect(secure({ tls: settings(), connectionTimeoutMs: 1000 }))).rejects.toThrow(
      cause,
    )
  })
})

describe('an ensemble', () => {
  let zooKeeper
  beforeAll(async () => void (zooKeeper = await startZooKeeper({ servers: 3 })))
  afterAll(() => zooKeeper?.close())

  test('heartbeats alone keep a session, through any server', async () => {
    const options = freshOptions(zooKeeper.connect)
    const idle = await Promise.all(
      zooKeeper.servers.map(({ address }) =>
        openClient(freshOptions(address, { sessionTimeoutMs: 1500 })),
      ),
    )
    // A longer session that falls silent marks the time.
    const network = cuttableNetwork()
    const silent = await openClient({ ...options, network, sessionTimeoutMs: 3000 })
    await silent.tree.write({ create: '/e', isEphemeral: true })
    network.cut()
    const { tree } = await openClient(options)
    await expect.poll(() => tree.stat('/e')).toBeUndefined()
    for (const { tree } of idle) await expect(tree.stat('/')).resolves.toBeDefined()
  })

  test('a follower that no longer hears its leader extends no lease', async () => {
    const leader = await zooKeeper.leader()
    const follower = zooKeeper.servers.find((server) => server !== leader)
    const { tree } = await openClient(freshOptions(follower.address, { sessionTimeoutMs: 1000 }))
    await expect.poll(() => tree.session.hasLease).toBe(true)
    process.kill(leader.pid, 'SIGSTOP')
    onTestFinished(() => void process.kill(leader.pid, 'SIGCONT'))
    await expect.poll(() => tree.session.hasLease).toBe(false)
    expect(await follower.mode()).toBe('follower')
  })

  test('the loss of the leader costs no session and no commit', async () => {
    const options = freshOptions(zooKeeper.connect, { sessionTimeoutMs: 10_000 })
    const stores = []
    for (const id of [1, 2, 3]) stores.push(await joinBroker(options, id))
    const [controller] = stores
    const selves = stores.map(({ self }) => self)

    let isWriting = true
    const outcomes = []
    const writing = (async () => {
      while (isWriting) outcomes.push(await commit(controller, topic(`t${outcomes.length}`)))
    })()
    const commitSome = () =>
      expect.poll(() => outcomes.length).toBeGreaterThan(outcomes.length + 20)
    for (let round = 0; round < 2; round++) {
      await commitSome()
      const leader = await zooKeeper.leader()
      await leader.kill()
      await commitSome()
      await leader.start()
    }
    isWriting = false
    await writing

    expect(new Set(outcomes)).toEqual(new Set(['applied']))
    expect(controller.snapshot.version).toBe(outcomes.length)
    for (const [index, store] of stores.entries()) {
      await expect.poll(() => store.snapshot.topics.size).toBe(outcomes.length)
      expect(store.self).toBe(selves[index])
      expect(store).toMatchObject({ controller: { id: 1, epoch: 1 }, failures: [] })
      expect(idsOf(store)).toEqual([1, 2, 3])
    }
  })
})
