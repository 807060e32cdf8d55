// Runs our client and broker beside their peers. Tables go to standard output as Markdown, and
// progress to standard error. `node bench/main.js --help` lists the choices.

import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { availableParallelism, constants, cpus } from 'node:os'
import { join } from 'node:path'
import { Command, InvalidArgumentError, Option } from 'commander'
import { CACHE_DIRECTORY } from '../test/peers/cache.js'
import { installPackages } from '../test/peers/npm-packages.js'
import { buildNativePeers } from './native-peers.js'

await installPackages(import.meta.dirname)
// These import the packages that were just installed.
const { BROKER_ROWS, benchmarkBrokers } = await import('./broker-benchmark.js')
const { OPPOSITES, benchmarkClients } = await import('./client-benchmark.js')
const { CLIENT_ROWS } = await import('./client-rows.js')
const { COMMAND_LINE_ROWS, benchmarkCommandLine } = await import('./command-line-benchmark.js')
const { CONTESTANTS } = await import('./contestants.js')

function listOption(flag, choices) {
  const names = Object.keys(choices)
  return new Option(`${flag} <names>`, `some of ${names.join(', ')}`)
    .default(names, 'all')
    .argParser((list) => {
      const unknown = list.split(',').find((name) => !names.includes(name))
      if (unknown === undefined) return list.split(',')
      throw new InvalidArgumentError(`"${unknown}" is none of ${names.join(', ')}.`)
    })
}

function positive(parse) {
  return (text) => {
    if (parse(text) > 0) return parse(text)
    throw new InvalidArgumentError('It must be a number above 0.')
  }
}

/** Data goes beside the project, because the system's directory may be memory, where syncs are free. */
function useScratchDirectory() {
  mkdirSync(CACHE_DIRECTORY, { recursive: true })
  const directory = mkdtempSync(join(CACHE_DIRECTORY, 'bench-'))
  process.env.TMPDIR = directory
  process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }))
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]))
  }
}

const { seconds, logGb, ...choices } = new Command('npm run bench --')
  .addOption(listOption('--rows', { ...CLIENT_ROWS, ...BROKER_ROWS, ...COMMAND_LINE_ROWS }))
  .addOption(listOption('--clients', CONTESTANTS))
  .addOption(listOption('--against', OPPOSITES))
  .option('--rounds <count>', 'runs behind each median', positive(parseInt), 3)
  .option(
    '--seconds <seconds>',
    'measured time of a run; warm-ups scale with it',
    positive(Number),
    1.5,
  )
  .option('--log-gb <size>', "the size of the broker rows' large log", positive(Number), 5)
  .option('--profile', 'write a .cpuprofile of each of our runs, which slows them')
  .parse()
  .opts()
const settings = { ...choices, measureMs: Math.round(seconds * 1000), largeLogBytes: logGb * 1e9 }

await buildNativePeers(settings.clients)
useScratchDirectory()
console.log(
  `Node ${process.versions.node} on ${availableParallelism()} cores of ${cpus()[0].model} ` +
    `(${process.arch}). Each figure is the median of ${settings.rounds} runs of ${seconds} s.\n`,
)
await benchmarkClients(settings)
await benchmarkBrokers(settings)
await benchmarkCommandLine(settings)
