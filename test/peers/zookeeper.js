import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { HOST, freePorts } from './free-ports.js'
import { QUICK_START, mavenClassPath } from './java.js'
import { startProgram } from './program.js'

const POM = join(import.meta.dirname, 'zookeeper-pom.xml')
const START_TIMEOUT_MS = 60_000
const POLL_MS = 50

/** Sessions may last from two ticks, which is one second, to a minute. */
const SETTINGS = {
  tickTime: 500,
  initLimit: 20,
  syncLimit: 6,
  maxSessionTimeout: 60_000,
  maxClientCnxns: 0,
  clientPortAddress: HOST,
  'admin.enableServer': false,
  '4lw.commands.whitelist': 'srvr',
}

/** The class path of the ZooKeeper release in its pom, which Maven gets on first use. */
export function zooKeeperClassPath() {
  return mavenClassPath('zookeeper-jars', POM)
}

/**
 * @typedef {object} ZooKeeperServer
 * @property {string} address
 * @property {string | undefined} tlsAddress
 * @property {string} dataDir
 * @property {number | undefined} pid
 * @property {() => Promise<string | undefined>} mode `standalone`, `leader` or `follower` if it serves
 * @property {() => Promise<void>} kill as `kill -9` does
 * @property {() => Promise<void>} start on the same ports and data; resolves once it serves
 */

/**
 * Starts ZooKeeper on loopback, in a temporary directory that `close` removes.
 * @param {object} [options]
 * @param {number} [options.servers] 1, or the size of an ensemble
 * @param {{ keyStore: string, trustStore: string }} [options.tls] PEM files. Each server gets a second
 *   port, which speaks TLS and demands a client certificate.
 * @returns {Promise<{
 *   connect: string, servers: ZooKeeperServer[], leader(): Promise<ZooKeeperServer>,
 *   close(): Promise<void>
 * }>}
 */
export async function startZooKeeper({ servers: count = 1, tls } = {}) {
  const classPath = await zooKeeperClassPath()
  const home = await mkdtemp(join(tmpdir(), 'zookeeper-'))
  const free = await freePorts(4 * count)
  const ports = Array.from({ length: count }, () => {
    const [client, secure, quorum, election] = free.splice(0, 4)
    return { client, secure, quorum, election }
  })
  const ensemble = ports.map(({ quorum, election }, index) => [
    `server.${index + 1}`,
    `${HOST}:${quorum}:${election}`,
  ])
  const servers = await Promise.all(
    ports.map(({ client, secure }, index) =>
      prepareServer(classPath, index + 1, {
        ...SETTINGS,
        dataDir: join(home, String(index + 1)),
        clientPort: client,
        ...(count > 1 && Object.fromEntries(ensemble)),
        ...(tls && tlsSettings(secure, tls)),
      }),
    ),
  )

  async function close() {
    await Promise.all(servers.map((server) => server.kill()))
    await rm(home, { recursive: true, force: true })
  }

  function leader() {
    return waitFor('ZooKeeper to have a leader', async () => {
      const modes = await Promise.all(servers.map((server) => server.mode()))
      return servers[modes.findIndex((mode) => mode === 'leader' || mode === 'standalone')]
    })
  }

  try {
    await Promise.all(servers.map((server) => server.start()))
    return { connect: servers.map(({ address }) => address).join(','), servers, leader, close }
  } catch (error) {
    await close()
    throw error
  }
}

function tlsSettings(port, { keyStore, trustStore }) {
  return {
    secureClientPort: port,
    secureClientPortAddress: HOST,
    serverCnxnFactory: 'org.apache.zookeeper.server.NettyServerCnxnFactory',
    'ssl.keyStore.location': keyStore,
    'ssl.trustStore.location': trustStore,
    'ssl.clientAuth': 'need',
  }
}

async function prepareServer(classPath, id, settings) {
  const { dataDir, clientPort, secureClientPort } = settings
  const configFile = `${dataDir}.cfg`
  const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`)
  await writeFile(configFile, lines.join(''))
  let program

  async function mode() {
    if (program === undefined) return undefined
    const socket = connect(clientPort, HOST).setTimeout(1000, () => socket.destroy())
    socket.write('srvr')
    return /^Mode: (\w+)/m.exec(await text(socket).catch(() => ''))?.[1]
  }

  return {
    address: `${HOST}:${clientPort}`,
    tlsAddress: secureClientPort && `${HOST}:${secureClientPort}`,
    dataDir,
    get pid() {
      return program?.pid
    },
    mode,
    async start() {
      await mkdir(dataDir, { recursive: true })
      await writeFile(join(dataDir, 'myid'), String(id))
      program = startProgram('java', [
        ...QUICK_START,
        '-Xmx512M',
        '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
        // In kilobytes. The default takes 64 MiB for each log file.
        '-Dzookeeper.preAllocSize=1024',
        ...['-cp', classPath, 'org.apache.zookeeper.server.quorum.QuorumPeerMain', configFile],
      ])
      let ending
      void program.forEachLine(() => {}).then((error) => (ending = error))
      await waitFor(`ZooKeeper server ${id} to serve`, () => {
        if (ending !== undefined) throw ending
        return mode()
      })
    },
    async kill() {
      const stopped = program?.stop()
      program = undefined
      await stopped
    },
  }
}

async function waitFor(what, look) {
  const deadline = performance.now() + START_TIMEOUT_MS
  while (performance.now() < deadline) {
    const found = await look()
    if (found !== undefined) return found
    await sleep(POLL_MS)
  }
  throw new Error(`Waited ${START_TIMEOUT_MS} ms for ${what}.`)
}
