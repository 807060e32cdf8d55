import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { readRequestHeader } from '../../src/protocol/api.js'
import { allApis } from '../../src/protocol/apis/index.js'
import { ListOffsets } from '../../src/protocol/apis/list-offsets.js'
import { Metadata } from '../../src/protocol/apis/metadata.js'
import { Produce } from '../../src/protocol/apis/produce.js'
import { ProtocolError, Reader } from '../../src/protocol/reader.js'

const buffers = (limits) => fc.uint8Array(limits).map((bytes) => Buffer.from(bytes))
const primitives = {
  bool: fc.boolean(),
  int8: fc.integer({ min: -128, max: 127 }),
  int16: fc.integer({ min: -32768, max: 32767 }),
  int32: fc.integer(),
  int64: fc.maxSafeInteger(),
  bigInt64: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
  uuid: buffers({ minLength: 16, maxLength: 16 }).map((bytes) => bytes.toString('base64url')),
  string: fc.string({ unit: 'grapheme' }),
  bytes: buffers(),
  // Large ones are not copied, and so take another path.
  records: fc.oneof(buffers(), fc.constant(Buffer.alloc(2100, 'large'))),
}

function anyValue({ type, firstVersion, lastVersion, nullableFrom, defaultValue }, version) {
  if (version < firstVersion || version > lastVersion) return fc.constant(defaultValue)
  const value =
    type.kind === 'struct'
      ? anyStruct(type.fields, version)
      : type.kind === 'array'
        ? fc.array(anyValue(type.item, version), { maxLength: 2 })
        : primitives[type.kind]
  return version >= nullableFrom ? fc.option(value) : value
}

function anyStruct(fields, version) {
  return fc.record(
    Object.fromEntries(
      Object.entries(fields).map(([name, { spec }]) => [name, anyValue(spec, version)]),
    ),
  )
}

function unframe(chunks) {
  const frame = Buffer.concat(chunks)
  expect(frame.readInt32BE()).toBe(frame.length - 4)
  return frame.subarray(4)
}

function decodeRequest(api, bytes, maxItems) {
  const reader = new Reader(bytes, maxItems)
  return api.decodeRequest(reader, readRequestHeader(reader).apiVersion)
}

const headerFor = (apiVersion) => ({ apiVersion, correlationId: 7, clientId: 'é' })

describe.for(allApis)('$name', (api) => {
  const versions = Array.from(
    { length: api.maxVersion - api.minVersion + 1 },
    (_, n) => api.minVersion + n,
  )

  test('any request and response survive every version', () => {
    for (const version of versions) {
      fc.assert(
        fc.property(
          anyStruct(api.table.request, version),
          anyStruct(api.table.response, version),
          (request, response) => {
            expect(
              decodeRequest(api, unframe(api.encodeRequest(headerFor(version), request))),
            ).toEqual(request)
            const reader = new Reader(unframe(api.encodeResponse(headerFor(version), response)))
            expect(reader.int32()).toBe(7)
            expect(api.decodeResponse(reader, version)).toEqual(response)
            expect(reader.remaining).toBe(0)
          },
        ),
        { numRuns: 8 },
      )
    }
  })

  test('a request that is cut short is refused', () => {
    for (const version of versions) {
      fc.assert(
        fc.property(anyStruct(api.table.request, version), fc.nat(), (request, where) => {
          const bytes = unframe(api.encodeRequest(headerFor(version), request))
          expect(() => decodeRequest(api, bytes.subarray(0, where % bytes.length))).toThrow(
            ProtocolError,
          )
        }),
        { numRuns: 8 },
      )
    }
  })
})

test('an array of two billion items is refused before any is made', () => {
  const bytes = unframe(Metadata.encodeRequest(headerFor(1), { topics: [] }))
  bytes.writeInt32BE(2_000_000_000, bytes.length - 4)
  expect(() => decodeRequest(Metadata, bytes)).toThrow('declares 2000000000 items in 0 bytes')
})

test('the items of a message can be capped', () => {
  const bytes = unframe(
    Metadata.encodeRequest(headerFor(1), { topics: Array(11).fill({ name: '' }) }),
  )
  expect(() => decodeRequest(Metadata, bytes, 10)).toThrow('too many array items')
})

test('an unknown tagged field is skipped', () => {
  const request = { replicaId: -1, topics: [] }
  const plain = unframe(ListOffsets.encodeRequest(headerFor(6), request))
  const oneTagOfTwoBytes = Buffer.from([1, 99, 2, 0xab, 0xcd])
  expect(
    decodeRequest(ListOffsets, Buffer.concat([plain.subarray(0, -1), oneTagOfTwoBytes])),
  ).toMatchObject(request)
})

test('an offset past 2^53 in a response is an error, not a rounded number', () => {
  const partitions = [{ partitionIndex: 0, errorCode: 0, offset: 2 ** 53 }]
  const frame = ListOffsets.encodeResponse(headerFor(6), { topics: [{ name: 't', partitions }] })
  const reader = new Reader(unframe(frame))
  reader.int32()
  expect(() => ListOffsets.decodeResponse(reader, 6)).toThrow('beyond 2^53')
})

test('large record sets reach the socket without a copy', () => {
  const records = Buffer.alloc(10_000)
  const topicData = [{ name: 't', partitionData: [{ index: 0, records }] }]
  expect(
    Produce.encodeRequest(headerFor(9), { acks: 1, timeoutMs: 1, topicData }).includes(records),
  ).toBe(true)
})
