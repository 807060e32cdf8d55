import fc from 'fast-check'
import { expect, test } from 'vitest'
import { jsonFormat } from '../../src/cli/consume/json-format.js'
import { OutputBuffer } from '../../src/cli/consume/output-buffer.js'
import { CopiedLineReader } from '../../src/cli/produce/copied-lines.js'
import { recordOf } from '../../src/cli/produce/json-records.js'
import { LineCursor } from '../../src/cli/produce/lines.js'
import { numbers, ownBroker } from '../support/clients.js'
import { commandsOn, failure, fileWith } from './in-process.js'

async function stage() {
  const clients = await ownBroker()
  return { clients, cli: commandsOn(clients.brokers) }
}

const hex = (bytes) => (bytes === null ? null : Buffer.from(bytes).toString('hex'))

const comparable = ({ partition, timestamp, key, value, headers = [] }) => [
  ...[partition, timestamp, hex(key), hex(value)],
  headers.map(([name, bytes]) => [name, hex(bytes)]),
]

test('a file as people save it gives the same lines, wherever its chunks end', async () => {
  const bytes = Buffer.from('\ufeffčaj\r\n\r\n \t\n\ufeff茶 \n🙂\r\rlast')
  for (let first = 0; first <= bytes.length; first++) {
    for (let second = first; second <= bytes.length; second++) {
      const chunks = [
        bytes.subarray(0, first),
        bytes.subarray(first, second),
        bytes.subarray(second),
      ]
      const cursor = new LineCursor(100)
      const reading = cursor.read(chunks)
      const lines = []
      while (!(await reading.next()).done) {
        while (cursor.next())
          lines.push(`${cursor.number} ${cursor.bytes.subarray(cursor.start, cursor.end)}`)
      }
      expect(lines).toEqual(['1 čaj', '4 \ufeff茶 ', '5 🙂', '7 last'])
    }
  }
})

test('a file of several chunks arrives whole and in order', async () => {
  const { cli } = await stage()
  const lines = numbers(30_000)
    .map((number) => `${number.padEnd(100, 'é')}\n`)
    .join('')
  await cli.text(`produce t ${await fileWith(lines)}`)
  expect((await cli.text('consume t --exit')) === lines).toBe(true)
})

test('lines take keys, nulls and headers, and are printed with the chosen fields', async () => {
  const { cli } = await stage()
  await cli.text('produce t --key-separator \\t --null NULL -H a=1 -H a=2', 'k\tNULL\nNULL\t\n')
  expect(
    await cli.text(
      'consume t -e --fields topic,offset,headers,key,value --key-separator | --null -',
    ),
  ).toBe('t|0|a:1,a:2|k|-\nt|1|a:1,a:2|-|\n')
})

test.for([
  [
    'no separator',
    '--key-separator :',
    'k:1\n \nk:2\nplain\nk:3\n',
    'Line 4: There is no key separator ":". Records stored: 2.\n',
  ],
  [
    'Latin-1',
    '--null -',
    Buffer.from('a\nb\ncafé\nd\n', 'latin1'),
    'Line 3: It is not UTF-8 text.',
  ],
  [
    'UTF-16',
    '--json',
    Buffer.from('\ufeff{"value":1}\n', 'utf16le'),
    'Line 1: It is not UTF-8 text.',
  ],
  [
    'an endless line',
    '-X max.request.size=1000',
    `a\n${'x'.repeat(2000)}`,
    'Line 2: It is longer than 1000 bytes. Records stored: 1.',
  ],
  [
    "a line over the broker's limit",
    '--null -',
    `a\n${'x'.repeat(1_100_000)}\nb\n`,
    'Records stored: 1.\n',
  ],
  ['a missing file', 'no-such-file', '', 'no-such-file'],
  ['a directory', 'test', '', 'test is a directory.'],
])('produce names the cause for %s', async ([, flags, input, message]) => {
  const { cli } = await stage()
  expect(await cli.run(`produce t ${flags}`, input)).toMatchObject(failure(1, message))
})

test('SIGINT delivers the lines that were read, and says so', async () => {
  const { cli, clients } = await stage()
  const topic = await clients.topic()
  const { host, ended } = cli.start(`produce ${topic}`)
  host.stdin.write('a\nb\nunfinished')
  await expect.poll(() => clients.readValues(topic)).toEqual(['a', 'b'])
  host.emit('SIGINT')
  expect(await ended).toMatchObject(failure(1, 'Interrupted. Records stored: 2.'))
})

