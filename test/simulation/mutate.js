// `npm run simulate:mutations`: shows that the simulation fails when a rule is broken.

import { Argument, program } from 'commander'
import { positive } from './arguments.js'
import { mutations } from './mutations.js'
import { runSeeds, seedsFrom } from './runner.js'

const allNames = Object.keys(mutations)
const { seeds: seedCount } = program
  .name('npm run simulate:mutations --')
  .addArgument(new Argument('[names...]', 'default: all').choices(allNames))
  .option('--seeds <count>', 'how many seeds may be tried for each', positive, 500)
  .parse()
  .opts()

/** The first run that fails with the mutation and passes without it. */
async function catchMutation({ seed, edits }) {
  for (const seeds of [[seed], seedsFrom(1, seedCount)]) {
    for await (const mutated of runSeeds(seeds, { edits })) {
      if (mutated.failure === undefined) continue
      for await (const sound of runSeeds([mutated.seed])) {
        if (sound.failure === undefined) return mutated
      }
    }
  }
  return undefined
}

for (const name of program.args.length > 0 ? program.args : allNames) {
  const caught = await catchMutation(mutations[name])
  const verdict = caught
    ? `caught by seed ${caught.seed}: ${caught.failure.check}`
    : `SURVIVED ${seedCount} seeds`
  console.log(`${name.padEnd(36)} ${verdict}`)
  if (caught === undefined) process.exitCode = 1
}
