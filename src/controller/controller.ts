import { ErrorCode, KafkaError } from '../protocol/errors.js'
import { randomBelow, type Random } from '../runtime/random.js'
import { TaskLimiter } from '../runtime/task-limiter.js'
import { planConfigs, type ConfigOutcome, type ConfigUpdate } from './config-planning.js'
import type { Decision } from './decision.js'
import {
  applyChanges,
  type MetadataImage,
  type MetadataSnapshot,
  type TopicInfo,
} from './metadata-image.js'
import type { MetadataStore } from './metadata-store.js'
import {
  planDeletions,
  planGrowth,
  planTopics,
  type NewTopic,
  type TopicGrowth,
  type TopicIdentity,
  type TopicRef,
} from './topic-planning.js'

const PRODUCER_ID_BLOCK_SIZE = 1000
/**
 * A cluster's producer ids start at a random point below this. A producer that outlives a broker
 * in memory would otherwise share its id with a newcomer, whose batches would pass for repeats.
 */
const FIRST_PRODUCER_ID_BOUND = 2 ** 40
const MAX_COMMIT_ATTEMPTS = 3

/** Producer ids that no other broker has, from `first` up to but not including `end`. */
export interface ProducerIdBlock {
  readonly first: number
  readonly end: number
}

/**
 * What a broker may ask of the controller, wherever that runs. A call resolves, with an outcome
 * for each request, once this broker's image shows what it changed.
 */
export interface ControllerChannel {
  createTopics(
    requests: readonly NewTopic[],
    validateOnly: boolean,
  ): Promise<(TopicInfo | KafkaError)[]>
  createPartitions(
    requests: readonly TopicGrowth[],
    validateOnly: boolean,
  ): Promise<(null | KafkaError)[]>
  deleteTopics(requests: readonly TopicRef[]): Promise<(TopicIdentity | KafkaError)[]>
  replaceConfigs(updates: readonly ConfigUpdate[]): Promise<(ConfigOutcome | KafkaError)[]>
  /** Resolves once the block is durably reserved. */
  allocateProducerIds(): Promise<ProducerIdBlock>
}

/** What a {@link Controller} works with. */
export interface ControllerOptions {
  readonly nodeId: number
  readonly store: MetadataStore
  readonly random: Random
  /** Receives each new image, after what it holds is durable. */
  readonly publish: (image: MetadataImage) => void
}

/** The only writer of metadata. It decides on one image at a time, commits, and then publishes. */
export class Controller implements ControllerChannel {
  readonly #options: ControllerOptions
  readonly #turns = new TaskLimiter(1)
  /** Undefined until elected, and once fenced. */
  #image: MetadataImage | undefined

  constructor(options: ControllerOptions) {
    this.#options = options
  }

  /** Stands for election, and resolves once it has won and published its first image. */
  async start(): Promise<void> {
    const { store } = this.#options
    const epoch = await store.elect()
    this.#publish(await store.snapshot(), epoch)
  }

  /** Publishes the current set of brokers. */
  onBrokersChanged(): void {
    if (this.#image !== undefined) this.#publish(this.#image, this.#image.controllerEpoch)
  }

  createTopics(
    requests: readonly NewTopic[],
    validateOnly: boolean,
  ): Promise<(TopicInfo | KafkaError)[]> {
    return this.#decide((image) => planTopics(image, requests, this.#options.random), validateOnly)
  }

  createPartitions(
    requests: readonly TopicGrowth[],
    validateOnly: boolean,
  ): Promise<(null | KafkaError)[]> {
    return this.#decide((image) => planGrowth(image, requests, this.#options.random), validateOnly)
  }

  deleteTopics(requests: readonly TopicRef[]): Promise<(TopicIdentity | KafkaError)[]> {
    return this.#decide((image) => planDeletions(image, requests))
  }

  replaceConfigs(updates: readonly ConfigUpdate[]): Promise<(ConfigOutcome | KafkaError)[]> {
    return this.#decide((image) => planConfigs(image, updates))
  }

  allocateProducerIds(): Promise<ProducerIdBlock> {
    return this.#decide(({ nextProducerId }) => {
      const first = nextProducerId ?? randomBelow(this.#options.random, FIRST_PRODUCER_ID_BOUND)
      const end = first + PRODUCER_ID_BLOCK_SIZE
      return { changes: [{ type: 'producerIds', nextProducerId: end }], result: { first, end } }
    })
  }

  #decide<Result>(
    decide: (image: MetadataImage) => Decision<Result>,
    validateOnly = false,
  ): Promise<Result> {
    const { store, nodeId } = this.#options
    return this.#turns.run(async () => {
      for (let attempt = 0; attempt < MAX_COMMIT_ATTEMPTS; attempt++) {
        const image = this.#image
        if (image === undefined) break
        const { changes, result } = decide(image)
        if (changes.length === 0 || validateOnly) return result
        const outcome = await store.commit(changes, image)
        if (outcome === 'applied') {
          this.#publish(applyChanges(image, changes, image.version + 1), image.controllerEpoch)
          return result
        }
        if (outcome === 'fenced') this.#image = undefined
        else this.#publish(await store.snapshot(), image.controllerEpoch)
      }
      throw this.#image === undefined
        ? new KafkaError(ErrorCode.NOT_CONTROLLER, `Node ${nodeId} is not the controller.`)
        : new KafkaError(ErrorCode.REQUEST_TIMED_OUT, 'The metadata store took no commit.')
    })
  }

  #publish(snapshot: MetadataSnapshot, controllerEpoch: number): void {
    const { store, nodeId: controllerId, publish } = this.#options
    const { clusterId } = store
    this.#image = {
      ...snapshot,
      clusterId,
      controllerId,
      controllerEpoch,
      brokers: store.brokers(),
    }
    publish(this.#image)
  }
}
