// The rules by which a partition's leader, ISR and replicas change. Each takes a state to the next.

import {
  NO_LEADER,
  type BrokerRecord,
  type MetadataChange,
  type PartitionInfo,
  type TopicInfo,
} from './metadata-image.js'

/** What the controller knows of the brokers. */
export type BrokerRecords = ReadonlyMap<number, BrokerRecord>

/** Whether the broker may be given work. With `epoch`, only that registration counts. */
export function isLive(records: BrokerRecords, id: number, epoch?: number): boolean {
  const record = records.get(id)
  return record?.status === 'live' && record.epoch === (epoch ?? record.epoch)
}

/** The change that stores `next`, if it differs. It raises the partition epoch. */
export function partitionChanges(
  topic: TopicInfo,
  index: number,
  next: PartitionInfo,
): MetadataChange[] {
  const current = topic.partitions[index]!
  if (next === current) return []
  const info = { ...next, partitionEpoch: current.partitionEpoch + 1 }
  return [{ type: 'partition', topic: topic.name, index, info }]
}

/** Starts a new leader epoch, even under the same leader. */
export function withLeader(info: PartitionInfo, leader: number): PartitionInfo {
  return { ...info, leader, leaderEpoch: info.leaderEpoch + 1, isrDirectories: undefined }
}

/** Changes the ISR. If that leaves out the leader, the most preferred member takes over. */
export function withIsr(info: PartitionInfo, isr: readonly number[]): PartitionInfo {
  const former = [...info.isr, ...(info.formerIsr ?? [])].filter(
    (id) => !isr.includes(id) && info.replicas.includes(id),
  )
  const next = { ...info, isr, formerIsr: former.length > 0 ? former : undefined }
  if (info.leader === NO_LEADER || isr.includes(info.leader)) return next
  return withLeader(next, preferredOf(next))
}

/** Changes the replicas, which must keep a member of the ISR. */
export function withReplicas(info: PartitionInfo, replicas: readonly number[]): PartitionInfo {
  const isKept = (id: number): boolean => replicas.includes(id)
  const next = withIsr({ ...info, replicas }, info.isr.filter(isKept))
  if (info.replicas.every(isKept) || next.leaderEpoch > info.leaderEpoch) return next
  // A removed replica deletes its log. Should it come back, what it had fetched must not count.
  return { ...next, leaderEpoch: next.leaderEpoch + 1 }
}

/**
 * Takes the `failed` brokers out of the ISR. If none would be left, it stays as it is, without a
 * leader: each member has all that is committed, in the directory that it had then.
 */
export function withoutFailed(info: PartitionInfo, failed: BrokerRecords): PartitionInfo {
  if (info.leader === NO_LEADER || !info.isr.some((id) => failed.has(id))) return info
  const staying = info.isr.filter((id) => !failed.has(id))
  if (staying.length > 0) return withIsr(info, staying)
  const isrDirectories = Object.fromEntries(info.isr.map((id) => [id, failed.get(id)!.directoryId]))
  return { ...withLeader(info, NO_LEADER), isrDirectories }
}

/** Gives a partition without a leader one that has all committed records, if there is one. */
export function withCleanLeader(info: PartitionInfo, records: BrokerRecords): PartitionInfo {
  if (info.leader !== NO_LEADER) return info
  const returned = info.isr.filter(
    (id) => isLive(records, id) && records.get(id)!.directoryId === info.isrDirectories?.[id],
  )
  if (returned.length === 0) return info
  const next = withIsr(info, returned)
  return withLeader(next, preferredOf(next))
}

/** Gives a partition without a leader the live replica that is likely to have lost the least. */
export function withUncleanLeader(info: PartitionInfo, records: BrokerRecords): PartitionInfo {
  if (info.leader !== NO_LEADER) return info
  // A live member of this ISR has a new directory, or it would lead already.
  const outsiders = info.replicas.filter((id) => !info.isr.includes(id))
  const leader = [...(info.formerIsr ?? []), ...outsiders, ...info.isr].find((id) =>
    isLive(records, id),
  )
  return leader === undefined ? info : withLeader(withIsr(info, [leader]), leader)
}

/** Does what has become possible: relieves stopping brokers, and ends a reassignment. */
export function settled(info: PartitionInfo, records: BrokerRecords): PartitionInfo {
  if (info.leader === NO_LEADER) return info
  let next = info
  if (!info.isr.every((id) => isLive(records, id))) {
    const live = info.isr.filter((id) => isLive(records, id))
    const staying = live.length > 0 ? live : [info.leader]
    if (staying.length < info.isr.length) next = withIsr(info, staying)
  }
  const { reassignment, isr } = next
  if (reassignment === undefined) return next
  // A new order alone need not wait for a replica that is down.
  const { from, to } = reassignment
  const isReordering = to.length === from.length && to.every((id) => from.includes(id))
  if (!isReordering && !to.every((id) => isr.includes(id))) return next
  return { ...withReplicas(next, reassignment.to), reassignment: undefined }
}

function preferredOf({ replicas, isr }: PartitionInfo): number {
  return replicas.find((id) => isr.includes(id))!
}
