// `npm run simulate`: runs many seeds, or replays one with its trace.

import { availableParallelism } from 'node:os'
import { Option, program } from 'commander'
import { positive } from './arguments.js'
import { mutations } from './mutations.js'
import { inLanes, withSimulation } from './runner.js'

const options = program
  .name('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', positive, 200)
  .option('--from <seed>', 'the first of them', positive, 1)
  .option('--seed <seed>', 'replay this one, and print its trace', positive)
  .option('--faults <names...>', 'use only these; default: each seed picks its own')
  .option('--threads <count>', 'how many run at a time', positive, availableParallelism())
  .addOption(new Option('--mutation <name>', 'break a rule first').choices(Object.keys(mutations)))
  .parse()
  .opts()

const isTraced = options.seed !== undefined
const seeds = isTraced
  ? [options.seed]
  : Array.from({ length: options.seeds }, (_, index) => options.from + index)
const { edits, faults: provokingFaults } = mutations[options.mutation] ?? {}
const faults = options.faults ?? provokingFaults
const threads = Math.min(options.threads, seeds.length)
const startedAt = performance.now()
const totals = {}
let failures = 0

function report({ seed, failure, trace, hash, counts, events = 0, virtualMs = 0 }) {
  if (isTraced) console.log(`${trace.join('\n')}\nTrace hash: ${hash}`)
  const amounts = { ...counts, events, 'simulated seconds': virtualMs / 1000 }
  for (const [name, amount] of Object.entries(amounts)) totals[name] = (totals[name] ?? 0) + amount
  if (failure === undefined) return
  failures++
  const message = isTraced ? failure.message : failure.message.split('\n', 2).join(' ')
  console.log(`Seed ${seed} fails. ${failure.check}: ${message}`)
}

await withSimulation({ edits, threads, hasSourceMaps: isTraced }, (simulate) =>
  inLanes(threads, seeds, async (seed) => report(await simulate({ seed, faults, isTraced }))),
)

const seconds = ((performance.now() - startedAt) / 1000).toFixed(1)
console.log(`${seeds.length - failures} of ${seeds.length} seeds passed in ${seconds} s.`)
for (const name of Object.keys(totals).sort()) {
  console.log(`${Math.round(totals[name]).toLocaleString('en').padStart(14)} ${name}`)
}
if (failures > 0 && !isTraced) console.log('To replay one, add --seed <seed> to this command.')
process.exitCode = failures > 0 ? 1 : 0
