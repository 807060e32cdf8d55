// What must become true of the brokers once the faults have stopped.

import { wholeBatches } from '../../../src/records/batch.js'
import { DATA_DIR } from '../world/machine.js'
import { recordsOf } from './history.js'

/** Why the cluster is not yet whole, with full ISRs under preferred leaders, if it is not. */
export function findDisorder({ machines, metadata }) {
  for (const { host, broker } of machines) {
    if (broker?.node.membership.servingSince === undefined) return `${host} is not serving`
    if (broker.node.image.version < metadata.snapshot.version) return `${host} has old metadata`
  }
  for (const { name, info } of metadata.partitions) {
    if (info.reassignment !== undefined) return `${name} is still being moved`
    if (info.isr.length < info.replicas.length) return `${name} has only ${info.isr} in sync`
    if (info.leader !== info.replicas[0]) return `${name} is not led by its preferred replica`
  }
  return undefined
}

/** A crash can leave a directory that has neither records nor a topic. No start removes that. */
function holdsSegments(disk, name) {
  const isDirectory = /[-.]\d+$/.test(name)
  return isDirectory && disk.namesIn(`${DATA_DIR}/${name}`).some((file) => file.endsWith('.log'))
}

/** Why the disks do not yet hold just what they should, if they do not. */
export function findUnsettledReplica({ machines, metadata, invariants }) {
  for (const { id, host, disk, replicas } of machines) {
    const held = metadata.partitions.filter(({ info }) => info.replicas.includes(id))
    for (const partition of held) {
      const { highWatermark, log } = replicas.find({ id: partition.topicId }, partition.index)
      const end = invariants.historyOf(partition).committed.length
      if (highWatermark === end && log.durableOffset === end) continue
      return `${host} has ${partition.name} at ${highWatermark}/${log.durableOffset}, not ${end}`
    }
    const names = held.map(({ topic, index }) => `${topic}-${index}`)
    const stray = disk
      .namesIn(DATA_DIR)
      .find((name) => !names.includes(name) && holdsSegments(disk, name))
    if (stray !== undefined) return `${host} still has ${stray}`
  }
  return undefined
}

async function problemWithReplica({ log, highWatermark }, history) {
  let position = log.startOffset
  for (let offset = position; offset < highWatermark;) {
    const limits = { endOffset: highWatermark, maxBytes: 1_000_000, atLeastOneBatch: true }
    const { bytes, nextOffset } = await log.read(offset, limits)
    for (const record of wholeBatches(bytes).flatMap(recordsOf)) {
      if (record.offset < offset) continue
      const problem = history.problemWith(record, position)
      if (problem !== undefined) return problem
      position = record.offset + 1
    }
    if (nextOffset === offset) break
    offset = nextOffset
  }
  return history.problemWithGap(position, highWatermark)
}

/** Reads every replica from its disk, and compares it with what was committed. */
export async function compareReplicas({ world, machines, metadata, invariants }) {
  for (const partition of metadata.partitions) {
    for (const { id, host, process, replicas } of machines) {
      if (!partition.info.replicas.includes(id)) continue
      const replica = replicas.find({ id: partition.topicId }, partition.index)
      const history = invariants.historyOf(partition)
      const problem = await world.runAs(process, () => problemWithReplica(replica, history))
      if (problem !== undefined) world.fail('replicas differ', `On ${host}, ${problem}`)
    }
  }
}
