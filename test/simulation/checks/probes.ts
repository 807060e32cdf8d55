// Lets the checks see inside the real code. A probe changes neither an argument nor a result.

import { Partition } from '../../../src/broker/partition.js'
import { Replicas } from '../../../src/broker/replicas.js'
import { Replication } from '../../../src/broker/replication/replication.js'
import { NodeTree } from '../../../src/controller/zookeeper/stand-in/node-tree.js'
import { ZooKeeperStore } from '../../../src/controller/zookeeper/zookeeper-store.js'

/** Attaches the probes to one run. Returns the way to take them off. */
export function attachProbes({ world, machines, metadata, invariants }) {
  const removals = []
  const running = () => machines.find(({ process }) => process === world.scheduler.current)

  function probe({ prototype }, name, around) {
    const original = prototype[name]
    if (original === undefined) throw new Error(`There is no method ${name} to probe.`)
    prototype[name] = function (...args) {
      return around(this, (...given) => original.apply(this, given), ...args)
    }
    removals.push(() => (prototype[name] = original))
  }

  probe(NodeTree, 'transact', (tree, transact, steps, ...rest) => {
    const outcome = transact(steps, ...rest)
    if (outcome.events.length > 0) metadata.noteWrite(tree, steps)
    return outcome
  })
  probe(Replicas, 'apply', (replicas, apply, ...args) => {
    running().replicas = replicas
    return apply(...args)
  })
  probe(Partition, 'append', (partition, append, batch, needsAllReplicas, settle) => {
    const watcher = invariants.watchAppend(running(), partition, batch)
    const baseOffset = append(batch, needsAllReplicas, (error) => {
      if (error === undefined && needsAllReplicas) watcher.onAcknowledged()
      settle(error)
    })
    watcher.onAppended(baseOffset)
    return baseOffset
  })
  probe(Partition, 'latestOffset', (partition, latestOffset) => {
    const offset = latestOffset()
    invariants.checkLatest(running(), partition, offset)
    return offset
  })
  probe(Replication, 'propose', (_, propose, leadership) => {
    const { topic, index, isr, joining } = leadership.proposal
    const machine = running()
    world.note(machine.host, `proposes the ISR ${isr} for ${topic}[${index}]`)
    const moment = joining.length > 0 ? 'joinProposed' : 'shrinkProposed'
    world.moments.emit(moment, { topic, index, id: joining[0]?.id ?? machine.id })
    return propose(leadership)
  })
  probe(ZooKeeperStore, 'commit', (_, commit, ...args) => {
    world.moments.emit('commitSent', { id: running().id })
    return commit(...args)
  })
  return () => removals.forEach((remove) => remove())
}
