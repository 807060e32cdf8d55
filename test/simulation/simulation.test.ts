import { expect, test } from 'vitest'
import { mutations } from './mutations.js'
import { withSimulation } from './runner.js'

test('a cluster keeps its promises under faults, and a seed replays exactly', async () => {
  const results = []
  // In one thread, so that the replay also shows that nothing carries over between runs.
  await withSimulation({}, async (simulate) => {
    for (const seed of [1, 2, 1]) results.push(await simulate({ seed }))
  })
  const [first, second, replay] = results

  expect(results.filter(({ failure }) => failure !== undefined)).toEqual([])
  expect(replay).toEqual(first)
  expect(second.hash).not.toBe(first.hash)
  for (const { counts } of results) expect(counts['sends acknowledged']).toBeGreaterThan(0)
})

test('a mutation whose text is no longer in the source is an error', async () => {
  const [[file]] = Object.values(mutations)[0].edits
  const built = withSimulation({ edits: [[file, 'no such text', '']] }, () => {})

  await expect(built).rejects.toThrow('must have this once')
})
