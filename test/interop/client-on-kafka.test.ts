import { expect, inject, onTestFinished, test } from 'vitest'
import { clientSuites } from '../client/suites.js'
import { clientsOf } from '../support/clients.js'
import { KAFKA_2_1 } from '../support/proxy.js'

clientSuites(() => inject('kafkaAddress'))

test('a secret survives a change to its neighbour, or the change is refused', async () => {
  const clients = clientsOf(inject('kafkaAddress'))
  const admin = clients.admin()
  const old = (await clients.proxied({ maxVersions: KAFKA_2_1 })).clients.admin()
  const { controllerId: broker } = await admin.describeCluster()
  // Kafka takes a setting that it does not know for a secret.
  const [secret, plain] = ['some.plugin.token', 'log.roll.ms']
  const overrides = async () =>
    (await admin.describeConfig({ broker })).filter(({ name }) => name === secret)
  await admin.alterConfig({ broker, set: { [secret]: 'hidden' } })
  onTestFinished(() => admin.alterConfig({ broker, remove: [secret, plain] }))

  await expect(old.alterConfig({ broker, set: { [plain]: 1e9 } })).rejects.toThrow(
    `would erase ${secret}`,
  )
  await admin.alterConfig({ broker, set: { [plain]: 1e9 } })
  await old.alterConfig({ broker, set: { [secret]: 'again' } })
  expect(await overrides()).toMatchObject([{ value: null, source: 'broker', isSensitive: true }])
  expect(await admin.describeConfig({ broker })).toContainEqual(
    expect.objectContaining({ name: plain, value: '1000000000', source: 'broker' }),
  )
})
