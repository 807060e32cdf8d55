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

/** The names of all the faults. */
export const FAULT_NAMES = Object.keys(FAULTS)

/** Does harm for as long as the plan says, and resolves once all of it has been undone. */
export async function wreakHavoc(stage) {
  const { world } = stage
  const dice = world.dice.fork()
  // A few kinds at a time meet each other more often than all of them would.
  const mix = dice.shuffled(FAULT_NAMES).slice(0, dice.pick([2, 4, 8, FAULT_NAMES.length]))
  mix.push(dice.pick(Object.keys(stories)))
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
    world.count(`fault ${name}`)
    const fault = FAULTS[name](new Aim(stage, dice, moment)).then(() => active.delete(fault))
    active.add(fault)
    if (isSolo) await fault
  }
  await Promise.all(active)
  world.note('FAULT', 'no more')
}
