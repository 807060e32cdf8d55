import { describe, expect, test } from 'vitest'
import { ErrorCode } from '../../src/protocol/errors.js'
import {
  batchesOf,
  deferred,
  eventsOf,
  failureOf,
  numbers,
  ownBroker,
  recordsFor,
} from '../support/clients.js'
import { inTurn, refuseProduce, silence } from '../support/proxy.js'

/** A producer behind a proxy that puts each record in a batch of its own. */
async function setUp(options, { warm = true } = {}) {
  const clients = await ownBroker()
  const topic = await clients.topic()
  const proxy = await clients.proxied()
  const producer = proxy.clients.producer({ batchSize: 0, ...options })
  // After one acknowledgement, several batches may be in flight.
  if (warm) await producer.send({ topic, value: 'warm' })
  const sent = () =>
    proxy
      .seen('Produce')
      .flatMap(batchesOf)
      .slice(warm ? 1 : 0)
  return {
    clients,
    proxy,
    producer,
    topic,
    sent,
    numbering: () => sent().map((batch) => `${batch.producerEpoch}:${batch.baseSequence}`),
    send: (...values) => producer.sendMany(recordsFor(topic, values)),
    stored: async () => (await clients.readValues(topic)).slice(warm ? 1 : 0),
  }
}

const refuse = (errorCode, details) => (exchange) => refuseProduce(exchange, errorCode, details)
const forward = (exchange) => exchange.forward()
const storeThenCut = (exchange) => exchange.forward().then(exchange.cut)
const storeThenRefuse = (errorCode) => (exchange) =>
  exchange.forward().then(() => refuseProduce(exchange, errorCode))

describe('sequence numbers', () => {
  test('a retry keeps its number, and gets the offset of the first attempt', async () => {
    const { proxy, send, numbering, stored } = await setUp()
    proxy.on.Produce = inTurn(storeThenCut)

    expect(await send('a')).toMatchObject([{ offset: 1 }])
    expect(numbering()).toEqual(['0:1', '0:1'])
    expect(await stored()).toEqual(['a'])
  })

  test('at most five batches of a partition are in flight, whatever maxInFlight allows', async () => {
    const { proxy, producer, send, sent } = await setUp({ maxInFlight: 20 })
    proxy.on.Produce = silence
    void failureOf(send(...numbers(12)))

    await expect.poll(() => sent().length).toBe(5)
    expect(producer.metrics().requestsInFlight).toBe(5)
  })

  test('a connection carries at most maxInFlight requests', async () => {
    const { proxy, producer, send, sent } = await setUp({ maxInFlight: 2 })
    proxy.on.Produce = silence
    void failureOf(send(...numbers(12)))

    await expect.poll(() => sent().length).toBe(2)
    expect(producer.metrics().requestsInFlight).toBe(2)
  })

  test('a batch in doubt is settled before a sixth pushes it out of the broker’s memory', async () => {
    const { proxy, send, stored } = await setUp()
    const timedOut = storeThenRefuse(ErrorCode.REQUEST_TIMED_OUT)
    proxy.on.Produce = inTurn(timedOut, forward, forward, forward, forward, timedOut)

    expect((await send(...numbers(9))).map(({ offset }) => `${offset}`)).toEqual(numbers(9, 1))
    expect(await stored()).toEqual(numbers(9))
  })

  test('the second batch waits for the first, which a broker without state would let it overtake', async () => {
    const { proxy, send, numbering, stored } = await setUp({}, { warm: false })
    proxy.on.Produce = inTurn(refuse(ErrorCode.NOT_LEADER_OR_FOLLOWER))
    await send('a', 'b')

    expect(numbering()).toEqual(['0:0', '0:0', '0:1'])
    expect(await stored()).toEqual(['a', 'b'])
  })

  test('batches behind a refused one keep their numbers and their order', async () => {
    const { proxy, send, sent, stored } = await setUp()
    proxy.on.Produce = inTurn(refuse(ErrorCode.NOT_ENOUGH_REPLICAS))
    await send(...numbers(8))

    expect(sent().map((batch) => batch.producerEpoch)).not.toContain(1)
    expect(await stored()).toEqual(numbers(8))
  })

  test('without idempotence or retries, the halves of a split batch are not overtaken', async () => {
    const { proxy, send, stored } = await setUp({ acks: 1, retries: 0, batchSize: 100 })
    proxy.on.Produce = inTurn(refuse(ErrorCode.MESSAGE_TOO_LARGE))
    await send(...numbers(20))
    expect(await stored()).toEqual(numbers(20))
  })

  test('after a batch fails for good, one in doubt behind it is still retried under its number', async () => {
    const { proxy, send, numbering } = await setUp()
    const cutAfterwards = ({ cut }) =>
      expect
        .poll(() => failed)
        .toBe(true)
        .then(cut)
    let failed = false
    proxy.on.Produce = inTurn(
      refuse(ErrorCode.INVALID_TIMESTAMP),
      cutAfterwards,
      refuse(ErrorCode.NONE, { baseOffset: 1 }),
    )
    const first = failureOf(send('a')).then(() => (failed = true))

    expect(await send('b')).toMatchObject([{ offset: 1 }])
    expect(numbering()).toEqual(['0:1', '0:2', '0:2'])
    await first
  })

  test('without idempotence, a retry is not overtaken', async () => {
    const { proxy, send, stored } = await setUp({ acks: 1 })
    proxy.on.Produce = inTurn(refuse(ErrorCode.NOT_LEADER_OR_FOLLOWER))
    await send(...numbers(8))
    expect(await stored()).toEqual(numbers(8))
  })
})

