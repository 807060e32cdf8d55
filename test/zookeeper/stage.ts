import { onTestFinished } from 'vitest'
import { applyChanges, EMPTY_SNAPSHOT } from '../../src/controller/metadata-image.js'
import { ZooKeeperClient } from '../../src/controller/zookeeper/client/client.js'
import { ZooKeeperStore } from '../../src/controller/zookeeper/zookeeper-store.js'
import { tcpNetwork } from '../../src/network/tcp-network.js'
import { systemClock } from '../../src/runtime/clock.js'
import { silentLogger } from '../../src/runtime/logger.js'
import { systemRandom } from '../../src/runtime/random.js'

export const realRuntime = { network: tcpNetwork, clock: systemClock, random: systemRandom }

export const SESSION_MS = 6000

let chroots = 0

/** Options for a chroot that no other test uses. */
export function freshOptions(servers, overrides = {}) {
  return {
    connect: `${servers}/tests/${++chroots}`,
    sessionTimeoutMs: SESSION_MS,
    connectionTimeoutMs: 10_000,
    logger: silentLogger,
    ...realRuntime,
    ...overrides,
  }
}

/** On a clock that only the test moves, nothing is left running, and a close would never end. */
function closeAfterTest({ clock }, closable) {
  if (clock === systemClock) onTestFinished(() => closable.close())
}

/** A connected client whose chroot exists. `heard` counts and lists what its listener hears. */
export async function openClient(options) {
  const client = new ZooKeeperClient(options)
  closeAfterTest(options, client)
  const heard = { events: [], connections: 0, expiries: 0, failures: [] }
  client.listener = {
    onConnected: () => heard.connections++,
    onWatch: ({ type, path }) => heard.events.push([type, path]),
    onExpired: () => heard.expiries++,
    onFailure: (cause) => heard.failures.push(cause),
  }
  await client.retrying((tree) => tree.ensureChroot())
  return { client, tree: client.tree, heard }
}

export async function connect(options) {
  const connection = await ZooKeeperStore.connect(options)
  closeAfterTest(options, connection)
  return connection
}

/** An open store, of a cluster that is founded if need be. */
export async function openStore(options) {
  const connection = await connect(options)
  await connection.found('cluster-a', EMPTY_SNAPSHOT)
  return connection.open()
}

export function candidate(id, port = 19_000 + id) {
  return { id, address: { host: 'broker.test', port }, rack: null, directoryId: `directory-${id}` }
}

/** A store that has joined. `seen` has what it showed at each change. */
export async function joinBroker(options, id, port) {
  const store = await openStore(options)
  const seen = []
  const failures = []
  await store.join(candidate(id, port), {
    onChange() {
      const { snapshot, members, self, controller } = store
      const at = options.clock.monotonic()
      seen.push({ snapshot, members, self, controller, hasLease: store.hasLease(), at })
    },
    onFailure: (cause) => failures.push(cause),
  })
  return Object.assign(store, { seen, failures })
}

export function fenceOf(store) {
  return { controllerEpoch: store.controller.epoch, version: store.snapshot.version }
}

export const commit = (store, ...changes) => store.commit(changes, fenceOf(store))

export const idsOf = (store) => store.members.map(({ id }) => id)

/** The change that creates a topic. A partition takes about 80 bytes. */
export function topic(name, count = 1) {
  const partitions = Array.from({ length: count }, (_, index) => ({
    replicas: [1, 2, 3],
    isr: [1, 2, 3],
    leader: 1,
    leaderEpoch: index,
    partitionEpoch: 0,
  }))
  return { type: 'topic', topic: { name, id: name, config: {}, partitions } }
}

export const snapshotOf = (version, ...changes) => applyChanges(EMPTY_SNAPSHOT, changes, version)

/** The names of the nodes in the log. */
export const logOf = async (tree) => [...(await tree.list('/log')).children].sort()

/** Real TCP whose links can be cut, and kept from being made again. */
export function cuttableNetwork() {
  const links = new Set()
  let isCut = false
  return {
    ...tcpNetwork,
    connect(address, options, listener) {
      const link = tcpNetwork.connect(address, options, {
        ...listener,
        onClose(error) {
          links.delete(link)
          listener.onClose(error)
        },
      })
      links.add(link)
      if (isCut) link.destroy()
      return link
    },
    cut() {
      isCut = true
      for (const link of links) link.destroy()
    },
    heal: () => void (isCut = false),
  }
}
