import { expect, test } from 'vitest'
import { moment } from '../../src/cli/arguments.js'
import { translate } from '../../src/cli/habits/translate.js'
import { renderTable } from '../../src/cli/report.js'
import { numbers, ownBroker, recordsFor } from '../support/clients.js'
import { commandsOn, failure, odradek } from './in-process.js'

const HOSTILE = '\x1b[2J\x9b\r\x7f\u202e\u2066'
const ESCAPED = '\\u001b[2J\\u009b\\u000d\\u007f\\u202e\\u2066'
const ANY_CONTROL = /[^\P{Cc}\n\t]|\p{Cf}/u

async function stage() {
  const clients = await ownBroker()
  return { clients, cli: commandsOn(clients.brokers) }
}

test('a record cannot command a terminal, and passes through a pipe unchanged', async () => {
  const { clients, cli } = await stage()
  await clients
    .producer()
    .send({ topic: 't', key: HOSTILE, value: HOSTILE, headers: { [HOSTILE]: HOSTILE } })
  const shown = async (flags) =>
    (await cli.run(`consume t -e ${flags}`, '', { terminal: ['stdout'] })).stdout

  expect(await shown('--fields headers,key,value')).toBe(
    `${ESCAPED}:${ESCAPED}\t${ESCAPED}\t${ESCAPED}\n`,
  )
  const json = await shown('--json')
  expect(json).not.toMatch(ANY_CONTROL)
  expect(JSON.parse(json)).toMatchObject({ value: HOSTILE, headers: [{ name: HOSTILE }] })
  expect(await cli.text('consume t -e')).toBe(`${HOSTILE}\n`)
})

test("a group's id cannot command a terminal from a table, JSON, a warning or an error", async () => {
  const { clients, cli } = await stage()
  await clients.producer().send({ topic: 't', value: 'x' })
  await cli.text(`consume t -e -g ${HOSTILE}`)
  for (const line of [
    'list',
    'list -q',
    'describe',
    'describe --json',
    `delete ${HOSTILE}`,
    `describe ${HOSTILE}x`,
    `list --${HOSTILE}`,
  ]) {
    const { stdout, stderr } = await cli.run(`groups ${line}`)
    expect(stdout + stderr).toContain('\\u202e')
    expect(stdout + stderr).not.toMatch(ANY_CONTROL)
  }
  expect(await cli.json('groups list')).toMatchObject([{ groupId: HOSTILE }])
})

test('a table lines up wide characters and numbers, and keeps a cell on its line', async () => {
  const rows = [
    ['茶🙂', 5, [1, 2]],
    ['e\u0301', 12345, null],
    ['a\nb', null, 'x'],
  ]
  expect((await renderTable({ titles: ['NAME', 'LAG', 'MORE'], rows })).split('\n')).toEqual([
    'NAME    LAG  MORE',
    '茶🙂      5  1,2',
    'e\u0301     12345  -',
    'a\\nb      -  x',
  ])
})

test('a closed pipe ends consume quietly, and what was not written is not committed', async () => {
  const { clients, cli } = await stage()
  await clients.producer().sendMany(recordsFor('t', numbers(5)))
  const consume = 'consume t -g g -e -X max.poll.records=2'
  expect(await cli.run(consume, '', { closeAfter: 1 })).toMatchObject({
    status: 0,
    stdout: '0\n1\n',
    stderr: '',
  })
  expect(await cli.text(consume)).toBe('2\n3\n4\n')
  expect(await cli.run('topics list', '', { closeAfter: 0 })).toMatchObject({
    status: 0,
    stderr: '',
  })
})

test.for([
  ['y', 0, []],
  ['n', 1, ['t']],
  ['\r', 1, ['t']],
  ['\x03', 1, ['t']],
])('on a terminal, a deletion follows the answer %j', async ([key, status, left]) => {
  const { clients, cli } = await stage()
  await cli.text('topics create t')
  const { host, output, ended } = cli.start('topics delete t', { terminal: ['stdin'] })
  await expect.poll(() => output().stderr).toContain('Go ahead?')
  host.stdin.write(key)
  expect(await ended).toMatchObject({ status })
  expect(await clients.admin().listTopics()).toEqual(left)
})

