import { expect, inject, test } from 'vitest'
import { brokerRegistry } from '../../src/broker/settings/broker-registry.js'
import { resolveBrokerSettings } from '../../src/broker/settings/broker-settings.js'
import { isForeign } from '../../src/broker/settings/foreign-settings.js'
import { broker, ConfigClient, topic } from '../broker/config-client.js'
import { configSuite } from '../broker/config-suite.js'
import { startWithTopic } from '../broker/wire-client.js'
import { createFreshTopic } from '../peers/odradek.js'

const address = inject('kafkaAddress')

configSuite(() => address)

test("each of Kafka's broker settings is known here", async () => {
  const { configs } = await new ConfigClient(address).describe(broker(1))
  const names = configs.map(({ name }) => name)
  expect(names.length).toBeGreaterThan(300)
  expect(names.filter((name) => !brokerRegistry.has(name) && !isForeign(name))).toEqual([])
})

test("Kafka's own values are accepted", async () => {
  const { configs } = await new ConfigClient(address).describe(broker(1))
  const refused = configs.filter(({ name, value }) => {
    try {
      resolveBrokerSettings({ [name]: value ?? undefined })
      return false
    } catch {
      return true
    }
  })
  expect(refused.map(({ name }) => name)).toEqual([])
})

test("a copy of a Kafka topic's settings is accepted, and has the same types", async () => {
  const kafka = new ConfigClient(address)
  const original = topic(await createFreshTopic({ address }))
  await expect.poll(async () => (await kafka.describe(original)).error).toBe('NONE')
  const { configs } = await kafka.describe(original)
  const ours = new ConfigClient((await startWithTopic()).broker.address)
  const config = Object.fromEntries(configs.map(({ name, value }) => [name, value]))
  expect(await ours.createTopic('copy', { config })).toMatchObject({ errorMessage: null })
  const shape = (all) => new Map(all.map((each) => [each.name, [each.value, each.configType]]))
  expect(shape((await ours.describe(topic('copy'))).configs)).toEqual(shape(configs))
})
