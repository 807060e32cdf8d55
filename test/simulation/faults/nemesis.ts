import { findDisorder } from '../checks/convergence.js'
import { Aim } from './aim.js'
import { brokerFaults } from './broker-faults.js'
import { networkFaults } from './network-faults.js'
import { operatorFaults } from './operator-faults.js'
import { nextMoment, soloStories, stories } from './stories.js'

const FAULTS = { ...networkFaults, ...brokerFaults, ...operatorFaults, ...stories, ...soloStories }
const MOMENTS = [
  'leaderChanged',
  'joinProposed',
  'shrinkProposed',
  'isrShrunk',
  'truncated',
  'elected',
  'commitSent',
]

/** A few kinds at a time meet each other more often than all of them would. */
function chooseMix(dice) {
  const names = dice.shuffled(Object.keys(FAULTS))
  return [...names.slice(0, dice.pick([2, 4, 8, names.length])), dice.pick(Object.keys(stories))]
}

/** Does harm for as long as the plan says, and resolves once all of it has been undone. */
export async function wreakHavoc(stage, givenMix) {
  const { world } = stage
  const dice = world.dice.fork()
  const mix = givenMix ?? chooseMix(dice)
  const unknown = mix.find((name) => !Object.hasOwn(FAULTS, name))
  if (unknown)
    throw new Error(`There is no fault ${unknown}, only ${Object.keys(FAULTS).join(', ')}.`)
  const restMs = dice.spread(300, 2000)
  const maxAtOnce = dice.pick([1, 2, 3, 5])
  const endsAt = world.now + world.plan.faultyMs
  const active = new Set()
  world.note('FAULT', `the mix is ${mix.join(', ')}`)

  while (world.now < endsAt) {
    if (active.size >= maxAtOnce) await Promise.race(active)
    const waitMs = restMs * dice.between(0.05, 2)
    const moment = await nextMoment(world, dice.chance(0.7) ? dice.pick(MOMENTS) : 'never', waitMs)
    if (moment !== undefined && dice.chance(0.5)) await world.director.sleep(dice.spread(0.1, 30))
    const name = dice.pick(mix)
    const isSolo = name in soloStories
    if (isSolo) {
      await Promise.all(active)
      await world.eventually('no convergence', () => findDisorder(stage))
      // Packets that were held back have arrived by then, and sessions have found their feet.
      await world.director.sleep(world.plan.sessionMs)
      if (findDisorder(stage) !== undefined) continue
    }
    world.count('faults')
    const aim = new Aim(stage, dice, moment)
    stage.hotPartition = aim.partition
    const fault = FAULTS[name](aim).then(() => active.delete(fault))
    active.add(fault)
    if (isSolo) await fault
  }
  await Promise.all(active)
  world.note('FAULT', 'no more')
}
