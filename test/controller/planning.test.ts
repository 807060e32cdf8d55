import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { planRebalance } from '../../src/controller/leadership-planning.js'
import { planMembership } from '../../src/controller/membership-planning.js'
import { applyChanges, EMPTY_SNAPSHOT } from '../../src/controller/metadata-image.js'
import { operations } from '../../src/controller/operations.js'
import { seededRandom } from '../storage/simulated-disk.js'

const ORDERS = { topic: 'orders', index: 0 }

/** Metadata that is changed by the controller's decisions alone. */
function stage(racks = [null, null, null, null], seed = 1) {
  const members = new Map()
  const random = seededRandom(seed)
  let snapshot = EMPTY_SNAPSHOT
  let lastEpoch = 0
  const it = {
    isUnclean: false,
    decide(plan, ...args) {
      const state = { ...snapshot, random, allowsUncleanElection: () => it.isUnclean }
      const { changes, result } = plan(state, ...args)
      snapshot = applyChanges(snapshot, JSON.parse(JSON.stringify(changes)), snapshot.version + 1)
      return result
    },
    reconcile: () => it.decide(planMembership, [...members.values()]),
    start(id, directoryId = `disk-${id}`) {
      members.set(id, { id, epoch: ++lastEpoch, rack: racks[id - 1], directoryId })
      it.reconcile()
    },
    crash(...ids) {
      for (const id of ids) members.delete(id)
      it.reconcile()
    },
    epochOf: (id) => snapshot.brokerRecords.get(id).epoch,
    create: (layout, name = 'orders') =>
      it.decide(operations.createTopics, [{ name, config: {}, layout }], false)[0],
    get partition() {
      return snapshot.topics.get('orders').partitions[0]
    },
    propose(isr, overrides) {
      const { partitionEpoch, isr: current } = it.partition
      const joining = isr
        .filter((id) => !current.includes(id))
        .map((id) => ({ id, epoch: it.epochOf(id) }))
      const topicId = snapshot.topics.get('orders').id
      it.decide(operations.changeIsrs, [
        { ...ORDERS, topicId, partitionEpoch, isr, joining, ...overrides },
      ])
    },
    elect: (type) => it.decide(operations.electLeaders, type, [ORDERS])[0]?.code,
    move: (replicas) =>
      it.decide(operations.reassignPartitions, [{ ...ORDERS, replicas }], true)[0]?.code,
  }
  for (const id of racks.keys()) it.start(id + 1)
  return it
}

function withOrders() {
  const it = stage()
  it.create({ assignments: [[1, 2, 3]] })
  return it
}

describe('when brokers fail', () => {
  test('the most preferred member of the ISR leads, in a new epoch', () => {
    const it = withOrders()
    it.propose([1, 3])
    it.crash(1)
    expect(it.partition).toMatchObject({ leader: 3, isr: [3], leaderEpoch: 1, partitionEpoch: 2 })
  })

  test('a follower leaves the ISR without a new leader epoch', () => {
    const it = withOrders()
    it.crash(2)
    expect(it.partition).toMatchObject({ leader: 1, isr: [1, 3], leaderEpoch: 0 })
  })

  test('a restart that was never seen as an absence still costs the place in the ISR', () => {
    const it = withOrders()
    it.start(1)
    expect(it.partition).toMatchObject({ leader: 2, isr: [2, 3] })
  })

  test('the last members stay in the ISR, and whichever returns first leads', () => {
    const it = withOrders()
    it.crash(3)
    it.crash(1, 2)
    it.start(3)
    expect(it.partition).toMatchObject({ leader: -1, isr: [1, 2] })
    it.start(2)
    expect(it.partition).toMatchObject({ leader: 2, isr: [2] })
  })

  test('a last member with another directory is not elected, but its old directory is', () => {
    const it = withOrders()
    it.propose([1])
    it.start(1, 'wiped')
    it.start(1, 'wiped')
    expect(it.partition.leader).toBe(-1)
    it.start(1, 'disk-1')
    expect(it.partition.leader).toBe(1)
  })

  test.each(['by request', 'by setting'])(
    'an unclean election %s takes the last to leave the ISR',
    (way) => {
      const it = withOrders()
      it.propose([1, 3])
      it.propose([1])
      it.start(1, 'wiped')
      it.isUnclean = way === 'by setting'
      if (it.isUnclean) it.reconcile()
      else expect(it.elect('unclean')).toBeUndefined()
      expect(it.partition).toMatchObject({ leader: 3, isr: [3] })
    },
  )
})

describe('a change of the ISR', () => {
  test.each([
    ['starts from an older state', { partitionEpoch: 0 }],
    ['adds a follower under an older registration', { joining: [{ id: 2, epoch: 2 }] }],
    ['is for an earlier topic of the name', { topicId: 'earlier' }],
  ])('is void if it %s', (_, overrides) => {
    const it = withOrders()
    it.start(2)
    it.propose([1, 2, 3], overrides)
    expect(it.partition.isr).toEqual([1, 3])
    it.propose([1, 2, 3])
    expect(it.partition.isr).toEqual([1, 2, 3])
  })

  test('that leaves out the leader elects another', () => {
    const it = withOrders()
    it.propose([2, 3])
    expect(it.partition).toMatchObject({ leader: 2, leaderEpoch: 1 })
  })
})

