import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { codecs, decompressPayload } from '../../src/records/compression/index.js'
import { OdradekError } from '../../src/runtime/errors.js'

const LIMIT = 2 ** 24
/** From incompressible to very repetitive, and long enough for several blocks. */
const anyData = fc
  .tuple(
    fc.uint8Array({ minLength: 1, maxLength: 2000, size: 'max' }),
    fc.integer({ min: 1, max: 200 }),
  )
  .map(([part, times]) => Buffer.alloc(part.length * times, part))

describe.for(Object.entries(codecs))('%s', ([, codec]) => {
  test('gives back what it was given, on either thread', async () => {
    await fc.assert(
      fc.asyncProperty(anyData, async (data) =>
        [codec.compress(data), await codec.compressOffThread(data)].every((compressed) =>
          decompressPayload(codec.id, compressed, LIMIT).equals(data),
        ),
      ),
      { numRuns: 40 },
    )
  })

  test('refuses data that is cut short anywhere', () => {
    const compressed = codec.compress(Buffer.alloc(1000, 'some text to compress'))
    for (let length = 1; length < compressed.length; length++) {
      expect(
        () => decompressPayload(codec.id, compressed.subarray(0, length), LIMIT),
        `${length}`,
      ).toThrow(OdradekError)
    }
  })

  test('refuses a bomb, on either thread', async () => {
    const bomb = codec.compress(Buffer.alloc(LIMIT))
    const tooLarge = expect.objectContaining({ code: 'MESSAGE_TOO_LARGE' })
    expect(() => decompressPayload(codec.id, bomb, LIMIT / 2)).toThrow(tooLarge)
    await expect(codec.decompressOffThread(bomb, LIMIT / 2)).rejects.toThrow(tooLarge)
  })

  test('damage gives one of our errors or bounded output', () => {
    fc.assert(
      fc.property(anyData, fc.nat(), fc.integer({ min: 1, max: 255 }), (data, where, flip) => {
        const damaged = Buffer.from(codec.compress(data))
        damaged[where % damaged.length] ^= flip
        try {
          return decompressPayload(codec.id, damaged, LIMIT).length <= LIMIT
        } catch (error) {
          return error instanceof OdradekError
        }
      }),
    )
  })
})

test('snappy is read in xerial framing too, in several blocks', () => {
  const header = Buffer.from('82534e41505059000000000100000001', 'hex')
  const blocks = ['first ', 'second'].map((text) => codecs.snappy.compress(Buffer.from(text)))
  const framed = blocks.flatMap((block) => [Buffer.from([0, 0, 0, block.length]), block])
  expect(codecs.snappy.decompress(Buffer.concat([header, ...framed]), LIMIT).toString()).toBe(
    'first second',
  )
})

test('every frame of zstd is read, and LZ4 that Java would cut short is refused', () => {
  const twice = (codec) =>
    Buffer.concat([codec.compress(Buffer.from('a')), codec.compress(Buffer.from('b'))])
  expect(codecs.zstd.decompress(twice(codecs.zstd), LIMIT).toString()).toBe('ab')
  expect(() => codecs.lz4.decompress(twice(codecs.lz4), LIMIT)).toThrow('data after its frame')
})

test('an unknown codec is named', () => {
  expect(() => decompressPayload(5, Buffer.alloc(1), LIMIT)).toThrow('unknown compression 5')
})
