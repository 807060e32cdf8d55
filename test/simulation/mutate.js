// `npm run simulate:mutations`: shows that the simulation fails when a rule is broken.

import { availableParallelism } from 'node:os'
import { Argument, program } from 'commander'
import { positive } from './arguments.js'
import { mutations } from './mutations.js'
import { inLanes, withSimulation } from './runner.js'

/** A clumsy edit could fail these without doing the harm that the rule is there to prevent. */
const INCIDENTAL_CHECKS = [
  'crash',
  'uncaught error',
  'logged error',
  'client error',
  'failed start',
]

const allNames = Object.keys(mutations)
const { seeds: seedCount } = program
  .name('npm run simulate:mutations --')
  .addArgument(new Argument('[names...]', 'default: all').choices(allNames))
  .option('--seeds <count>', 'how many seeds may be tried for each', positive, 200)
  .parse()
  .opts()

/** The first run that fails with the mutation and passes without it. */
function catchMutation({ edits, faults }, simulateSound) {
  return withSimulation({ edits }, async (simulate) => {
    for (let seed = 1; seed <= seedCount; seed++) {
      const { failure } = await simulate({ seed, faults })
      if (failure === undefined || INCIDENTAL_CHECKS.includes(failure.check)) continue
      const sound = await simulateSound({ seed, faults })
      if (sound.failure === undefined) return { seed, check: failure.check }
      console.log(`Seed ${seed} with --faults ${faults.join(' ')} fails without a mutation.`)
      process.exitCode = 1
    }
    return undefined
  })
}

await withSimulation({}, (simulateSound) =>
  inLanes(
    availableParallelism(),
    program.args.length > 0 ? program.args : allNames,
    async (name) => {
      const caught = await catchMutation(mutations[name], simulateSound)
      const verdict = caught
        ? `seed ${caught.seed}: ${caught.check}`
        : `SURVIVED ${seedCount} seeds`
      console.log(`${name.padEnd(36)} ${verdict}`)
      if (caught === undefined) process.exitCode = 1
    },
  ),
)
