// Who may join a cluster: `odradek broker` against a ZooKeeper that demands TLS and credentials.

import { randomUUID } from 'node:crypto'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { makeCertificate } from '../peers/certificates.js'
import { memberArguments, startOdradekCluster } from '../peers/odradek-cluster.js'
import { createFreshTopic, readWithOdradek, writeWithOdradek } from '../peers/odradek.js'
import { runProgram } from '../peers/program.js'
import { startZooKeeper } from '../peers/zookeeper.js'
import { failureOf, valuesOf } from '../support/clients.js'

const DIGEST = 'zookeeper.digest.file'
const KEY_STORE = 'zookeeper.ssl.keystore.location'
const TRUST_STORE = 'zookeeper.ssl.truststore.location'

let directory, zooKeeper, zookeeper, config, cluster, stranger

async function fileWith(text, name = randomUUID()) {
  const path = join(directory, name)
  await writeFile(path, text)
  return path
}

beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), 'cluster-access-'))
  const server = await makeCertificate(directory, 'server')
  const client = await makeCertificate(directory, 'client')
  // ZooKeeper trusts this one too. The brokers' own would open their nodes without a password.
  const other = await makeCertificate(directory, 'stranger')
  stranger = { [KEY_STORE]: other.keyStore }
  const tls = {
    keyStore: server.keyStore,
    trustStore: await fileWith(client.cert + other.cert, 'trusted.pem'),
  }
  zooKeeper = await startZooKeeper({ tls })
  zookeeper = `${zooKeeper.servers[0].tlsAddress}/shop`
  config = {
    'zookeeper.session.timeout.ms': 3000,
    'zookeeper.set.acl': true,
    'zookeeper.ssl.client.enable': true,
    [DIGEST]: await fileWith('ann:hunter2\n'),
    [KEY_STORE]: client.keyStore,
    [TRUST_STORE]: server.certFile,
  }
  cluster = await startOdradekCluster({ zookeeper, config })
})

afterAll(async () => {
  await cluster?.close()
  await zooKeeper?.close()
  await rm(directory, { recursive: true, force: true })
})

/** What a broker that may not join prints before it exits with a failure. */
async function refusalOf(id, changes = {}) {
  const dataDir = join(directory, randomUUID())
  const args = memberArguments({ id, zookeeper, dataDir, config: { ...config, ...changes } })
  const { message } = await failureOf(runProgram(process.execPath, args, { timeoutMs: 60_000 }))
  const [ending, ...output] = message.split('\n')
  expect(ending).toMatch(/ended with exit code [1-9]\.$/)
  expect(output.join('\n')).not.toMatch(/hunter|listening on/)
  return output.join('\n')
}

async function expectServing() {
  const { address } = cluster
  const topic = await createFreshTopic({ address, config: { 'min.insync.replicas': '3' } })
  await writeWithOdradek({ address, topic, records: [{ value: 'one' }] })
  await expect
    .poll(async () => valuesOf(await readWithOdradek({ address, topic })))
    .toEqual(['one'])
}

test('brokers with the certificates and credentials form a cluster, and log no password', async () => {
  await expectServing()
  expect(cluster.logs().join()).not.toContain('hunter')
})

test('a second broker with the same id exits, and leaves the first in its place', async () => {
  expect(await refusalOf(2)).toContain(
    `Node id 2 is in use by the broker at ${cluster.addressOf(2)}`,
  )
  await expectServing()
})

const soon = { 'zookeeper.connection.timeout.ms': 2000 }

test.for([
  ['no credentials', () => ({ ...stranger, [DIGEST]: '', 'zookeeper.set.acl': false }), /NO_AUTH/],
  [
    'another password',
    async () => ({ ...stranger, [DIGEST]: await fileWith('ann:hunter3') }),
    /NO_AUTH/,
  ],
  ['ACLs but no credentials', () => ({ [DIGEST]: '' }), /'zookeeper.set.acl' needs credentials/],
  ['a password alone', async () => ({ [DIGEST]: await fileWith('hunter2') }), /user:password/],
  ['a missing file', () => ({ [DIGEST]: join(directory, 'absent') }), /cannot be read: ENOENT/],
  ['no trust in the server', () => ({ ...soon, [TRUST_STORE]: '' }), /self.signed certificate/],
  ['no certificate', () => ({ ...soon, [KEY_STORE]: '' }), /certificate/],
  ['no key', () => ({ [KEY_STORE]: config[TRUST_STORE] }), /must hold an unencrypted key/],
  ['no TLS', () => ({ ...soon, 'zookeeper.ssl.client.enable': false }), /expect TLS/],
])('a broker with %s exits, and names the cause', async ([, changes, cause]) => {
  expect(await refusalOf(4, await changes())).toMatch(cause)
})
