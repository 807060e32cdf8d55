// Bundles the simulation with the sources, changed or not, and runs seeds in worker threads.

import { mkdtemp, rm } from 'node:fs/promises'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Piscina } from 'piscina'
import { build } from 'rolldown'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
/** Only a loop that never yields takes this long. */
const SEED_TIMEOUT_MS = 120_000

/** Applies `edits`, each `[file, text, replacement]`, as the files are loaded. */
function editing(edits) {
  const pending = new Set(edits)
  return {
    name: 'edits',
    transform(source, path) {
      let code = source
      for (const edit of edits.filter(([file]) => join(ROOT, file) === path)) {
        const parts = code.split(edit[1])
        if (parts.length === 2) pending.delete(edit)
        code = parts.join(edit[2])
      }
      return code === source ? null : { code, map: null }
    },
    buildEnd() {
      for (const [file, text] of pending) this.error(`${file} must have this once: ${text}`)
    },
  }
}

/** Builds the simulation into a directory of its own, and resolves to that. */
export async function buildSimulation(edits = []) {
  // The sources load their add-ons from wherever they find themselves.
  const directory = await mkdtemp(join(ROOT, 'node_modules/.simulation-'))
  const remove = () => rm(directory, { recursive: true })
  const file = join(directory, 'simulation.mjs')
  try {
    await build({
      input: join(ROOT, 'test/simulation/simulation.ts'),
      platform: 'node',
      external: /^[@a-z]/,
      plugins: [editing(edits)],
      // A module that is loaded on demand would arrive in real time.
      output: { file, codeSplitting: false, sourcemap: true },
    })
  } catch (error) {
    await remove()
    throw error
  }
  return { file, remove }
}

/** Yields the result of each of `seeds` as it ends. Leaving the loop stops the rest. */
export async function* runSeeds(seeds, { edits, isTraced = false, threads } = {}) {
  const { file, remove } = await buildSimulation(edits)
  const maxThreads = Math.min(seeds.length, threads ?? availableParallelism())
  const pool = new Piscina({
    filename: file,
    name: 'simulate',
    minThreads: maxThreads,
    maxThreads,
    execArgv: isTraced ? ['--enable-source-maps'] : [],
  })
  const waiting = [...seeds]
  const running = new Set()
  const startNext = () => {
    const seed = waiting.shift()
    const run = pool
      .run({ seed, isTraced }, { signal: AbortSignal.timeout(SEED_TIMEOUT_MS) })
      .catch((error) => ({ seed, failure: { check: 'crash', message: error.stack }, trace: [] }))
      .then((result) => ({ run, result }))
    running.add(run)
  }
  try {
    while (waiting.length + running.size > 0) {
      while (waiting.length > 0 && running.size < maxThreads) startNext()
      const { run, result } = await Promise.race(running)
      running.delete(run)
      yield result
    }
  } finally {
    await pool.destroy()
    await remove()
  }
}

/** `count` seeds in a row. */
export function seedsFrom(first, count) {
  return Array.from({ length: count }, (_, index) => first + index)
}