test('JSON that is not a string is sent as it was written', () => {
  const value = '{"z": 9007199254740993, "1": [1.0, 1e400, "\\\\\\"}"], "__proto__": {}}'
  expect(recordOf(` { "key" : 12345678901234567890 , "v\\u0061lue": ${value} } `)).toMatchObject({
    key: '12345678901234567890',
    value,
  })
})

test('headers may be an object or an array, and a timestamp a date', () => {
  const asObject = '{"b":"x","2":[1.50,null],"b":{"c":true}}'
  expect(
    recordOf(`{"value":"","headers":${asObject},"timestamp":"1970-01-01T00:00:01Z"}`),
  ).toMatchObject({
    headers: [
      ['b', 'x'],
      ['2', '1.50'],
      ['2', null],
      ['b', '{"c":true}'],
    ],
    timestamp: 1000,
  })
  const asArray = '[{"name":"a","value":"x"},{"name":"b","value":1.50}]'
  expect(recordOf(`{"value":"","headers":${asArray}}`).headers).toEqual([
    ['a', 'x'],
    ['b', '1.50'],
  ])
})

test.for([
  ['{"vaule":1}', 'no field "vaule". Did you mean "value"?'],
  ['{"customer":1}', 'leave out --json'],
  ['{"key":"k"}', 'For a tombstone, write null.'],
  ['{"value":1', 'It is not JSON'],
  ['[{"value":1}]', 'A record is an object'],
  ['{"value":"a","valueBase64":"YQ=="}', 'both'],
  ['{"valueBase64":"not base64!"}', 'is not base64'],
  ['{"valueBase64":null}', 'is not base64'],
  ['{"value":"\\ud800"}', 'surrogate'],
  ['{"value":1,"partition":"1"}', '"partition"'],
  ['{"value":1,"timestamp":9007199254740993}', '"timestamp"'],
  ['{"value":1,"timestamp":"2026-02-30T00:00Z"}', '"timestamp"'],
  ['{"value":1,"headers":"a=b"}', '"headers"'],
  ['{"value":1,"headers":[{"name":"a"}]}', 'A header needs'],
])('%s is refused', ([line, message]) => {
  expect(() => recordOf(line)).toThrow(message)
})

const field = fc.option(
  fc
    .oneof(
      { weight: 6, arbitrary: fc.string({ unit: fc.constantFrom(...'a"\\/\n\té茶🙂,}') }) },
      fc.string({ unit: 'binary' }),
      fc.uint8Array(),
    )
    .map((content) => Buffer.from(content)),
)
const anyRecord = fc.record({
  partition: fc.nat(),
  offset: fc.maxSafeNat(),
  timestamp: fc.oneof(fc.nat(), fc.integer({ min: 0, max: 2 ** 45 }), fc.maxSafeNat()),
  key: field,
  value: field,
  headers: fc.array(fc.tuple(fc.string(), field), { maxLength: 2 }),
})

function printed(record) {
  const output = new OutputBuffer()
  jsonFormat('t')(record, output)
  return output.take().toString().trimEnd()
}

test('any record comes back from its JSON', () => {
  fc.assert(
    fc.property(anyRecord, (record) => {
      expect(JSON.parse(printed(record)).offset).toBe(record.offset)
      expect(comparable(recordOf(printed(record)))).toEqual(comparable(record))
    }),
  )
})

test('the quick reader of copied lines agrees with JSON.parse, also on damaged ones', () => {
  const reader = new CopiedLineReader()
  let accepted = 0
  const insertion = fc.constantFrom('', ...'"\\0-.e ,}]\x01u')
  fc.assert(
    fc.property(anyRecord, fc.nat(), fc.nat(2), insertion, (record, place, removed, inserted) => {
      const characters = [...printed(record)]
      characters.splice(place % (characters.length + 1), removed, inserted)
      const line = characters.join('')
      const bytes = Buffer.from(`${line}\n"]}`)
      const quick = reader.read({ bytes, start: 0, end: Buffer.byteLength(line) })
      if (quick === undefined) return
      accepted++
      expect(comparable(quick)).toEqual(comparable(recordOf(line)))
    }),
    { numRuns: 3000 },
  )
  expect(accepted).toBeGreaterThan(50)
})
