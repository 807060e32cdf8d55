import { once } from 'node:events'
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { resolveOptions } from '../../src/broker/options.js'
import { brokerOptions } from '../../src/cli/broker.js'
import { ConfigClient, topic } from '../broker/config-client.js'
import { clientsOf } from '../support/clients.js'
import { startNode } from '../support/node-process.js'

/** The kinds of setting that a single KRaft node has. */
const singleNode = ({ port = 7001, directory = 'données' } = {}) => `
# Größe: one node
process.roles=broker,controller
node.id=4
controller.quorum.bootstrap.servers=localhost:7002
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://:${port},\\
    CONTROLLER://:7002
advertised.listeners=PLAINTEXT://localhost:${port},CONTROLLER://localhost:7002
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL
num.io.threads=8
log.dirs=${directory}
log.retention.hours=168
transaction.state.log.replication.factor=1
`

async function scratchDirectory() {
  const directory = await mkdtemp(join(tmpdir(), 'odradek-'))
  onTestFinished(() => rm(directory, { recursive: true }))
  return directory
}

async function fileOf(content) {
  const path = join(await scratchDirectory(), 'server.properties')
  await writeFile(path, content)
  return path
}

async function resolved(content, flags = {}) {
  return resolveOptions(await brokerOptions({ config: await fileOf(content), ...flags }))
}

async function startProcess(...flags) {
  const child = startNode(['dist/cli/main.js', 'broker', ...flags])
  const log = text(child.stderr)
  const [line] = await Promise.race([once(child.stdout, 'data'), log.then((all) => [all])])
  expect(`${line}`).toMatch(/^listening on 127\.0\.0\.1:\d+\n$/)
  return { child, log, address: `${line}`.trim().split(' ').at(-1) }
}

test.for([
  ['CRLF', (file) => file.replaceAll('\n', '\r\n')],
  ['a byte-order mark', (file) => `\ufeff${file.trim()}`],
  ['Latin-1', (file) => Buffer.from(file, 'latin1')],
  ['escapes', (file) => file.replace('é', '\\u00e9').replaceAll('://', '\\://')],
  ['spaces', (file) => file.replace(/^(.*?)=(.*[^\\\n])$/gm, '  $1 = $2 \t')],
])('a file with %s gives the same broker', async ([, save]) => {
  const plain = await resolved(singleNode())
  expect(plain).toMatchObject({ port: 7001, dataDir: 'données', settings: { 'node.id': 4 } })
  expect(await resolved(save(singleNode()))).toEqual(plain)
})

test('a file in UTF-16 is refused with the remedy', async () => {
  const bytes = Buffer.from(`\ufeff${singleNode()}`, 'utf16le')
  await expect(resolved(bytes)).rejects.toThrow(/Save it as UTF-8/)
})

test.for([
  ['', {}, { port: 9092, dataDir: './odradek-data' }],
  ['log.dirs=,\nlisteners=', {}, { port: 9092, dataDir: './odradek-data' }],
  ['log.dir=a', {}, { dataDir: 'a' }],
  ['log.dir=a', { memory: true }, { dataDir: undefined }],
  ['log.dirs=a,b', { dataDir: 'c' }, { dataDir: 'c' }],
  ['log.dirs=a', { set: { 'log.dirs': 'b' } }, { dataDir: 'b' }],
  ['listeners=PLAINTEXT://:5', { port: 0 }, { port: 0 }],
  ['broker.id=2', { id: 0, set: { 'node.id': '3' } }, { settings: { 'node.id': 0 } }],
])('the file %j with the flags %j gives %j', async ([content, flags, expected]) => {
  expect(await resolved(content, flags)).toMatchObject(expected)
})

test("Kafka's file starts a broker on loopback, which SIGTERM stops cleanly under a client", async () => {
  const dataDir = await scratchDirectory()
  const flags = ['--config', await fileOf(singleNode()), '--port', '0', '--data-dir', dataDir]
  const first = await startProcess(...flags)
  await clientsOf(first.address).producer().send({ topic: 'orders', value: 'a' })
  const client = new ConfigClient(first.address)
  expect((await client.describe(topic('orders'))).byName['retention.ms'].value).toBe('604800000')

  first.child.kill('SIGTERM')
  expect(await once(first.child, 'exit')).toEqual([0, null])
  const log = await first.log
  expect(log.match(/num\.io\.threads/g)).toHaveLength(1)
  expect(log).toMatch(/127\.0\.0\.1 only/)
  expect((await readdir(dataDir)).filter((name) => name.startsWith('.lock'))).toEqual([])
  expect(await readdir(join(dataDir, 'orders-0'))).toContain('checkpoint.json')

  const { address } = await startProcess(...flags)
  expect((await new ConfigClient(address).fetch()).values).toEqual(['a'])
})
