import { ZooKeeperClient } from '../../../src/controller/zookeeper/client/client.js'
import { Path } from '../../../src/controller/zookeeper/layout.js'
import { ZOOKEEPER } from '../world/machine.js'
import { route } from './aim.js'

/** What operators do to a running cluster. */
export const operatorFaults = {
  async reassign(aim) {
    const { dice, partition, administrator } = aim
    const ids = dice.shuffled(aim.machines.map(({ id }) => id))
    const move = administrator.reassign(partition, ids.slice(0, dice.pick([2, 3, 3, 4])))
    await aim.sleep(dice.spread(2, 1000))
    if (dice.chance(0.4)) await administrator.reassign(partition, null)
    else if (dice.chance(0.5)) await administrator.electPreferredLeaders()
    await move
  },

  moveLeader: (aim) => aim.handLeadershipTo(aim.follower),

  /** Forces an election by deleting the controller's node. The controller may be slow to hear. */
  async deposeController(aim) {
    const { world, controller } = aim
    const process = world.spawn('operator')
    const client = new ZooKeeperClient({
      connect: `${ZOOKEEPER.host}:${ZOOKEEPER.port}`,
      sessionTimeoutMs: 10_000,
      connectionTimeoutMs: 10_000,
      logger: world.loggerOf(process),
      ...world.environmentOf(process),
    })
    const heal = aim.network.stall(route([controller.host], [ZOOKEEPER.host]))
    aim.note(`${controller.host} is deposed, while its writes wait`)
    // There may be no controller.
    await world.runAs(process, () => client.tree.write({ delete: Path.CONTROLLER }).catch(() => {}))
    await aim.sleep(aim.dice.spread(1, 500))
    heal()
    await world.runAs(process, () => client.close())
  },
}
