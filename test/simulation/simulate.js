// `npm run simulate`: runs many seeds, or replays one with its trace.

import { Option, program } from 'commander'
import { positive } from './arguments.js'
import { mutations } from './mutations.js'
import { runSeeds, seedsFrom } from './runner.js'

const options = program
  .name('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', positive, 200)
  .option('--from <seed>', 'the first of them', positive, 1)
  .option('--seed <seed>', 'replay this one, and print its trace', positive)
  .option('--threads <count>', 'default: one for each core', positive)
  .addOption(new Option('--mutation <name>', 'break a rule first').choices(Object.keys(mutations)))
  .parse()
  .opts()

const isTraced = options.seed !== undefined
const seeds = isTraced ? [options.seed] : seedsFrom(options.from, options.seeds)
const edits = mutations[options.mutation]?.edits
const startedAt = performance.now()
const totals = {}
let failures = 0

for await (const result of runSeeds(seeds, { edits, isTraced, threads: options.threads })) {
  const { seed, failure, trace, counts, events = 0, virtualMs = 0 } = result
  if (isTraced) console.log(`${trace.join('\n')}\nTrace hash: ${result.hash}`)
  const amounts = { ...counts, events, 'simulated seconds': virtualMs / 1000 }
  for (const [name, amount] of Object.entries(amounts)) {
    const group = name.startsWith('fault ') ? 'faults' : name
    totals[group] = (totals[group] ?? 0) + amount
  }
  if (failure === undefined) continue
  failures++
  const message = isTraced ? failure.message : failure.message.split('\n', 2).join(' ')
  console.log(`Seed ${seed} fails. ${failure.check}: ${message}`)
}

const seconds = ((performance.now() - startedAt) / 1000).toFixed(1)
console.log(`${seeds.length - failures} of ${seeds.length} seeds passed in ${seconds} s.`)
for (const name of Object.keys(totals).sort()) {
  console.log(`${Math.round(totals[name]).toLocaleString('en').padStart(14)} ${name}`)
}
if (failures > 0 && !isTraced) console.log('Replay one with: npm run simulate -- --seed <seed>')
process.exitCode = failures > 0 ? 1 : 0
