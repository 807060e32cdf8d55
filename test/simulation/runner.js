// Bundles the simulation with the sources, changed or not, and runs seeds in worker threads.

import { mkdtemp, rm } from 'node:fs/promises'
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

/** Bundles the simulation into `file`. */
function bundle(file, edits) {
  return build({
    input: join(ROOT, 'test/simulation/simulation.ts'),
    platform: 'node',
    transform: { target: 'node20' },
    external: (id) => /^[@a-z]/.test(id) && !id.startsWith('@oxc-project/runtime'),
    plugins: [editing(edits)],
    // A module that is loaded on demand would arrive in real time.
    output: { file, codeSplitting: false, sourcemap: true },
  })
}

/** Calls `use` with a function that runs one seed, as `simulate` does, and cleans up after it. */
export async function withSimulation({ edits = [], threads = 1, hasSourceMaps = false }, use) {
  // The sources load their add-ons from wherever they find themselves.
  const directory = await mkdtemp(join(ROOT, 'node_modules/.simulation-'))
  const filename = join(directory, 'simulation.mjs')
  let pool
  try {
    await bundle(filename, edits)
    const execArgv = hasSourceMaps ? ['--enable-source-maps'] : []
    const limits = { minThreads: threads, maxThreads: threads }
    pool = new Piscina({ filename, name: 'simulate', execArgv, ...limits })
    return await use((run) =>
      pool.run(run, { signal: AbortSignal.timeout(SEED_TIMEOUT_MS) }).catch((error) => {
        return { seed: run.seed, failure: { check: 'crash', message: error.stack }, trace: [] }
      }),
    )
  } finally {
    await pool?.destroy()
    await rm(directory, { recursive: true })
  }
}

/** Calls `work` for each of `items`, for `count` of them at a time. */
export async function inLanes(count, items, work) {
  const waiting = items.values()
  const lane = async () => {
    for (const item of waiting) await work(item)
  }
  await Promise.all(Array.from({ length: count }, lane))
}
