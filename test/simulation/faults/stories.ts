// Faults in several steps, each of which leads up to a moment that chance would seldom bring about.

import { Fetch } from '../../../src/protocol/apis/fetch.js'
import { findDisorder } from '../checks/convergence.js'
import { between, hostsOf } from './aim.js'
import { takeDown } from './broker-faults.js'
import { controllerCallsOf } from './network-faults.js'

/** How long the cluster may take to act on a time-out. */
const RECOVERY_MS = 1000

/** Resolves to the next moment of a kind, or to undefined if none comes in time. */
export function nextMoment({ moments, director }, kind, timeoutMs) {
  return new Promise((resolve) => {
    const finish = (moment) => {
      moments.off(kind, finish)
      timeout.isCancelled = true
      director.schedule(0, () => resolve(moment))
    }
    const timeout = director.schedule(timeoutMs, finish)
    moments.on(kind, finish)
  })
}

function stallBetween(aim, left, right) {
  aim.note(`${hostsOf(left)} and ${hostsOf(right)} stall`)
  return aim.network.stall(between(hostsOf(left), hostsOf(right)))
}

/** Waits until the partition is as `condition` wants it, but not for long. A deleted one is. */
function untilPartition(aim, condition) {
  const timeoutMs = 2 * Math.max(aim.plan.sessionMs, aim.plan.lagMs)
  return aim.world.until(() => aim.info === undefined || condition(aim.info), timeoutMs)
}

function wipe(aim, machine) {
  aim.note(`the disk of ${machine.host} is wiped`)
  aim.world.count('wiped disks')
  machine.wipe()
}

/** Whether the controller knows that the broker is gone, and needs its disk for no partition. */
function isDispensable({ metadata }, { id }) {
  const isDown = metadata.snapshot.brokerRecords.get(id).status === 'down'
  return isDown && metadata.partitions.every(({ info }) => !info.isr.includes(id))
}

/** Stories that may run beside other faults. */
export const stories = {
  /** A leader takes writes alone, is replaced, cuts them off, and leads again when they are retried. */
  async bounceLeader(aim) {
    const { leader, followers, dice } = aim
    const others = aim.machines.filter((machine) => machine !== leader)
    const healFollowers = stallBetween(aim, [leader], followers)
    await aim.sleep(aim.plan.lagMs * dice.between(0.3, 0.9))
    const cutOff = dice.shuffled(aim.applications).slice(dice.below(aim.applications.length))
    const healClients = stallBetween(aim, cutOff, others)
    if (dice.chance(0.5)) aim.expireSession(leader)
    else await aim.handLeadershipTo(aim.follower)
    await untilPartition(aim, (info) => info.leader !== leader.id)
    await aim.sleep(dice.spread(1, 500))
    healFollowers()
    await aim.sleep(500)
    await untilPartition(aim, ({ isr }) => isr.includes(leader.id))
    await aim.handLeadershipTo(leader)
    await aim.sleep(dice.spread(100, 2000))
    healClients()
  },

  /** A follower catches up, and falls behind or restarts while its admission is on its way. */
  async delayAdmission(aim) {
    const { leader, follower, dice, world } = aim
    const heal = stallBetween(aim, [leader], [follower])
    await untilPartition(aim, ({ isr }) => !isr.includes(follower.id))
    heal()
    if (!(await nextMoment(world, 'joinProposed', 3000))) return
    const release = aim.network.stall(controllerCallsOf(leader))
    const healAgain = stallBetween(aim, [leader], [follower])
    if (dice.chance(0.5)) aim.expireSession(follower)
    const callTimeoutMs = aim.plan.brokerConfig['replica.socket.timeout.ms']
    const durationMs = aim.duration() + dice.pick([0, callTimeoutMs])
    await aim.hold(`the calls of ${leader.host} to the controller stall`, release, durationMs)
    await aim.sleep(500)
    healAgain()
  },

  /** A replica that is a little behind fetches from a new leader whose watermark is held back. */
  async failOverWithStraggler(aim) {
    const { leader, dice } = aim
    const [straggler, ...inSync] = dice.shuffled(aim.followers)
    const heal = stallBetween(aim, [straggler], [leader])
    const isOut = () => !aim.info?.isr.includes(straggler.id)
    for (let left = aim.metadata.partitions.length; left > 0 && !isOut(); left--) {
      if (!(await nextMoment(aim.world, 'isrShrunk', 2 * aim.plan.lagMs))) break
    }
    // The leader now commits what the straggler lacks, and nobody hears of that.
    const healOthers = stallBetween(aim, [leader, ...inSync], inSync)
    await aim.sleep(30 * aim.plan.latencyMs)
    if (inSync.length > 0 && dice.chance(0.7)) await aim.handLeadershipTo(inSync[0])
    else aim.expireSession(leader)
    await aim.sleep(aim.duration())
    heal()
    healOthers()
  },

  /** Leaders fall in quick succession, each with writes that the next lacks. */
  async toppleLeaders(aim) {
    for (let left = aim.dice.pick([2, 3, 4]); left > 0; left--) {
      const leader = aim.machine(aim.info?.leader)
      if (leader === undefined) return
      const heal = stallBetween(aim, [leader], aim.machines)
      await aim.sleep(aim.dice.spread(20, aim.plan.lagMs))
      aim.expireSession(leader)
      await nextMoment(aim.world, 'leaderChanged', aim.plan.sessionMs)
      heal()
      await aim.sleep(aim.dice.spread(1, 600))
    }
  },

  async replaceDisk(aim) {
    const { victim } = aim
    const start = await takeDown(aim, victim, 'cutPower')
    if (start === undefined) return
    if (await aim.world.until(() => isDispensable(aim, victim), 2 * aim.plan.sessionMs)) {
      wipe(aim, victim)
    }
    start()
  },
}

