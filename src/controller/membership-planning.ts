// Decides what follows when brokers come and go.

import type { ControllerState, Decision } from './decision.js'
import type { BrokerInfo, BrokerRecord, MetadataChange } from './metadata-image.js'
import {
  isLive,
  partitionChanges,
  settled,
  withCleanLeader,
  withoutFailed,
  withUncleanLeader,
  type BrokerRecords,
} from './partition-planning.js'

/** Brings the metadata in line with the registered brokers. A restart is a failure and a join. */
export function planMembership(
  state: ControllerState,
  members: readonly BrokerInfo[],
): Decision<null> {
  const epochs = new Map(members.map(({ id, epoch }) => [id, epoch]))
  const failed = new Map(
    [...state.brokerRecords].filter(
      ([id, { status, epoch }]) => status !== 'down' && epochs.get(id) !== epoch,
    ),
  )
  const updates = new Map<number, BrokerRecord>()
  for (const [id, record] of failed) updates.set(id, { ...record, status: 'down' })
  for (const { id, epoch, rack, directoryId } of members) {
    if (epoch <= (state.brokerRecords.get(id)?.epoch ?? -1)) continue
    updates.set(id, { id, epoch, rack, directoryId, status: 'live' })
  }
  return withConsequences(state, updates, failed)
}

/** Moves all that can be moved off a broker that is about to stop. */
export function planStop(state: ControllerState, id: number, epoch: number): Decision<null> {
  if (!isLive(state.brokerRecords, id, epoch)) return { changes: [], result: null }
  const stopping = { ...state.brokerRecords.get(id)!, status: 'stopping' } as const
  return withConsequences(state, new Map([[id, stopping]]), new Map())
}

function withConsequences(
  state: ControllerState,
  updates: BrokerRecords,
  failed: BrokerRecords,
): Decision<null> {
  const records = new Map([...state.brokerRecords, ...updates])
  const changes = Array.from(updates.values(), (broker): MetadataChange => ({
    type: 'broker',
    broker,
  }))
  for (const topic of state.topics.values()) {
    for (const [index, info] of topic.partitions.entries()) {
      let next = withCleanLeader(withoutFailed(info, failed), records)
      const unclean = withUncleanLeader(next, records)
      if (unclean !== next && state.allowsUncleanElection(topic)) next = unclean
      changes.push(...partitionChanges(topic, index, settled(next, records)))
    }
  }
  return { changes, result: null }
}