test('a yes in a pipe confirms nothing', async () => {
  const { clients, cli } = await stage()
  await cli.text('topics create t')
  expect(await cli.run('topics delete t', 'y\n')).toMatchObject(failure(2, 'Add --yes'))
  expect(await clients.admin().listTopics()).toEqual(['t'])
})

test('progress is drawn on a terminal only', async () => {
  const { cli } = await stage()
  const [piped, watched] = [[], ['stderr']].map((terminal) => cli.start('produce t', { terminal }))
  for (const { host } of [piped, watched]) host.stdin.write('a\nb\n')
  await expect.poll(() => watched.output().stderr).toContain('2 records')
  for (const { host } of [piped, watched]) host.stdin.end()
  expect(await piped.ended).toMatchObject({ status: 0, stderr: '' })
  expect(await watched.ended).toMatchObject({ status: 0, stdout: '' })
})

test("every command's help has examples", async () => {
  const helped = []
  async function check(path) {
    const { status, stdout } = await odradek([...path, '--help'])
    expect([status, stdout]).toEqual([0, expect.stringMatching(/\nExamples:\n.*odradek /)])
    helped.push(path.join(' '))
    const [commands = ''] = /\nCommands:.*\nExamples:/s.exec(stdout) ?? []
    for (const [, name] of commands.matchAll(/^ {2}(?!help)(\S+)/gm)) await check([...path, name])
  }
  await check([])
  expect(helped).toEqual(
    expect.arrayContaining(['broker', 'topics delete-records', 'perf consume']),
  )
})

test.for([
  ['topics lsit', 'Did you mean list?'],
  ['consume t --offset 5', 'Add --partition.'],
  ['consume t --timeout 5', 'with a unit'],
  ['consume t --since 2026-03-01T12:00', 'with its zone'],
  ['consume t --since 1772366400', 'looks like seconds'],
  ['consume t --property acks=1', 'type -X acks=VALUE'],
  ['consume t --property print.key=yes', 'true or false'],
  ['consume --whitelist t.*', 'odradek consume TOPIC'],
  ['produce t --property parse.headers=true', '--json'],
  ['produce t --config acks=1', '-X key=value'],
  ['topics --list --zookeeper z', '--brokers'],
  ['topics --list --delete', 'Choose one'],
  ['topics --alter --entity-type topics', 'odradek topics config TOPIC'],
  ['topics delete-records t', '--before-offset'],
  ['groups reset g', '--to'],
  ['cluster reassign --topic t --partition 0 --replicas 1,1', 'names a broker twice'],
  ['cluster reassign --cancel --topic a --topic b', 'only once'],
  ['groups --delete --all-groups', 'Name each group.'],
])('%s exits with 2 and says what to type', async ([line, advice]) => {
  const { cli } = await stage()
  expect(await cli.run(line)).toMatchObject(failure(2, advice))
})

test.for([
  ['consume t --timeout-ms 500', 'consume t --idle 500ms'],
  [
    'topics --create --config compression.lz4.level=3',
    'topics create --set compression.lz4.level=3',
  ],
  ['consume -- --from-beginning', 'consume -- --from-beginning'],
  ['produce --topic t file --producer-property acks=1', 'produce t file -X acks=1'],
  [
    'topics --create --topic t --config a.b=c --command-config f',
    'topics create --set a.b=c --config f t',
  ],
  [
    'groups --reset-offsets --group g --all-topics --to-datetime 2026-03-01T12:00:00.000',
    'groups reset --dry-run --to-time 2026-03-01T12:00:00.000Z g',
  ],
])('%s means %s', ([theirs, ours]) => {
  expect(translate(theirs.split(' '))).toEqual(ours.split(' '))
})

test('an age is a time before now', () => {
  const before = Date.now()
  const start = moment('1.5h') + 90 * 60_000
  expect([start >= before, start <= Date.now()]).toEqual([true, true])
})
