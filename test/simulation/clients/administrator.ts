import { Admin } from '../../../src/client/admin/admin.js'
import { Producer } from '../../../src/client/producer/producer.js'
import { FLEETING_TOPIC, Topic } from '../world/plan.js'
import { Application } from './application.js'

const TRIMMED = { topic: Topic.trimmed, partition: 0 }

/** Watches where partitions end, deletes records, and creates, fills and deletes a topic. */
export class Administrator extends Application {
  #admin
  #latest = new Map()
  #deletedBefore = 0

  constructor(stage, host) {
    super(stage, host)
    this.#admin = this.connect(Admin, { defaultApiTimeoutMs: 5000 })
  }

  /** Creates the topics of the plan. */
  async createTopics() {
    for (const topic of this.world.plan.topics) await this.#admin.createTopic(topic)
  }

  begin() {
    this.repeat(600, () => this.#checkLatest())
    if (this.dice.chance(0.6)) this.repeat(3000, () => this.#deleteRecords())
    if (this.dice.chance(0.6)) return
    const timeoutMs = this.world.plan.requestTimeoutMs + 1000
    const producer = this.connect(Producer, { deliveryTimeoutMs: timeoutMs, maxBlockMs: 1000 })
    this.repeat(1500, () => this.#churn(producer))
  }

  /** Starts to move a partition, or with null calls that off. */
  reassign({ topic, index: partition }, replicas) {
    const call = () =>
      this.#admin.reassignPartitions({ partitions: [{ topic, partition, replicas }] })
    return this.#operate(`move ${topic}[${partition}] to ${replicas}`, call)
  }

  electPreferredLeaders() {
    return this.#operate('elect leaders', () => this.#admin.electLeaders({}))
  }

  async verify() {
    const [{ offset }] = await this.world.runAs(this.process, () =>
      this.#admin.listOffsets({ partitions: [TRIMMED], at: 'earliest' }),
    )
    if (offset >= this.#deletedBefore) return
    const text = `${Topic.trimmed} starts at ${offset}, after a deletion before ${this.#deletedBefore}`
    this.world.fail('deleted records are back', text)
  }

  /** The topic may have been deleted, and a move may leave out all who are in sync. */
  #operate(what, call) {
    const refusals = ['UNKNOWN_TOPIC_OR_PARTITION', 'INVALID_REPLICA_ASSIGNMENT']
    this.world.note('FAULT', what)
    return this.world.runAs(this.process, () => this.attempt(what, call, refusals))
  }

  async #checkLatest() {
    const options = { topics: [this.dice.pick(Object.values(Topic))], at: 'latest' }
    const ends = await this.attempt('list offsets', () => this.#admin.listOffsets(options))
    for (const { topic, partition: index, offset } of ends ?? []) {
      const history = this.stage.invariants.historyOf({ topic, index })
      const before = this.#latest.get(history) ?? 0
      if (offset < before && !history.staleLatest.has(offset)) {
        this.world.fail('latest fell', `${history.name} went from ${before} to ${offset}`)
      }
      this.#latest.set(history, Math.max(before, offset))
    }
  }

  async #deleteRecords() {
    const history = this.stage.invariants.historyOf({ topic: Topic.trimmed, index: 0 })
    const offset = Math.max(0, (this.#latest.get(history) ?? 0) - this.dice.pick([0, 1, 10]))
    const options = { partitions: [TRIMMED], before: { offset } }
    // A leader that has been replaced may not have that much.
    const call = () => this.#admin.deleteRecords(options)
    if (!(await this.attempt('delete records', call, ['OFFSET_OUT_OF_RANGE']))) return
    this.#deletedBefore = Math.max(this.#deletedBefore, offset)
    this.world.count('record deletions')
  }

  async #churn(producer) {
    const name = FLEETING_TOPIC
    const topic = { name, partitions: 2, replicationFactor: 2, ifNotExists: true }
    const create = () => this.#admin.createTopic(topic)
    if (!(await this.attempt('create a topic', create, ['INVALID_REPLICATION_FACTOR']))) return
    await Promise.allSettled(
      [0, 1].map((partition) => producer.send({ topic: name, partition, value: 'fleeting' })),
    )
    await this.process.sleep(this.dice.spread(1, 3000))
    const remove = () => this.#admin.deleteTopic({ name, ifExists: true })
    if (await this.attempt('delete a topic', remove)) this.world.count('topic deletions')
  }
}
