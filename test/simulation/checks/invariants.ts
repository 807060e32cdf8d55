import { NO_LEADER } from '../../../src/controller/metadata-image.js'
import { History } from './history.js'

/** The rules that hold after every event, so that a broken one shows before a record is lost. */
export class Invariants {
  #world
  #machines
  #metadata
  #histories = new Map()
  /** What was last seen of each `Partition`. */
  #seen = new WeakMap()

  constructor(world, machines, metadata) {
    this.#world = world
    this.#machines = machines
    this.#metadata = metadata
    metadata.onCommit = () => metadata.partitions.forEach((each) => this.#checkIsr(each))
  }

  /** Of a partition of a topic that exists, or of the deleted one with `topicId`. */
  historyOf({ topic, index, topicId = this.#metadata.snapshot.topics.get(topic).id }) {
    const key = `${topicId}/${index}`
    if (!this.#histories.has(key)) {
      const config = this.#metadata.snapshot.topics.get(topic)?.config
      const isCompacted = config?.['cleanup.policy'] === 'compact'
      this.#histories.set(key, new History(`${topic}[${index}]`, isCompacted))
    }
    return this.#histories.get(key)
  }

  /** Looks at what an event has done to the replicas of `machine`. */
  inspect(machine) {
    const { replicas } = machine
    for (const ref of replicas?.image.topics.values() ?? []) {
      for (const partition of replicas.topic(ref)?.partitions ?? []) {
        if (partition !== undefined) this.#inspectReplica(machine, partition)
      }
    }
  }

  /** Follows one call of `Partition.append`. */
  watchAppend(machine, partition, batch) {
    const { log, name, leaderEpoch } = partition
    const history = this.historyOf(partition.identity)
    const { appendedOffset } = log
    const { recordCount } = batch
    let appended
    let isAcknowledged = false
    const checkAcknowledgement = () => {
      if (!isAcknowledged || appended === undefined) return
      this.#inspectReplica(machine, partition)
      const { offset, epoch } = appended
      const what = `${machine.host} acknowledged offset ${offset} of ${name}`
      const record = history.committed[offset]
      const mayBeGone =
        record !== undefined && (epoch === undefined || history.isSuperseded(offset))
      if (!mayBeGone && record?.leaderEpoch !== (epoch ?? -1)) {
        this.#world.fail('false acknowledgement', `${what}, which is not committed as written`)
      }
      const copies = [...history.reached.values()].filter((end) => end > offset).length
      if (copies < this.#world.plan.minInSync) {
        this.#world.fail('too few copies', `${what}, which only ${copies} broker has had`)
      }
    }
    return {
      onAppended: (baseOffset) => {
        if (log.appendedOffset > appendedOffset) history.noteWritten(batch)
        if ((history.writers.get(leaderEpoch) ?? machine.process) !== machine.process) {
          this.#world.fail('two leaders in one epoch', `${name} in epoch ${leaderEpoch}`)
        }
        history.writers.set(leaderEpoch, machine.process)
        const offset = baseOffset + recordCount - 1
        appended = { offset, epoch: offset < log.startOffset ? undefined : log.epochAt(offset) }
        checkAcknowledgement()
      },
      onAcknowledged: () => {
        isAcknowledged = true
        checkAcknowledgement()
      },
    }
  }

  /** A leader has said where its partition ends. */
  checkLatest({ host }, { identity, name, leaderEpoch }, offset) {
    const { committed, staleLatest } = this.historyOf(identity)
    if (offset >= committed.length) return
    if (this.#metadata.infoOf(identity)?.leaderEpoch !== leaderEpoch) staleLatest.add(offset)
    else
      this.#world.fail('latest fell', `${host} ends ${name} at ${offset}, not ${committed.length}`)
  }

  #inspectReplica(machine, partition) {
    const { highWatermark, log } = partition
    const { durableOffset, startOffset } = log
    const seen = this.#seen.get(partition)
    if (
      seen?.highWatermark === highWatermark &&
      seen.durableOffset === durableOffset &&
      seen.startOffset === startOffset
    ) {
      return
    }
    this.#seen.set(partition, { highWatermark, durableOffset, startOffset })
    const history = this.historyOf(partition.identity)
    history.reached.set(machine.id, Math.max(history.reached.get(machine.id) ?? 0, durableOffset))
    history.startOffset = Math.max(history.startOffset, startOffset)
    this.#checkCommitted(machine, partition, history, seen?.highWatermark ?? 0)
    if (startOffset > history.committed.length) {
      this.#world.fail(
        'deleted too much',
        `${machine.host} starts ${history.name} at ${startOffset}`,
      )
    }
    if (durableOffset < seen?.durableOffset) {
      this.#world.count('truncations')
      this.#world.moments.emit('truncated', { ...partition.identity, id: machine.id })
    }
    this.#checkIsr(partition.identity)
  }

  /** All below a replica's watermark is committed, and is what any other has shown there. */
  #checkCommitted({ host }, { highWatermark, log }, history, checkedOffset) {
    const { committed, name } = history
    for (let offset = Math.max(checkedOffset, log.startOffset); offset < highWatermark; offset++) {
      const leaderEpoch = log.epochAt(offset)
      const isSame =
        offset < committed.length
          ? this.#agrees(log, history, offset)
          : offset === committed.length && history.commitNext(leaderEpoch)
      if (isSame) continue
      const other = committed[offset]?.leaderEpoch
      const text = `${host} has offset ${offset} of ${name} from epoch ${leaderEpoch}, not ${other}`
      return this.#world.fail('two values at one offset', text)
    }
  }

  /** A log need not know the epoch of a record that it may no longer have. */
  #agrees(log, history, offset) {
    if (offset < log.startOffset || history.isSuperseded(offset)) return true
    return log.epochAt(offset) === history.committed[offset].leaderEpoch
  }

  /** Whoever may be elected has durably all that is committed. */
  #checkIsr({ topic, topicId, index }) {
    if (this.#metadata.snapshot.topics.get(topic)?.id !== topicId) return
    const { isr, leader, isrDirectories } = this.#metadata.infoOf({ topic, index })
    const history = this.historyOf({ topic, topicId, index })
    const end = history.committed.length
    for (const { id, host, replicas } of this.#machines) {
      // A process is checked once it has read its disk.
      const log = replicas?.topic({ id: topicId })?.partitions[index]?.log
      if (log === undefined || !isr.includes(id) || end === 0) continue
      const { directoryId } = replicas.directory.identity
      if (leader === NO_LEADER && isrDirectories[id] !== directoryId) continue
      if (log.durableOffset >= end && this.#agrees(log, history, end - 1)) continue
      const text = `${host} is in the ISR of ${history.name} and lacks offset ${end - 1}`
      this.#world.fail('ISR member behind', `${text}. Its log ends at ${log.durableOffset}`)
    }
  }
}