describe('when the broker has forgotten the producer', () => {
  test('records that are surely absent go again in a new epoch', async () => {
    const { proxy, send, numbering, stored } = await setUp()
    proxy.on.Produce = (exchange) =>
      batchesOf(exchange)[0].producerEpoch === 0
        ? refuseProduce(exchange, ErrorCode.UNKNOWN_PRODUCER_ID)
        : exchange.forward()
    await send('a', 'b')

    expect(numbering()).toEqual(['0:1', '0:2', '1:0', '1:1'])
    expect(await stored()).toEqual(['a', 'b'])
  })

  test('a record that may be stored is reported as unknown, not sent twice', async () => {
    const { proxy, send, stored } = await setUp()
    proxy.on.Produce = inTurn(storeThenCut, refuse(ErrorCode.UNKNOWN_PRODUCER_ID))

    const { outcomes } = await failureOf(send('a'))
    expect(outcomes).toMatchObject([{ outcome: 'unknown', error: { code: 'UNKNOWN_PRODUCER_ID' } }])
    await send('b')
    expect(await stored()).toEqual(['a', 'b'])
  })

  test('a missing topic does not clear the doubt that a lost answer has left', async () => {
    const { proxy, send, stored } = await setUp()
    proxy.on.Produce = inTurn(
      storeThenCut,
      refuse(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
      refuse(ErrorCode.UNKNOWN_PRODUCER_ID, { logStartOffset: 0 }),
    )
    expect((await failureOf(send('a'))).outcomes).toMatchObject([{ outcome: 'unknown' }])
    expect(await stored()).toEqual(['a'])
  })

  test('a record that a later one has overtaken fails rather than be stored out of order', async () => {
    const { proxy, send, sent } = await setUp()
    proxy.on.Produce = inTurn(
      refuse(ErrorCode.NOT_ENOUGH_REPLICAS),
      refuse(ErrorCode.NONE, { baseOffset: 1 }),
      refuse(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER),
    )

    const { outcomes } = await failureOf(send('a', 'b'))
    expect(outcomes.map(({ outcome }) => outcome)).toEqual(['absent', 'stored'])
    expect(sent()).toHaveLength(3)
  })

  test('the last epoch is followed by a new producer id', async () => {
    const { proxy, send, sent, stored } = await setUp({}, { warm: false })
    proxy.on.InitProducerId = inTurn(async ({ forward }) => ({
      ...(await forward()),
      producerEpoch: 32_767,
    }))
    proxy.on.Produce = inTurn(refuse(ErrorCode.UNKNOWN_PRODUCER_ID))
    await send('a')

    const [first, second] = sent()
    expect([first.producerEpoch, second.producerEpoch]).toEqual([32_767, 0])
    expect(second.producerId).not.toBe(first.producerId)
    expect(await stored()).toEqual(['a'])
  })
})

describe('errors', () => {
  test('a fatal one fails its batch as absent, and later batches go on', async () => {
    const { proxy, send, stored } = await setUp()
    proxy.on.Produce = inTurn(refuse(ErrorCode.INVALID_TIMESTAMP, { errorMessage: 'Too early.' }))

    const { outcomes } = await failureOf(send('a', 'b', 'c'))
    expect(outcomes.map(({ outcome }) => outcome)).toEqual(['absent', 'stored', 'stored'])
    expect(outcomes[0].error).toMatchObject({ code: 'INVALID_TIMESTAMP', retriable: false })
    expect(outcomes[0].error.message).toMatch(/\[0\]: INVALID_TIMESTAMP\. Too early\./)
    expect(await stored()).toEqual(['b', 'c'])
  })

  test('one that can come after the append makes the outcome unknown', async () => {
    const { proxy, send } = await setUp({ retries: 0 })
    proxy.on.Produce = inTurn(storeThenRefuse(ErrorCode.NOT_LEADER_OR_FOLLOWER))
    expect((await failureOf(send('a'))).outcomes).toMatchObject([{ outcome: 'unknown' }])
  })

  test.for(['gzip', 'snappy', 'lz4', 'zstd'])(
    'a %s batch can be split, and listed when it fails',
    async (compression) => {
      const { proxy, producer, topic, send, stored } = await setUp({ compression, batchSize: 1000 })
      proxy.on.Produce = inTurn(
        refuse(ErrorCode.MESSAGE_TOO_LARGE),
        forward,
        forward,
        refuse(ErrorCode.INVALID_TIMESTAMP),
      )
      await send('a', 'b')
      producer.enqueue({ topic, value: 'c' })

      expect((await failureOf(producer.flush())).records).toMatchObject([
        { value: Buffer.from('c') },
      ])
      expect(await stored()).toEqual(['a', 'b'])
    },
  )

  test('every flush and close that is under way hears of a failure', async () => {
    const { proxy, producer, topic } = await setUp()
    proxy.on.Produce = refuse(ErrorCode.INVALID_TIMESTAMP)
    producer.enqueue({ topic, value: 'a' })
    const calls = [producer.flush(), producer.flush(), producer.close(), producer.close()]
    expect(await Promise.all(calls.map(failureOf))).toMatchObject(Array(4).fill({ count: 1 }))
  })

  test('records that the broker names fail alone', async () => {
    const { proxy, send, stored } = await setUp({ batchSize: 1000 })
    proxy.on.Produce = inTurn(
      refuse(ErrorCode.INVALID_RECORD, { recordErrors: [{ batchIndex: 1 }] }),
    )

    const { outcomes } = await failureOf(send('a', 'b', 'c'))
    expect(outcomes.map(({ receipt }) => receipt?.offset)).toEqual([1, undefined, 2])
    expect(await stored()).toEqual(['a', 'c'])
  })

  test('retries are counted, and back off further each time', async () => {
    const { proxy, producer, send } = await setUp({
      retries: 3,
      retryBackoffMs: 20,
      retryBackoffMaxMs: 1000,
    })
    proxy.on.Produce = refuse(ErrorCode.NOT_ENOUGH_REPLICAS)

    const { outcomes } = await failureOf(send('a'))
    expect(outcomes).toMatchObject([
      { outcome: 'absent', error: { code: 'NOT_ENOUGH_REPLICAS', retriable: true } },
    ])
    const times = proxy
      .seen('Produce')
      .slice(1)
      .map(({ at }) => at)
    expect(times).toHaveLength(4)
    expect(times[3] - times[2]).toBeGreaterThanOrEqual(80 * 0.8)
    expect(producer.metrics()).toMatchObject({ recordRetryTotal: 3, recordErrorTotal: 1 })
  })

  test('a record that times out in flight is unknown, and later ones are still stored once', async () => {
    const { proxy, send, stored } = await setUp({ deliveryTimeoutMs: 1000 })
    const late = deferred()
    proxy.on.Produce = inTurn(({ forward }) =>
      forward().then((response) => late.promise.then(() => response)),
    )

    const { outcomes } = await failureOf(send('a'))
    expect(outcomes).toMatchObject([{ outcome: 'unknown', error: { code: 'TIMED_OUT' } }])
    const next = send('b')
    late.resolve()
    await next
    expect(await stored()).toEqual(['a', 'b'])
  })

  test('a refusal to give a producer id fails the records, and the next send asks again', async () => {
    const { proxy, send, stored } = await setUp({}, { warm: false })
    const answer = (errorCode) => () => ({ errorCode, producerEpoch: -1 })
    proxy.on.InitProducerId = inTurn(
      answer(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS),
      answer(ErrorCode.CLUSTER_AUTHORIZATION_FAILED),
    )

    expect((await failureOf(send('a'))).cause).toMatchObject({
      code: 'CLUSTER_AUTHORIZATION_FAILED',
      outcome: 'absent',
    })
    await send('b')
    expect(await stored()).toEqual(['b'])
  })

  test('a throttled producer waits as long as the broker asked', async () => {
    const { proxy, producer, send } = await setUp()
    const events = eventsOf(producer, 'throttle')
    proxy.on.Produce = inTurn(async ({ forward }) => ({
      ...(await forward()),
      throttleTimeMs: 150,
    }))
    await send('a')
    await send('b')

    const [, first, second] = proxy.seen('Produce')
    expect(second.at - first.at).toBeGreaterThanOrEqual(150)
    expect(events).toEqual([{ broker: proxy.address, throttleTimeMs: 150 }])
    expect(producer.metrics().throttleTimeTotalMs).toBe(150)
  })
})
