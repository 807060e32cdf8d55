import { Consumer } from '../../../src/client/consumer/consumer.js'
import { OffsetCommit } from '../../../src/protocol/apis/offset-commit.js'
import { Topic } from '../world/plan.js'
import { Application } from './application.js'

const TARGET = { topic: Topic.plain, partition: 0 }

/** Commits rising offsets, and checks that one that was acknowledged is read back. */
export class Committer extends Application {
  #consumer
  #acknowledged
  /** Commits with a request that was never answered, and so may take effect at any later time. */
  #inDoubt = new Set()

  constructor(stage, host) {
    super(stage, host)
    const options = { groupId: 'committer', enableAutoCommit: false, defaultApiTimeoutMs: 10_000 }
    const consumer = (this.#consumer = this.connect(Consumer, options))
    let offset = 0
    let requests = 0
    this.world.network.onRequest = (from, apiKey) => {
      if (from === host && apiKey === OffsetCommit.key) requests++
    }
    this.process.schedule(0, () => consumer.assign([{ ...TARGET, offset: 0 }]))
    this.repeat(500, async () => {
      if (this.dice.chance(0.5)) return this.#readBack()
      offset++
      requests = 0
      const isDone = await this.attempt('commit', () => consumer.commit([{ ...TARGET, offset }]))
      if (!isDone || requests > 1) this.#inDoubt.add(offset)
      if (!isDone) return
      this.#acknowledged = offset
      this.world.count('offset commits')
    })
  }

  async verify() {
    const isRead = await this.world.runAs(this.process, () => this.#readBack())
    if (!isRead) this.world.fail('stuck', `${this.host} cannot read its offset`)
  }

  async #readBack() {
    const found = await this.attempt('read its offset', () => this.#consumer.committed([TARGET]))
    const offset = found?.[0]?.offset
    if (found !== undefined && offset !== this.#acknowledged && !this.#inDoubt.has(offset)) {
      this.world.fail('lost commit', `Offset ${this.#acknowledged} was read back as ${offset}`)
    }
    return found !== undefined
  }
}
