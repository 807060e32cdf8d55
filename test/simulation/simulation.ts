// One run: a cluster under load and faults, then left alone to recover, then checked.

import { startStandIn } from '../../src/controller/zookeeper/stand-in/stand-in.js'
import { compareReplicas, findDisorder, findUnsettledReplica } from './checks/convergence.js'
import { Invariants } from './checks/invariants.js'
import { attachProbes } from './checks/probes.js'
import { StoredMetadata } from './checks/stored-metadata.js'
import { Administrator } from './clients/administrator.js'
import { Committer } from './clients/committer.js'
import { GroupReader, LoneReader } from './clients/readers.js'
import { Writer } from './clients/writer.js'
import { wreakHavoc } from './faults/nemesis.js'
import { Machine, ZOOKEEPER } from './world/machine.js'
import { World } from './world/world.js'

/** Many times what a run needs. Only code that spins reaches them. */
const MAX_EVENTS = 3_000_000
const MAX_VIRTUAL_MS = 1_000_000

async function setUp(stage) {
  const { world, machines, applications } = stage
  const process = world.spawn(ZOOKEEPER.host)
  const standIn = await startStandIn(world.environmentOf(process), ZOOKEEPER)
  stage.zookeeper = { process, standIn }
  for (const machine of machines) machine.start()
  await world.eventually('no convergence', () => findDisorder(stage))
  const administrator = new Administrator(stage, 'admin')
  await world.runAs(administrator.process, () => administrator.createTopics())
  administrator.begin()
  stage.administrator = administrator
  const furthest = new Map()
  applications.push(
    administrator,
    new Committer(stage, 'committer'),
    new LoneReader(stage, 'reader'),
    new GroupReader(stage, 'member-1', furthest),
    new GroupReader(stage, 'member-2', furthest),
    new Writer(stage, 'writer-1'),
    new Writer(stage, 'writer-2'),
  )
}

async function windDown(stage) {
  const { world, machines, applications } = stage
  const findUnfinished = () => applications.map((each) => each.findUnfinished()).find(Boolean)
  await world.eventually('no convergence', () => findDisorder(stage))
  for (const application of applications) application.isStopping = true
  applications.push(new LoneReader(stage, 'latecomer'))
  await world.eventually('stuck', findUnfinished)
  for (const application of applications) await application.verify()
  for (const application of applications) await application.close()
  await world.eventually('no convergence', () => findDisorder(stage) ?? findUnsettledReplica(stage))
  await compareReplicas(stage)
  for (const machine of machines) await machine.stop()
}

/** Runs one seed to its end or its first failure. Only one may run at a time in a thread. */
export async function simulate({ seed, faults, isTraced = false }) {
  const trace = []
  const world = new World(seed, isTraced ? (line) => trace.push(line) : undefined)
  const { scheduler, plan } = world
  const machines = Array.from({ length: plan.brokerCount }, (_, at) => new Machine(world, at + 1))
  const metadata = new StoredMetadata(world)
  const invariants = new Invariants(world, machines, metadata)
  const stage = { world, machines, metadata, invariants, applications: [] }
  let isOver = false

  const onThrow = (error) => world.fail('uncaught error', `in ${scheduler.current.host}`, error)
  const afterEvent = (current) => {
    world.mix(world.now * 1000)
    for (const machine of machines) if (machine.process === current) invariants.inspect(machine)
    if (scheduler.eventCount > MAX_EVENTS || world.now > MAX_VIRTUAL_MS) {
      world.fail('stuck', `The run has not ended after ${scheduler.eventCount} events`)
    }
    return !isOver && world.failure === undefined
  }
  world.note('plan', JSON.stringify(plan))
  world.director.schedule(0, async () => {
    await setUp(stage)
    await wreakHavoc(stage, faults)
    await windDown(stage)
    isOver = true
  })
  const detachProbes = attachProbes(stage)
  process.on('unhandledRejection', onThrow).on('uncaughtException', onThrow)
  await scheduler.run(afterEvent, onThrow)
  process.off('unhandledRejection', onThrow).off('uncaughtException', onThrow)
  detachProbes()
  if (!isOver) world.fail('stuck', 'Nothing is left that could happen')

  const { failure, hash, counts, now: virtualMs } = world
  return { seed, failure, hash, counts, virtualMs, events: scheduler.eventCount, trace }
}
