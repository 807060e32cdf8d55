import { randomUUID } from 'node:crypto'
import { expect, onTestFinished, vi } from 'vitest'
import { Admin } from '../../../src/index.js'
import { readWithKcat } from '../kcat.js'
import { LOAD_CLIENTS } from './clients.js'
import { Ledger } from './ledger.js'

const PARTITIONS = [0, 1, 2, 3, 4, 5]
const POLLING = { interval: 50, timeout: 60_000 }
const PROBLEMS_SHOWN = 10

/** Makes a topic with three replicas, which `clients` write and read until the test ends. */
export async function loadTopic(cluster, clients = Object.keys(LOAD_CLIENTS)) {
  const topic = new LoadedTopic(cluster)
  onTestFinished(() => topic.close())
  await topic.start(clients)
  return topic
}

class LoadedTopic {
  name = `load-${randomUUID()}`
  admin: Admin

  #cluster
  #clients = []
  #fail
  /** Rejects when a client ends unasked. */
  #failure = new Promise((_, reject) => (this.#fail = reject))

  constructor(cluster) {
    this.#cluster = cluster
    this.admin = new Admin({ brokers: cluster.address })
    this.#failure.catch(() => {})
  }

  async start(names: string[]) {
    const job = { address: this.#cluster.address, topic: this.name, partitions: PARTITIONS.length }
    await this.admin.createTopic({ name: this.name, partitions: job.partitions })
    for (const name of names) {
      const groupId = `${this.name}-${name}`
      const program = await LOAD_CLIENTS[name]({ ...job, groupId })
      const ledger = new Ledger(name)
      void program.forEachLine((line) => ledger.take(line)).then(this.#fail)
      this.#clients.push({ name, groupId, program, ledger })
    }
    await this.untilFlowing()
    await this.untilInSync()
  }

  async leaders() {
    const { partitions } = await this.admin.describeTopic({ name: this.name })
    return partitions.map(({ leader }) => leader)
  }

  async controller() {
    return (await this.admin.describeCluster()).controllerId
  }

  /** The broker that coordinates our client's group. */
  async coordinator() {
    return (await this.admin.describeGroup({ groupId: `${this.name}-Odradek` })).coordinator
  }

  /** Kills a broker, sees the others carry on, and brings it back into the ISR. */
  crash(id: number) {
    return this.#outage(id, this.#cluster.killBroker, this.#cluster.startBroker)
  }

  /** The same with a clean stop. */
  restart(id: number) {
    return this.#outage(id, this.#cluster.stopBroker, this.#cluster.startBroker)
  }

  /** The same with a process that is frozen, so that its sockets stay open. */
  hang(id: number) {
    const signal = (name) => () => process.kill(this.#cluster.pidOf(id), name)
    return this.#outage(id, signal('SIGSTOP'), signal('SIGCONT'))
  }

  /** Waits until every client has written to every partition afresh, and read and committed that. */
  async untilFlowing() {
    const marks = this.#clients.map(({ ledger }) => ledger.sentCount)
    await this.#until(() => {
      for (const [index, { name, ledger }] of this.#clients.entries()) {
        const stuck = PARTITIONS.filter(
          (each) => !(ledger.lastAcknowledged[each]?.serial >= marks[index]),
        )
        expect(stuck, `the partitions that ${name} cannot write`).toEqual([])
      }
    })
    await this.#untilConsumed(
      PARTITIONS.map((each) =>
        Math.max(...this.#clients.map(({ ledger }) => ledger.lastAcknowledged[each].offset + 1)),
      ),
    )
  }

  /** Waits until every broker is in sync for the partitions of all topics. */
  untilInSync() {
    return this.#until(async () => {
      const topics = await this.admin.describeTopics({ includeInternal: true })
      for (const { inSyncReplicas } of topics.flatMap(({ partitions }) => partitions))
        expect(inSyncReplicas.toSorted()).toEqual(this.#cluster.brokerIds)
    })
  }

  /** Stops the clients, and checks all that they were told against the log, as kcat reads it. */
  async verify() {
    await this.untilFlowing()
    for (const { program } of this.#clients) program.writeLine('stop')
    await this.#until(() => {
      for (const { name, ledger } of this.#clients)
        expect(ledger.isFinished, `whether ${name} has finished`).toBe(true)
    })
    const log = PARTITIONS.map(() => [])
    const records = await readWithKcat({ address: this.#cluster.address, topic: this.name })
    for (const { partition, offset, value } of records) log[partition][offset] = value.toString()
    await this.#untilConsumed(log.map((values) => values.length))
    for (const { name, ledger, program } of this.#clients) {
      await program.stop()
      expect(ledger.problemsWith(log).slice(0, PROBLEMS_SHOWN), `${name}'s problems`).toEqual([])
    }
  }

  async close() {
    await Promise.all([this.admin.close(), ...this.#clients.map(({ program }) => program.stop())])
  }

  async #outage(id: number, begin, end) {
    await begin(id)
    await this.untilFlowing()
    await end(id)
    await this.untilInSync()
  }

  #untilConsumed(ends: number[]) {
    const behind = (offsets) => PARTITIONS.filter((each) => !(offsets[each] >= ends[each]))
    return this.#until(async () => {
      for (const { name, ledger, groupId } of this.#clients) {
        expect(behind(ledger.readEnds), `the partitions that ${name} has not read`).toEqual([])
        const { partitions } = await this.admin.describeGroup({ groupId })
        const committed = partitions.map(({ committedOffset }) => committedOffset)
        expect(behind(committed), `the partitions that ${name} has not committed`).toEqual([])
      }
    })
  }

  #until(expectation: () => unknown) {
    return Promise.race([vi.waitFor(expectation, POLLING), this.#failure])
  }
}
