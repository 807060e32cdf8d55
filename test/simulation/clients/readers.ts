import { Consumer } from '../../../src/client/consumer/consumer.js'
import { Topic } from '../world/plan.js'
import { Application } from './application.js'

const GROUP_ID = 'readers'

/** Reads, and checks that each record is the next one that was committed. */
class Reader extends Application {
  /** By history, the offset after the last record that was read. */
  positions = new Map()

  read(options) {
    const { world } = this
    const consumer = this.connect(Consumer, {
      maxPartitionFetchBytes: this.dice.pick([500, 1_000_000]),
      fetchMaxWaitMs: this.dice.pick([500, 2000, 2000]),
      ...options,
    })
    consumer.on('offsetReset', (event) => {
      if (event.topic === Topic.trimmed && event.reason === 'outOfRange' && event.missed > 0) return
      world.fail('consumer jump', `${this.host} was reset: ${JSON.stringify(event)}`)
    })
    this.process.schedule(0, () =>
      consumer
        .run((record) => this.#check(record))
        .catch((error) => world.fail('client error', `${this.host} has stopped`, error)),
    )
    return consumer
  }

  historyOf({ topic, partition }) {
    return this.stage.invariants.historyOf({ topic, index: partition })
  }

  /** The first partition of `topics` that has records after the position that `positions` has. */
  findUnread(topics, positions) {
    for (const partition of this.stage.metadata.partitions) {
      if (!topics.includes(partition.topic)) continue
      const history = this.stage.invariants.historyOf(partition)
      const problem = history.problemWithGap(positions.get(history) ?? 0, history.committed.length)
      if (problem !== undefined) return `For ${this.host}, ${problem}`
    }
    return undefined
  }

  #check(record) {
    const history = this.historyOf(record)
    const { offset } = record
    const position = this.positionBefore(history, offset)
    const problem = history.problemWith({ offset, value: record.value.toString() }, position)
    if (problem !== undefined) this.world.fail('consumer jump', `For ${this.host}, ${problem}`)
    this.positions.set(history, offset + 1)
  }
}

/** Reads every topic from its start, without a group. */
export class LoneReader extends Reader {
  constructor(stage, host) {
    super(stage, host)
    this.read({ topics: Object.values(Topic) })
  }

  positionBefore(history) {
    return this.positions.get(history) ?? 0
  }

  findUnfinished() {
    return this.findUnread(Object.values(Topic), this.positions)
  }
}

/** A member of a group. After a rebalance it may go back, but never past what nobody has read. */
export class GroupReader extends Reader {
  #furthest

  /** The members share `furthest`, the positions that any of them has reached. */
  constructor(stage, host, furthest) {
    super(stage, host)
    this.#furthest = furthest
    this.read({
      topics: [Topic.plain],
      groupId: GROUP_ID,
      sessionTimeoutMs: this.dice.pick([3000, 10_000]),
      maxPollIntervalMs: 10_000,
      onPartitionsAssigned: (partitions) => {
        for (const partition of partitions) this.positions.delete(this.historyOf(partition))
      },
    })
  }

  positionBefore(history, offset) {
    const furthest = this.#furthest.get(history) ?? 0
    this.#furthest.set(history, Math.max(furthest, offset + 1))
    return this.positions.get(history) ?? Math.min(furthest, offset)
  }

  findUnfinished() {
    return this.findUnread([Topic.plain], this.#furthest)
  }
}
