import { Producer } from '../../../src/client/producer/producer.js'
import { Topic } from '../world/plan.js'
import { Application } from './application.js'

const KEY_COUNT = 12

/** Sends unique values, and holds what was committed against what it was told of each. */
export class Writer extends Application {
  /** By value, in the order of sending. */
  #sends = new Map()
  #unsettled = 0

  constructor(stage, host) {
    super(stage, host)
    const { topics, sendEveryMs, deliveryTimeoutMs } = this.world.plan
    const { dice } = this
    const producer = this.connect(Producer, {
      deliveryTimeoutMs,
      maxBlockMs: deliveryTimeoutMs,
      batchSize: dice.pick([300, 16_384]),
      lingerMs: dice.pick([0, 0, 5]),
      maxInFlight: dice.pick([1, 5, 5]),
    })
    this.targets = topics.flatMap(({ name, partitions }) =>
      Array.from({ length: partitions }, (_, index) => ({ topic: name, index })),
    )
    this.repeat(sendEveryMs, async () => {
      // A fault does most harm to a partition that is being written to.
      const { topic, index } = (dice.chance(0.6) && stage.hotPartition) || {}
      const hot = this.targets.find((each) => each.topic === topic && each.index === index)
      const target = hot ?? dice.pick(this.targets)
      for (let left = dice.pick([1, 1, 2, 6]); left > 0; left--) {
        this.#send(producer, target)
        if (dice.chance(0.3)) await this.process.sleep(dice.spread(0.1, 10))
      }
    })
  }

  findUnfinished() {
    if (this.#unsettled > 0) return `${this.host} has ${this.#unsettled} sends without an outcome`
    return super.findUnfinished()
  }

  async verify() {
    const fail = (check, text) => this.world.fail(check, text)
    for (const target of this.targets) {
      const { committed, name } = this.stage.invariants.historyOf(target)
      let previous
      for (const { value, offset } of committed) {
        const send = this.#sends.get(value)
        if (send === undefined) continue
        const what = `${value} at offset ${offset} of ${name}`
        if (send.isCommitted) fail('duplicate', what)
        if (send.target !== target) fail('wrong partition', what)
        if (send.outcome === 'absent') fail('failed send stored', what)
        if (send.number < previous?.number) fail('out of order', what)
        send.isCommitted = true
        previous = send
      }
    }
  }

  #send(producer, target) {
    const { world, dice } = this
    const { topic, index: partition } = target
    const send = { target, number: this.#sends.size }
    const value = `${this.host}:${send.number}`
    const key = topic === Topic.compacted ? `key-${dice.below(KEY_COUNT)}` : null
    const headers = { padding: 'x'.repeat(dice.below(150)) }
    this.#sends.set(value, send)
    this.#unsettled++
    producer.send({ topic, partition, key, value, headers }, (error, { offset }) => {
      if (send.outcome !== undefined) world.fail('two outcomes', value)
      this.#unsettled--
      send.outcome = error?.outcome ?? 'acknowledged'
      world.count(`sends ${send.outcome}`)
      if (error !== null) {
        world.note(this.host, `${value} is ${send.outcome}`, { error })
        // A batch that has run out of time may take those behind it along.
        if (error.code === 'TIMED_OUT') target.hasTimedOut = true
        // A replica that began at a later start offset does not know the producers from before.
        const isForgotten = topic === Topic.trimmed && error.code === 'UNKNOWN_PRODUCER_ID'
        if (!target.hasTimedOut && !isForgotten) world.fail('client error', value, error)
        return
      }
      const { committed, name } = this.stage.invariants.historyOf(target)
      if (committed[offset]?.value === value) return
      world.fail(
        'lost record',
        `${value} was acknowledged at ${offset} of ${name}, and is not there`,
      )
    })
  }
}
