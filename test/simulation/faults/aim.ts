import { ZOOKEEPER } from '../world/machine.js'

/** Matches what any of the hosts `from` sends to any of the hosts `to`. */
export function route(from, to) {
  return (sender, receiver) => from.includes(sender) && to.includes(receiver)
}

/** Matches both directions. */
export function between(left, right) {
  const matches = route(left, right)
  return (sender, receiver) => matches(sender, receiver) || matches(receiver, sender)
}

/** The hosts of some machines or applications. */
export function hostsOf(parties) {
  return parties.map(({ host }) => host)
}

/** What one fault works with: a partition, the brokers around it, and time. */
export class Aim {
  /** `moment` may name a partition, and the broker that something has just happened to. */
  constructor(stage, dice, moment = {}) {
    const { world, machines, metadata, applications } = stage
    Object.assign(this, stage, { dice, network: world.network, plan: world.plan })
    const { topic, index } = metadata.infoOf(moment) ? moment : dice.pick(metadata.partitions)
    this.partition = { topic, index }
    const { leader, replicas } = this.info
    this.leader = this.machine(leader) ?? this.machine(replicas[0])
    this.followers = replicas.filter((id) => id !== this.leader.id).map((id) => this.machine(id))
    this.follower = dice.pick(this.followers)
    this.controller = this.machine(metadata.controllerId) ?? dice.pick(machines)
    this.subject = this.machine(moment.id)
    const likely = [this.leader, this.leader, this.follower, this.controller, dice.pick(machines)]
    this.victim = this.subject !== undefined && dice.chance(0.5) ? this.subject : dice.pick(likely)
    this.clientHosts = hostsOf(applications)
    this.allHosts = [...hostsOf(machines), ...this.clientHosts, ZOOKEEPER.host]
  }

  /** The partition as it is stored now. */
  get info() {
    return this.metadata.infoOf(this.partition)
  }

  machine(id) {
    return this.machines.find((machine) => machine.id === id)
  }

  note(text) {
    this.world.note('FAULT', text)
  }

  sleep(delayMs) {
    return this.world.director.sleep(delayMs)
  }

  /** A moment, about as long as one of the time-outs, or well past both. */
  duration() {
    const { dice } = this
    const { sessionMs, lagMs } = this.plan
    return dice.pick([
      dice.spread(5, 500),
      lagMs * dice.between(0.8, 1.6),
      sessionMs * dice.between(0.6, 1.3),
      Math.max(sessionMs, lagMs) * dice.between(1.3, 2.2),
    ])
  }

  /** Lets a fault last, and then ends it with `heal`. */
  async hold(text, heal, durationMs = this.duration()) {
    this.note(`${text} for ${Math.round(durationMs)} ms`)
    await this.sleep(durationMs)
    heal()
  }

  expireSession({ host }) {
    this.note(`the session of ${host} expires`)
    const { process, standIn } = this.zookeeper
    process.schedule(0, () => standIn.expireSessions(({ peer }) => peer.host === host))
  }

  /** Makes `machine` the preferred replica, and has it elected if it is in sync. */
  async handLeadershipTo({ id }) {
    if (this.info === undefined) return
    const replicas = [...new Set([id, ...this.info.replicas])]
    this.ask('reassignPartitions', [{ ...this.partition, replicas }], true)
    await this.sleep(30 * this.plan.latencyMs)
    this.ask('electLeaders', 'preferred', [this.partition])
  }

  /** Has some broker ask the controller for something. A refusal is as good as success. */
  ask(operation, ...args) {
    const { process, broker } = this.dice.pick([this.controller, this.dice.pick(this.machines)])
    if (broker === undefined) return
    this.note(`${operation} ${JSON.stringify(args)}`)
    process.schedule(0, () =>
      broker.node.controller[operation](...args).catch((error) => {
        if (error.errorCode === undefined) throw error
      }),
    )
  }
}
