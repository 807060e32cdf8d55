import { replayCommits } from '../../../src/controller/commit-log.js'
import { EMPTY_SNAPSHOT, NO_LEADER } from '../../../src/controller/metadata-image.js'
import { Path } from '../../../src/controller/zookeeper/layout.js'

const COMMIT_PATH = new RegExp(`^${Path.LOG}/(\\d+)$`)

function describe({ leader, leaderEpoch, partitionEpoch, isr, replicas, reassignment }) {
  const move = reassignment === undefined ? '' : `, moving to ${reassignment.to}`
  return `leader ${leader}, epochs ${leaderEpoch}/${partitionEpoch}, ISR ${isr} of ${replicas}${move}`
}

/** The metadata as ZooKeeper has it at this instant, and the rules that each commit must keep. */
export class StoredMetadata {
  snapshot = EMPTY_SNAPSHOT
  /** Called after each commit. */
  onCommit = () => {}
  #world
  #tree

  constructor(world) {
    this.#world = world
  }

  /** The id of the broker that holds the controller's node, if any does. */
  get controllerId() {
    const node = this.#tree?.get(Path.CONTROLLER)
    return node && JSON.parse(node.data).id
  }

  /** Every partition, as `{ topic, topicId, index, name, info }`. */
  get partitions() {
    return [...this.snapshot.topics.values()].flatMap(({ name: topic, id: topicId, partitions }) =>
      partitions.map((info, index) => ({
        topic,
        topicId,
        index,
        name: `${topic}[${index}]`,
        info,
      })),
    )
  }

  infoOf({ topic, index }) {
    return this.snapshot.topics.get(topic)?.partitions[index]
  }

  /** Takes in a transaction that ZooKeeper has applied. */
  noteWrite(tree, steps) {
    this.#tree = tree
    for (const { kind, path, data } of steps) {
      if (kind !== 'create') continue
      const [, version] = COMMIT_PATH.exec(path) ?? []
      if (version !== undefined) this.#noteCommit(Number(version), data)
      if (path === Path.CONTROLLER) this.#world.moments.emit('elected', JSON.parse(data))
    }
  }

  #noteCommit(version, data) {
    const world = this.#world
    const lineLength = data.indexOf('\n') + 1
    const { id, isWhole } = JSON.parse(data.subarray(0, lineLength))
    const epoch = this.#tree.get(Path.EPOCH).stat.version
    if (Number.parseInt(id) !== epoch) {
      world.fail('deposed controller', `Commit ${id} was stored in controller epoch ${epoch}`)
    }
    const before = this.snapshot
    const commit = { isWhole, payload: data.subarray(lineLength) }
    this.snapshot = replayCommits(before, [commit], version)
    for (const [id, record] of this.snapshot.brokerRecords) {
      if (record === before.brokerRecords.get(id)) continue
      world.note('metadata', `broker ${id} is ${record.status} in epoch ${record.epoch}`)
    }
    for (const partition of this.partitions) {
      const topic = before.topics.get(partition.topic)
      const previous =
        topic?.id === partition.topicId ? topic.partitions[partition.index] : undefined
      if (partition.info !== previous) this.#noteChange(partition, previous)
    }
    this.onCommit()
  }

  #noteChange({ topic, index, name, info }, previous) {
    const world = this.#world
    const { leader, isr, replicas, leaderEpoch } = info
    const fail = (check) => world.fail(check, `${name} has ${describe(info)}`)
    world.note('metadata', `${name}: ${describe(info)}`)
    if (isr.length === 0) fail('empty ISR')
    if (!isr.every((id) => replicas.includes(id))) fail('ISR outside the replicas')
    if (leader !== NO_LEADER && !isr.includes(leader)) fail('leader outside the ISR')
    if (previous === undefined) return
    if (leaderEpoch < previous.leaderEpoch + (leader === previous.leader ? 0 : 1)) {
      fail('two leaders in one epoch')
    }
    if (leader !== previous.leader && leader !== NO_LEADER) {
      world.count('leader changes')
      world.moments.emit('leaderChanged', { topic, index, id: leader })
    } else if (isr.length < previous.isr.length) {
      world.moments.emit('isrShrunk', { topic, index, id: leader })
    }
  }
}
