import { CallController } from '../../../src/protocol/apis/between-brokers.js'
import { ZOOKEEPER } from '../world/machine.js'
import { between, hostsOf, route } from './aim.js'

/** Matches the connections on which `host` calls the controller, whichever broker that is. */
export function controllerCallsOf({ host }) {
  return (from, _, { apiKey }) => from === host && apiKey === CallController.key
}

/** Breaks the links between two sets of hosts, in one of the ways in which links break. */
async function sever(aim, left, right) {
  const { network, dice } = aim
  const [from, to] = dice.shuffled([left, right])
  const both = between(left, right)
  const name = (hosts) => (hosts.length > 5 ? 'all' : hosts.join('+'))
  const [sender, receiver] = [name(from), name(to)]
  const way = dice.pick(['cut', 'stall', 'stall', 'oneWay', 'lose', 'slow'])
  if (way === 'cut') return aim.hold(`${sender} is cut from ${receiver}`, network.cut(both))
  if (way === 'stall') return aim.hold(`${sender} and ${receiver} stall`, network.stall(both))
  if (way === 'slow') {
    const heal = network.slow(both, dice.spread(20, 800))
    return aim.hold(`${sender} and ${receiver} are slow`, heal)
  }
  const heal = network.stall(route(from, to))
  if (way === 'oneWay') return aim.hold(`${sender} stalls towards ${receiver}`, heal)
  return aim.hold(`what ${sender} sends to ${receiver} is lost`, () => {
    network.reset(both)
    heal()
  })
}

/** Faults of links. Each resolves once it is over. */
export const networkFaults = {
  isolateBroker: (aim) => sever(aim, [aim.victim.host], aim.allHosts),
  severZooKeeper: (aim) => sever(aim, [aim.victim.host], [ZOOKEEPER.host]),
  severZooKeeperForAll: (aim) => sever(aim, hostsOf(aim.machines), [ZOOKEEPER.host]),
  severFollower: (aim) => sever(aim, [aim.leader.host], [aim.follower.host]),
  severFollowers: (aim) => sever(aim, [aim.leader.host], hostsOf(aim.followers)),
  severClients: (aim) => sever(aim, [aim.victim.host], aim.clientHosts),
  severAnyPair: (aim) => sever(aim, [aim.victim.host], [aim.dice.pick(aim.allHosts)]),

  splitCluster(aim) {
    const hosts = aim.dice.shuffled(aim.allHosts)
    return sever(aim, hosts.splice(0, hosts.length / 2), hosts)
  },

  delayControllerCalls(aim) {
    const heal = aim.network.stall(controllerCallsOf(aim.leader))
    return aim.hold(`the calls of ${aim.leader.host} to the controller stall`, heal)
  },

  async resetConnections(aim) {
    aim.note(`the connections of ${aim.victim.host} are reset`)
    aim.network.reset(between([aim.victim.host], aim.allHosts))
  },
}
