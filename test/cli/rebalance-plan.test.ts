import fc from 'fast-check'
import { expect, test } from 'vitest'
import { planRebalance } from '../../src/cli/admin/rebalance-plan.js'

const range = (count) => Array.from({ length: count }, (_, index) => index)
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0)
const hosts = (...racks) => racks.map((rack, index) => ({ id: index + 1, rack }))
const topicOn = (topic, ...lists) =>
  lists.map((replicas, partition) => ({ topic, partition, replicas }))

/** Clusters in any state. The id after the last broker's belongs to one that is being drained. */
function goals({ maxBrokers, maxPartitions, racks = [null, 'a', 'b', 'c'], isUniform = false }) {
  return fc.integer({ min: 1, max: maxBrokers }).chain((count) => {
    const ids = range(count + 1).map((index) => index + 1)
    const factor = fc.integer({ min: 1, max: Math.min(count, 4) })
    const partition = fc.record({
      topic: fc.constantFrom('x', 'y', 'z'),
      replicas: fc.shuffledSubarray(ids, { minLength: 1, maxLength: count }),
    })
    const partitions = (maxLength) =>
      fc
        .array(partition, { maxLength, size: 'max' })
        .map((all) => all.map((each, index) => ({ ...each, partition: index })))
    return fc.record({
      brokers: fc
        .array(fc.constantFrom(...racks), { minLength: count, maxLength: count })
        .map((chosen) => hosts(...chosen)),
      partitions: partitions(maxPartitions),
      fixed: partitions(isUniform ? 0 : 3),
      replicationFactor: isUniform ? factor : fc.option(factor, { nil: undefined }),
    })
  })
}

function outcomeOf(goal) {
  const moves = planRebalance(goal)
  return goal.partitions.map((each) => {
    const move = moves.find(
      ({ topic, partition }) => topic === each.topic && partition === each.partition,
    )
    return { ...each, replicas: move?.replicas ?? each.replicas }
  })
}

function countsOf(keys) {
  const counts = new Map()
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1)
  return counts
}

const unevenness = (keys) => sum([...countsOf(keys).values()].map((count) => count ** 2))

function subsets(items, size) {
  if (size === 0) return [[]]
  return items.flatMap((item, index) =>
    subsets(items.slice(index + 1), size - 1).map((rest) => [item, ...rest]),
  )
}

/** The lowest score of all the ways to take one of each list of options. */
function bestScore(options, score, taken = []) {
  if (taken.length === options.length) return score(taken)
  return options[taken.length]
    .map((option) => bestScore(options, score, [...taken, option]))
    .reduce((best, each) => {
      const differing = each.findIndex((value, index) => value !== best[index])
      return each[differing] < best[differing] ? each : best
    })
}

/** What matters, most important first. `part` picks the replicas that are being judged. */
function scoring({ brokers, partitions, fixed }, part) {
  const rackOf = (id) => brokers[id - 1].rack
  return (lists) => [
    sum(lists.map((ids) => unevenness(ids.map(rackOf)))),
    unevenness(lists.flatMap((ids, index) => ids.map((id) => `${partitions[index].topic}${id}`))),
    unevenness([...lists.flat(), ...fixed.flatMap(({ replicas }) => part(replicas))]),
    lists.flatMap((ids, index) =>
      ids.filter((id) => !part(partitions[index].replicas).includes(id)),
    ).length,
  ]
}

test('no placement is better spread, or as well spread with fewer copies or new leaders', () => {
  fc.assert(
    fc.property(goals({ maxBrokers: 4, maxPartitions: 5 }), (goal) => {
      const planned = outcomeOf(goal).map(({ replicas }) => replicas)
      const ids = goal.brokers.map(({ id }) => id)
      const placements = goal.partitions.map(({ replicas }) =>
        subsets(ids, goal.replicationFactor ?? replicas.length),
      )
      const ofReplicas = scoring(goal, (replicas) => replicas)
      expect(ofReplicas(planned)).toEqual(bestScore(placements, ofReplicas))

      const first = (replicas) => replicas.slice(0, 1)
      const ofLeaders = scoring(goal, first)
      const leaderships = planned.map((replicas) => subsets(replicas, 1))
      expect(ofLeaders(planned.map(first))).toEqual(bestScore(leaderships, ofLeaders))
    }),
    { numRuns: 150 },
  )
})

test('each partition ends on enough different brokers that stay, and a second plan is empty', () => {
  fc.assert(
    fc.property(goals({ maxBrokers: 9, maxPartitions: 40 }), (goal) => {
      const partitions = outcomeOf(goal)
      for (const [index, { replicas }] of partitions.entries()) {
        const count = goal.replicationFactor ?? goal.partitions[index].replicas.length
        const holders = goal.brokers.filter(({ id }) => replicas.includes(id))
        expect([replicas.length, holders.length]).toEqual([count, count])
      }
      expect(planRebalance({ ...goal, partitions })).toEqual([])
    }),
    { numRuns: 100 },
  )
})

test('without racks, brokers differ by one at most: in replicas, and in leaders of a topic', () => {
  fc.assert(
    fc.property(
      goals({ maxBrokers: 9, maxPartitions: 40, racks: [null], isUniform: true }),
      (goal) => {
        const gapIn = (units) => {
          const loads = goal.brokers.map(({ id }) => countsOf(units).get(id) ?? 0)
          return Math.max(...loads) - Math.min(...loads)
        }
        const partitions = outcomeOf(goal)
        expect(gapIn(partitions.flatMap(({ replicas }) => replicas))).toBeLessThan(2)
        for (const name of 'xyz') {
          const own = partitions.filter(({ topic }) => topic === name)
          expect(gapIn(own.flatMap(({ replicas }) => replicas))).toBeLessThan(2)
          expect(gapIn(own.map(({ replicas }) => replicas[0]))).toBeLessThan(2)
        }
      },
    ),
    { numRuns: 100 },
  )
})

test('a fourth broker gets a quarter of the replicas, and nothing else is copied', () => {
  const partitions = topicOn('x', ...range(12).map((n) => range(3).map((k) => ((n + k) % 3) + 1)))
  const moves = planRebalance({ brokers: hosts(null, null, null, null), partitions })
  const copies = moves.flatMap(({ replicas, previousReplicas }) =>
    replicas.filter((id) => !previousReplicas.includes(id)),
  )
  expect(copies).toEqual(Array(9).fill(4))
})

test("a leader's partitions do not all fall to the same broker when it fails", () => {
  const partitions = topicOn('x', ...range(6).map(() => [1]))
  const outcome = outcomeOf({ brokers: hosts(null, null, null), partitions, replicationFactor: 3 })
  expect(new Set(outcome.map(({ replicas }) => replicas.join())).size).toBe(6)
})
