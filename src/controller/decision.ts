import { KafkaError } from '../protocol/errors.js'
import type { Random } from '../runtime/random.js'
import type { MetadataChange, MetadataSnapshot, TopicInfo } from './metadata-image.js'

/** What the controller decides on. */
export interface ControllerState extends MetadataSnapshot {
  readonly random: Random
  allowsUncleanElection(topic: TopicInfo): boolean
}

/** What the controller would change, and what it answers once that is stored. */
export interface Decision<Result> {
  readonly changes: readonly MetadataChange[]
  readonly result: Result
}

/** Decides on requests that succeed or fail apart. One that throws a KafkaError changes nothing. */
export function decideEach<Request, Result>(
  requests: readonly Request[],
  decide: (request: Request) => Decision<Result>,
): Decision<(Result | KafkaError)[]> {
  const changes: MetadataChange[] = []
  const result = requests.map((request) => {
    try {
      const decision = decide(request)
      changes.push(...decision.changes)
      return decision.result
    } catch (error) {
      if (error instanceof KafkaError) return error
      throw error
    }
  })
  return { changes, result }
}
