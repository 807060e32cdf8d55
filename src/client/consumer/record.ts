import type { Header } from '../../records/record-cursor.js'
import { messageOf, OdradekError } from '../../runtime/errors.js'

/** One partition of a topic. */
export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

/** A place in a partition. As a commit, `offset` is the next record to read, not the last one read. */
export interface PartitionOffset extends TopicPartition {
  readonly offset: number
  /** Any text that is stored with a commit. */
  readonly metadata?: string
}

/** How a partition is written in messages, and keyed in maps. */
export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}[${partition}]`
}

/** Plain copies, in order of topic and partition. */
export function listed(partitions: Iterable<TopicPartition>): TopicPartition[] {
  return [...partitions].map(({ topic, partition }) => ({ topic, partition })).sort(byPartition)
}

/** Sorts by topic, and then by partition. */
export function byPartition(a: TopicPartition, b: TopicPartition): number {
  return a.topic === b.topic ? a.partition - b.partition : a.topic < b.topic ? -1 : 1
}

/** A record that was read. Its buffers share memory with its neighbours', so copy them to keep one for long. */
export interface ConsumerRecord<Key = Buffer, Value = Buffer> extends TopicPartition {
  readonly offset: number
  /** Milliseconds since the epoch. */
  readonly timestamp: number
  readonly key: Key | null
  /** Null is a tombstone. */
  readonly value: Value | null
  /** `[name, value]` pairs in their order, repeated names included. */
  readonly headers: readonly Header[]
}

/** A record could not be deserialized, or an interceptor threw on it. */
export class DeserializationError extends OdradekError {
  override name = 'DeserializationError'
  /** The record, as bytes. */
  readonly record: ConsumerRecord

  constructor(record: ConsumerRecord, step: 'key' | 'value' | 'interceptor', cause: unknown) {
    const failure =
      step === 'interceptor' ? 'An interceptor threw' : `Could not deserialize the ${step}`
    super(
      step === 'interceptor' ? 'INTERCEPTOR_FAILED' : 'DESERIALIZATION_FAILED',
      `${failure} at offset ${record.offset} of ${nameOf(record)}: ${messageOf(cause)}`,
      { cause },
    )
    this.record = record
  }
}
