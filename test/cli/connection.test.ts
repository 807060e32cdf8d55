import { once } from 'node:events'
import { createServer } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { optionsFrom } from '../../src/cli/client-properties.js'
import { deadAddress, ownBroker } from '../support/clients.js'
import { commandsOn, failure, fileWith, odradek } from './in-process.js'

/** A server that accepts connections and never answers. */
async function silentServer() {
  const sockets = []
  const server = createServer((socket) => sockets.push(socket.on('error', () => {})))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    sockets.forEach((socket) => socket.destroy())
    server.close()
  })
  return { sockets, address: `127.0.0.1:${server.address().port}` }
}

test("Kafka's keys become options, and those of another kind of client do not", () => {
  const properties = {
    acks: '-1',
    'linger.ms': '5',
    'enable.auto.commit': 'FALSE',
    'security.protocol': 'plaintext',
    'partition.assignment.strategy': 'org.apache.kafka.clients.consumer.RangeAssignor, roundrobin',
  }
  expect(optionsFrom('producer', properties).options).toEqual({ acks: 'all', lingerMs: 5 })
  expect(optionsFrom('consumer', properties)).toEqual({
    options: { enableAutoCommit: false, assignors: ['range', 'roundrobin'] },
    ignored: ['acks', 'linger.ms'],
  })
  expect(() => optionsFrom('producer', { 'linger.ms': '5s' })).toThrow(
    'linger.ms must be a whole number',
  )
  expect(() => optionsFrom('producer', { acks: '1.0' })).toThrow('acks must be one of')
  expect(() => optionsFrom('producer', { 'transactional.id': 'a' })).toThrow('not supported')
})

test('keys that do not apply are named once, and no secret is', async () => {
  const { brokers } = await ownBroker()
  const config = await fileWith(
    `bootstrap.servers=${brokers}\nssl.key.password=hunter2\nssl.keystore.key=BEGIN\nHunter2+/x\nlinger.ms=1\n`,
  )
  expect(await odradek(`topics list --command-config ${config}`)).toMatchObject({
    status: 0,
    stderr:
      'odradek: Ignoring client properties that do not apply: ssl.key.password, ssl.keystore.key, linger.ms, 1 with a malformed key.\n',
  })
})

test('-X wins over the file, and a flag over both', async () => {
  const { brokers } = await ownBroker()
  const dead = await deadAddress()
  const list = `topics list --config ${await fileWith(`bootstrap.servers=${dead}`)}`
  expect(await odradek(`${list} -X bootstrap.servers=${brokers}`)).toMatchObject({ status: 0 })
  expect(
    await odradek(`${list} -X bootstrap.servers=${dead} --bootstrap-server ${brokers}`),
  ).toMatchObject({ status: 0 })
})

test.for([
  ['SSL', 'security.protocol=SSL', 'TLS and SASL'],
  ['SASL', '\ufeffsecurity.protocol : sasl_plaintext \r\nsasl.jaas.config=hunter2', 'TLS and SASL'],
  ['a misspelt key', 'securty.protocol=SASL_SSL', 'TLS and SASL'],
  ['a misspelt value', 'spring.kafka.security.protocol=TLS', 'TLS and SASL'],
  ['UTF-16', Buffer.from('security.protocol=SSL', 'utf16le'), 'not UTF-8'],
])('a file that asks for security makes no connection: %s', async ([, content, message]) => {
  const { address, sockets } = await silentServer()
  const result = await commandsOn(address).run(`produce t --config ${await fileWith(content)}`, 'x')
  expect(result).toMatchObject(failure(1, message))
  expect(result.stderr).not.toContain('hunter2')
  expect(sockets).toEqual([])
})

test.for(['produce t', 'consume t', 'consume t -g g', 'topics list', 'perf produce t'])(
  '%s says in one line that there is no broker',
  async (command) => {
    const address = await deadAddress()
    const { status, stderr } = await commandsOn(address).run(`${command} --timeout 100ms`, 'x\n')
    expect(status).toBe(1)
    expect(stderr).toMatch(
      new RegExp(`^odradek: No broker answered at ${address} within 0.1 s.*\n$`),
    )
  },
)

test('a server that does not answer is no broker', async () => {
  const { address } = await silentServer()
  expect(await commandsOn(address).run('consume t --timeout 100ms')).toMatchObject(
    failure(1, 'No broker answered'),
  )
})

test('when the broker goes away, produce says what was stored and an idle consume fails', async () => {
  const { broker, brokers, topic: createTopic } = await ownBroker()
  const topic = await createTopic()
  const cli = commandsOn(brokers)
  const producer = cli.start(`produce ${topic} --timeout 1s`)
  const consumer = cli.start(`consume ${topic} --idle 1s`)
  producer.host.stdin.write('a\n')
  await expect.poll(() => consumer.output().stdout).toBe('a\n')
  await broker.close()
  producer.host.stdin.write('b\nc\n')
  expect(await producer.ended).toMatchObject(failure(1, 'Records stored: 1'))
  expect(await consumer.ended).toMatchObject(failure(1, 'No record came for 1 s.'))
})