describe('a stopping broker', () => {
  test('hands over, and cannot rejoin the ISR', () => {
    const it = withOrders()
    it.decide(operations.stopBroker, 1, it.epochOf(1))
    it.propose([1, 2, 3])
    expect(it.partition).toMatchObject({ leader: 2, isr: [2, 3] })
  })

  test('keeps what it alone has, until a follower catches up', () => {
    const it = withOrders()
    it.propose([1])
    it.decide(operations.stopBroker, 1, it.epochOf(1))
    expect(it.partition.leader).toBe(1)
    it.propose([1, 3])
    expect(it.partition).toMatchObject({ leader: 3, isr: [3] })
  })
})

test('leadership goes back to the preferred replica only once that is in sync', () => {
  const it = withOrders()
  expect(it.elect('preferred')).toBe('ELECTION_NOT_NEEDED')
  it.start(1)
  it.decide(planRebalance)
  expect([it.elect('preferred'), it.partition.leader]).toEqual([
    'PREFERRED_LEADER_NOT_AVAILABLE',
    2,
  ])
  it.propose([1, 2, 3])
  it.decide(planRebalance)
  expect(it.partition.leader).toBe(1)
})

describe('a reassignment', () => {
  test('is not called off if only a wiped member of the ISR would stay', () => {
    const it = stage()
    it.create({ assignments: [[1]] })
    it.move([2, 3])
    it.propose([1, 2])
    it.crash(1, 2)
    it.start(1, 'new-disk')
    expect(it.move(null)).toBe('INVALID_REPLICA_ASSIGNMENT')
    it.start(2)
    expect([it.partition.leader, it.partition.isr]).toEqual([2, [2]])
  })

  test('keeps the old replicas until all of the new ones are in sync', () => {
    const it = withOrders()
    it.move([4, 2, 3])
    expect(it.partition).toMatchObject({ leader: 1, replicas: [4, 2, 3, 1], isr: [1, 2, 3] })
    it.propose([1, 2, 3, 4])
    expect(it.partition).toMatchObject({ leader: 4, replicas: [4, 2, 3], isr: [2, 3, 4] })
    expect(it.partition.reassignment).toBeUndefined()
  })

  test('that is called off restores the replicas, in a new leader epoch', () => {
    const it = withOrders()
    it.move([4])
    expect(it.move(null)).toBeUndefined()
    expect(it.partition).toMatchObject({ leader: 1, replicas: [1, 2, 3], leaderEpoch: 1 })
    expect(it.move(null)).toBe('NO_REASSIGNMENT_IN_PROGRESS')
  })

  test('cannot be called off if that would empty the ISR', () => {
    const it = stage([null, null, null])
    it.create({ assignments: [[1]] })
    it.move([2, 3])
    it.propose([1, 2])
    it.crash(1)
    expect(it.move(null)).toBe('INVALID_REPLICA_ASSIGNMENT')
  })

  test.each([[[]], [[1, 1]], [[9]]])('to %j is refused', (replicas) => {
    expect(withOrders().move(replicas)).toBe('INVALID_REPLICA_ASSIGNMENT')
  })
})

describe('placement', () => {
  test('spreads leaders evenly, and each partition over as many racks as it can', () => {
    const racks = fc.array(fc.constantFrom('a', 'b', 'c', null), { minLength: 1, maxLength: 9 })
    fc.assert(
      fc.property(racks, fc.integer({ min: 1, max: 9 }), fc.nat(), (racks, wanted, seed) => {
        const replicationFactor = Math.min(wanted, racks.length)
        const { partitions } = stage(racks, seed).create({
          partitions: 3 * racks.length,
          replicationFactor,
        })
        for (const { replicas } of partitions) {
          expect(new Set(replicas).size).toBe(replicationFactor)
          const used = new Set(replicas.map((id) => racks[id - 1]))
          expect(used.size).toBe(Math.min(replicationFactor, new Set(racks).size))
        }
        const led = racks.map(
          (_, at) => partitions.filter(({ leader }) => leader === at + 1).length,
        )
        expect(led).toEqual(racks.map(() => 3))
      }),
    )
  })

  test('uses a broker that is down only when the live ones are too few', () => {
    const it = stage()
    it.crash(4)
    const replicasOf = (replicationFactor) =>
      it.create({ partitions: 1, replicationFactor }, `rf${replicationFactor}`).partitions[0]
    expect(replicasOf(3).replicas).not.toContain(4)
    expect(replicasOf(4).isr.toSorted()).toEqual([1, 2, 3])
  })

  test('says how many brokers there are when they are too few', () => {
    expect(stage().create({ partitions: 1, replicationFactor: 5 })).toMatchObject({
      code: 'INVALID_REPLICATION_FACTOR',
      message: expect.stringContaining('number of brokers, 4'),
    })
  })
})
