import { systemError } from '../../storage/simulated-disk.js'

/** Takes `machine` down in one of three ways. Resolves to the way to start it, if it was free. */
export async function takeDown(aim, machine, way) {
  if (machine.isTaken || (way === 'stop' && machine.broker === undefined)) return undefined
  machine.isTaken = true
  aim.note(`${way} ${machine.host}`)
  const restorePower = await machine[way]()
  return () => {
    restorePower?.()
    machine.start()
  }
}

async function restart(aim, machine, way, durationMs = aim.duration()) {
  const start = await takeDown(aim, machine, way)
  if (start === undefined) return
  await aim.sleep(durationMs)
  start()
}

/** Faults of processes and disks. Each resolves once it is over. */
export const brokerFaults = {
  kill: (aim) => restart(aim, aim.victim, 'kill'),
  cutPower: (aim) => restart(aim, aim.victim, 'cutPower'),
  stop: (aim) => restart(aim, aim.victim, 'stop'),
  expireSession: async (aim) => aim.expireSession(aim.victim),

  cutPowerForAll(aim) {
    const durationMs = aim.duration()
    const restartOne = (machine) =>
      restart(aim, machine, 'cutPower', durationMs + aim.dice.spread(1, 1000))
    return Promise.all(aim.machines.map(restartOne))
  },

  async pause(aim) {
    const { host, process } = aim.victim
    if (process !== undefined) await aim.hold(`${host} is paused`, process.pause())
  },

  async pauseClient(aim) {
    const { host, process } = aim.dice.pick(aim.applications)
    await aim.hold(`${host} is paused`, process.pause())
  },

  slowDisk(aim) {
    const { victim } = aim
    victim.diskSlowness = aim.dice.spread(10, 1000) / aim.plan.syncMs
    return aim.hold(`the disk of ${victim.host} is slow`, () => (victim.diskSlowness = 1))
  },

  fillDisk(aim) {
    const { victim } = aim
    const { disk } = victim
    disk.freeBytes = aim.dice.below(500)
    return aim.hold(`the disk of ${victim.host} is full`, () => (disk.freeBytes = Infinity))
  },

  /** The log goes offline, and stays so until an operator restarts the broker. */
  async failSync(aim) {
    const { victim, dice } = aim
    const { process } = victim
    const disarm = victim.disk.trap(
      dice.pick(['sync', 'sync', 'syncDirectory']),
      /./,
      ({ path }) => {
        disarm()
        aim.note(`a sync of ${path} fails on ${victim.host}`)
        victim.hasDiskFailed = true
        throw systemError('EIO', 'fsync')
      },
    )
    await aim.sleep(aim.duration())
    disarm()
    if (victim.process !== process || !victim.hasDiskFailed) return
    const ways = victim.broker === undefined ? ['kill'] : ['kill', 'stop', 'cutPower']
    await restart(aim, victim, dice.pick(ways))
  },
}
