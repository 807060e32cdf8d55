import type { CommittedOffset } from './group-records.js'

const NO_PARTITIONS: ReadonlyMap<number, CommittedOffset> = new Map()

/** The latest offset that one group has committed in each partition. */
export class CommittedOffsets {
  readonly #byTopic = new Map<string, Map<number, CommittedOffset>>()

  get isEmpty(): boolean {
    return this.#byTopic.size === 0
  }

  topics(): string[] {
    return [...this.#byTopic.keys()]
  }

  /** The offsets in one topic, by partition. */
  of(topic: string): ReadonlyMap<number, CommittedOffset> {
    return this.#byTopic.get(topic) ?? NO_PARTITIONS
  }

  *[Symbol.iterator](): Generator<[topic: string, partition: number, committed: CommittedOffset]> {
    for (const [topic, partitions] of this.#byTopic) {
      for (const [partition, committed] of partitions) yield [topic, partition, committed]
    }
  }

  /** Null deletes the offset. */
  set(topic: string, partition: number, committed: CommittedOffset | null): void {
    const partitions = this.#byTopic.get(topic) ?? new Map<number, CommittedOffset>()
    if (committed === null) partitions.delete(partition)
    else partitions.set(partition, committed)
    if (partitions.size === 0) this.#byTopic.delete(topic)
    else this.#byTopic.set(topic, partitions)
  }
}
