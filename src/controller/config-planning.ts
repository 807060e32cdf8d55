// Decides on changes of settings. The broker that asks has checked the values.

import { isDeepStrictEqual } from 'node:util'
import type { KafkaError } from '../protocol/errors.js'
import { decideEach, type Decision } from './decision.js'
import type { MetadataChange, MetadataSnapshot, Overrides } from './metadata-image.js'
import { topicNamed } from './topic-planning.js'

/** Replaces the overrides of a topic or a broker, if they are still `previous`. */
export interface ConfigUpdate {
  /** A broker goes by its id, and all brokers by ''. */
  readonly resource: { readonly type: 'topic' | 'broker'; readonly name: string }
  readonly previous: Overrides
  readonly config: Overrides
}

/** After `stale`, the update must be made anew from the current overrides. */
export type ConfigOutcome = 'applied' | 'stale'

/** What becomes of each update. Each must name a resource of its own. */
export function planConfigs(
  state: MetadataSnapshot,
  updates: readonly ConfigUpdate[],
): Decision<(ConfigOutcome | KafkaError)[]> {
  return decideEach(updates, ({ resource: { type, name }, previous, config }) => {
    const topic = type === 'topic' ? topicNamed(state, name) : undefined
    const current = topic?.config ?? state.brokerConfigs.get(name) ?? {}
    if (isDeepStrictEqual(current, config)) return { changes: [], result: 'applied' }
    if (!isDeepStrictEqual(current, previous)) return { changes: [], result: 'stale' }
    const change: MetadataChange =
      topic === undefined
        ? { type: 'brokerConfig', name, config }
        : { type: 'topic', topic: { ...topic, config } }
    return { changes: [change], result: 'applied' }
  })
}