/** Stories about promises that hold only if no other fault joins in. */
export const soloStories = {
  /** A follower that cannot fetch holds writes up for the lag time, and no longer. */
  async outlastFollower(aim) {
    const { leader, follower, world, partition } = aim
    const matches = between([leader.host], [follower.host])
    const heal = aim.network.stall(
      (from, to, { apiKey }) => apiKey === Fetch.key && matches(from, to),
    )
    aim.note(`${follower.host} cannot fetch from ${leader.host}`)
    await aim.sleep(1000)
    const replica = leader.replicas.find({ name: partition.topic }, partition.index)
    const end = replica.log?.durableOffset
    const findDelay = () =>
      replica.highWatermark < end && aim.info?.leader === leader.id && !replica.log.failure
        ? `${replica.name} still waits for ${follower.host}`
        : undefined
    await world.eventually('slow recovery', findDelay, aim.plan.lagMs + RECOVERY_MS)
    heal()
  },

  /** The partitions of a broker that dies have new leaders soon after its session has ended. */
  async outlastBroker(aim) {
    const { victim, metadata, world } = aim
    const start = await takeDown(aim, victim, 'cutPower')
    const findDelay = () =>
      metadata.partitions.some(({ info }) => info.leader === victim.id)
        ? `${victim.host} is dead and still leads`
        : undefined
    await world.eventually('slow recovery', findDelay, aim.plan.sessionMs + RECOVERY_MS)
    start()
  },

  /** The broker is back with an empty disk before its absence has been noticed. */
  async swapDisk(aim) {
    const start = await takeDown(aim, aim.victim, 'kill')
    wipe(aim, aim.victim)
    start()
    await aim.world.until(() => findDisorder(aim) === undefined, 30_000)
  },

  /** All lose power, and the first to come back has an empty disk. */
  async blackOutAndSwapDisk(aim) {
    const { victim, dice } = aim
    const machines = [victim, ...aim.machines.filter((machine) => machine !== victim)]
    const starts = await Promise.all(machines.map((machine) => takeDown(aim, machine, 'cutPower')))
    await aim.sleep(1.2 * aim.plan.sessionMs)
    if (aim.metadata.partitions.every(({ info }) => info.isr.length > 1)) wipe(aim, victim)
    for (const start of starts) {
      start()
      await aim.sleep(dice.spread(5, 1000))
    }
    await aim.world.until(() => findDisorder(aim) === undefined, 30_000)
  },
}
