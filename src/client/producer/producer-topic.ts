import type { TopicMetadata } from '../cluster/cluster-view.js'
import { PartitionQueue } from './partition-queue.js'
import type { Partitioner } from './partitioners.js'
import type { WaitingSend } from './waiting-sends.js'

/** What a producer knows about one topic that it sends to. */
export class ProducerTopic {
  readonly name: string
  readonly partitioner: Partitioner
  /** Undefined while the topic is unknown or missing. */
  metadata: TopicMetadata | undefined
  /** The sends that wait for this topic's metadata, in call order. */
  readonly awaitingMetadata = new Set<WaitingSend>()
  /** It has been missing for so long that its sends no longer count as back-pressure. */
  isStranded = false
  /** `batchSize`, or less once the broker has refused a batch as too large. */
  batchSize: number
  /** Set by each send, and cleared by the sweep for idle topics. */
  wasUsed = true
  readonly #queues: (PartitionQueue | undefined)[] = []

  constructor(name: string, partitioner: Partitioner, batchSize: number) {
    this.name = name
    this.partitioner = partitioner
    this.batchSize = batchSize
  }

  /** Takes in newer metadata. A partition with a new leader need not sit out its backoff. */
  update(metadata: TopicMetadata | undefined): void {
    for (const queue of this.queues()) {
      const [before, after] = [this.metadata, metadata].map(
        (each) => each?.partitions[queue.partition]?.leaderEpoch ?? -1,
      )
      if (after! > before!) queue.retryAt = 0
    }
    this.metadata = metadata
  }

  queue(partition: number): PartitionQueue {
    return (this.#queues[partition] ??= new PartitionQueue(this, partition))
  }

  /** The queues that have ever been used. */
  queues(): PartitionQueue[] {
    return this.#queues.filter((queue) => queue !== undefined)
  }
}
