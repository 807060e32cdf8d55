// `consume` must not pass off part of what was asked for as the whole.

import { setTimeout as delay } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { ownBroker } from '../support/clients.js'
import { inTurn, silence, startProxy } from '../support/proxy.js'
import { commandsOn, failure } from './in-process.js'

/** A topic with two batches of one record each, behind a proxy. */
async function stage() {
  const clients = await ownBroker()
  const producer = clients.producer()
  for (const value of ['a', 'b']) await producer.send({ topic: 't', value })
  const proxy = await startProxy(clients.brokers)
  onTestFinished(() => proxy.close())
  return { proxy, cli: commandsOn(proxy.address) }
}

test('--idle fails when the broker hangs with records unread', async () => {
  const { proxy, cli } = await stage()
  proxy.on.Fetch = inTurn(({ forward }) => forward(), silence)
  const line = 'consume t --idle 300ms --timeout 500ms -X max.partition.fetch.bytes=1'
  expect(await cli.run(line)).toMatchObject({
    ...failure(1, 'The lag is still 1.'),
    stdout: 'a\n',
  })
})

test('--idle outlasts a group that is slow to form', async () => {
  const { proxy, cli } = await stage()
  proxy.on.JoinGroup = inTurn(({ forward }) => delay(500).then(() => forward()))
  expect(await cli.text('consume t --group g --idle 300ms')).toBe('a\nb\n')
})

test('an interruption before --max-records is a failure', async () => {
  const { cli } = await stage()
  const { host, output, ended } = cli.start('consume t -n 3')
  await expect.poll(() => output().stdout).toBe('a\nb\n')
  host.emit('SIGINT')
  expect(await ended).toMatchObject(failure(1, 'Interrupted.'))
})
