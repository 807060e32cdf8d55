import type { TopicInfo } from '../../controller/metadata-image.js'
import type { AlarmFactory, CoordinatorRecord, Outcome, Shard } from '../coordinator/shard.js'
import { CommittedOffsets } from './committed-offsets.js'
import { Generation } from './generation.js'
import { decodeRecord, groupRecord, offsetRecord } from './group-records.js'
import { Group, type GroupContext } from './group.js'
import { obsoleteOffsets } from './offset-expiry.js'

/** What the shards of one broker share. */
export interface ShardContext extends GroupContext {
  /** The topic that has this name now. */
  readonly findTopic: (name: string) => TopicInfo | undefined
}

/** All that is kept under one group id. */
export interface GroupEntry {
  readonly group: Group
  readonly offsets: CommittedOffsets
}

interface Slot extends GroupEntry {
  readonly alarm: ReturnType<AlarmFactory>
  /** Set while the group has neither members nor offsets. */
  forgetAt: number | undefined
}

interface Replayed {
  generation: Generation | undefined
  readonly offsets: CommittedOffsets
}

/** The groups that one partition of the offsets topic holds. */
export class GroupShard implements Shard {
  readonly context: ShardContext
  readonly #newAlarm: AlarmFactory
  readonly #sweepAlarm: ReturnType<AlarmFactory>
  readonly #slots = new Map<string, Slot>()
  readonly #replayed = new Map<string, Replayed>()

  constructor(context: ShardContext, newAlarm: AlarmFactory) {
    this.context = context
    this.#newAlarm = newAlarm
    this.#sweepAlarm = newAlarm(() => this.#sweep())
  }

  replay(encoded: CoordinatorRecord): void {
    const record = decodeRecord(encoded)
    const { groupId } = record
    const state = this.#replayed.get(groupId) ?? {
      generation: undefined,
      offsets: new CommittedOffsets(),
    }
    if ('committed' in record) state.offsets.set(record.topic, record.partition, record.committed)
    else state.generation = record.stored ? Generation.fromStored(record.stored) : undefined
    if (state.generation === undefined && state.offsets.isEmpty) this.#replayed.delete(groupId)
    else this.#replayed.set(groupId, state)
  }

  start(): void {
    for (const [groupId, { generation, offsets }] of this.#replayed) {
      this.#keep(this.#newSlot(new Group(groupId, this.context, generation), offsets))
    }
    this.#replayed.clear()
    // Not at once: on a full disk its write would fail, and have the shard loaded over and over.
    if (this.#slots.size > 0 || this.#expiresOffsets) this.#scheduleSweep()
  }

  onTopicsDeleted(): void {
    if (this.#slots.size > 0) this.#sweepAlarm.ringBy(this.context.clock.monotonic())
  }

  stop(): void {
    this.#sweepAlarm.cancel()
    for (const { alarm } of this.#slots.values()) alarm.cancel()
  }

  /** A group, to be read. */
  find(groupId: string): GroupEntry | undefined {
    return this.#slots.get(groupId)
  }

  /** Every group, to be read. */
  groups(): Group[] {
    return Array.from(this.#slots.values(), ({ group }) => group)
  }

  /**
   * Runs an operation on a group, adds the record of what that did to its members, and sets its
   * alarm. An unknown group is an empty one, which is kept only if the operation leaves something.
   */
  update<Response>(
    groupId: string,
    operation: (entry: GroupEntry) => Outcome<Response>,
  ): Outcome<Response> {
    const known = this.#slots.get(groupId)
    const slot = known ?? this.#newSlot(new Group(groupId, this.context), new CommittedOffsets())
    const outcome = operation(slot)
    if (known !== undefined || !isUnused(slot)) this.#keep(slot)
    const stored = slot.group.generation.takeUnsaved()
    if (stored === undefined) return outcome
    return { ...outcome, records: [...(outcome.records ?? []), groupRecord(groupId, stored)] }
  }

  /** Forgets a group that has no members, and returns the records that delete it and its offsets. */
  delete(groupId: string): CoordinatorRecord[] {
    const { offsets, alarm } = this.#slots.get(groupId)!
    alarm.cancel()
    this.#slots.delete(groupId)
    const tombstones = Array.from(offsets, ([topic, partition]) =>
      offsetRecord({ groupId, topic, partition }, null),
    )
    return [...tombstones, groupRecord(groupId, null)]
  }

  #newSlot(group: Group, offsets: CommittedOffsets): Slot {
    const alarm = this.#newAlarm(() => this.#expire(group.id))
    return { group, offsets, alarm, forgetAt: undefined }
  }

  #keep(slot: Slot): void {
    const { clock, settings } = this.context
    this.#slots.set(slot.group.id, slot)
    if (!isUnused(slot)) slot.forgetAt = undefined
    else slot.forgetAt ??= clock.monotonic() + settings['offsets.retention.check.interval.ms']
    slot.alarm.ringBy(Math.min(slot.group.wakeAt, slot.forgetAt ?? Infinity))
  }

  /** Deletes the offsets that are of no more use. */
  #sweep(): Outcome<void> {
    const records: CoordinatorRecord[] = []
    for (const [groupId, slot] of this.#slots) {
      for (const [topic, partition] of obsoleteOffsets(slot, this.context)) {
        slot.offsets.set(topic, partition, null)
        records.push(offsetRecord({ groupId, topic, partition }, null))
      }
      this.#keep(slot)
    }
    if (this.#expiresOffsets) this.#scheduleSweep()
    return { response: undefined, records }
  }

  get #expiresOffsets(): boolean {
    return this.context.settings['offsets.retention.minutes'] >= 0
  }

  #scheduleSweep(): void {
    const { clock, settings } = this.context
    this.#sweepAlarm.ringBy(clock.monotonic() + settings['offsets.retention.check.interval.ms'])
  }

  #expire(groupId: string): Outcome<void> {
    const { forgetAt = Infinity } = this.#slots.get(groupId)!
    if (forgetAt <= this.context.clock.monotonic()) {
      return { response: undefined, records: this.delete(groupId) }
    }
    return this.update(groupId, ({ group }) => ({ response: group.expire() }))
  }
}

function isUnused({ group, offsets }: GroupEntry): boolean {
  return group.isVacant && offsets.isEmpty
}
