import type { RequestInput } from '../../protocol/api.js'
import type { Fetch } from '../../protocol/apis/fetch.js'
import type { Following } from './following.js'

const LAST_EPOCH = 2 ** 31 - 1

type SessionFields = Pick<
  RequestInput<typeof Fetch>,
  'sessionId' | 'sessionEpoch' | 'topics' | 'forgottenTopicsData'
>

function keyOf(topicId: string, index: number): string {
  return `${topicId}/${index}`
}

function keyOfFollowing({ partition: { identity } }: Following): string {
  return keyOf(identity.topicId, identity.index)
}

/** Keeps the order, which decides who gets a response's room, so a topic may come more than once. */
function byTopic<Item>(
  followings: Iterable<Following>,
  itemOf: (following: Following) => Item,
): { topicId: string; partitions: Item[] }[] {
  const topics: { topicId: string; partitions: Item[] }[] = []
  for (const following of followings) {
    const { topicId } = following.partition.identity
    if (topics.at(-1)?.topicId !== topicId) topics.push({ topicId, partitions: [] })
    topics.at(-1)!.partitions.push(itemOf(following))
  }
  return topics
}

/** The partitions that a follower wants of one leader, and what that leader has been told of them. */
export class FollowerSession {
  readonly #wanted = new Map<string, Following>()
  readonly #told = new Map<string, Following>()
  /** The keys on which those two differ, or whose position has moved. */
  readonly #changed = new Set<string>()
  #id = 0
  #epoch = 0

  get isEmpty(): boolean {
    return this.#wanted.size === 0
  }

  /** Adds a partition, or notes that its position has moved. */
  want(following: Following): void {
    const key = keyOfFollowing(following)
    this.#wanted.set(key, following)
    this.#changed.add(key)
  }

  drop(following: Following): void {
    const key = keyOfFollowing(following)
    if (this.#wanted.get(key) !== following) return
    this.#wanted.delete(key)
    this.#changed.add(key)
  }

  /** The next request, which names only what has changed if the leader keeps a session. */
  nextRequest(partitionMaxBytes: number): SessionFields {
    const named: Following[] = []
    const forgotten: Following[] = []
    if (this.#epoch === 0) this.#told.clear()
    for (const key of this.#epoch === 0 ? this.#wanted.keys() : this.#changed) {
      const [wanted, told] = [this.#wanted.get(key), this.#told.get(key)]
      if (wanted !== undefined) {
        named.push(wanted)
        this.#told.set(key, wanted)
      } else if (told !== undefined) {
        forgotten.push(told)
        this.#told.delete(key)
      }
    }
    this.#changed.clear()
    return {
      sessionId: this.#id,
      sessionEpoch: this.#epoch,
      topics: byTopic(named, ({ position }) => ({ ...position, partitionMaxBytes })),
      forgottenTopicsData: byTopic(forgotten, ({ partition }) => partition.identity.index),
    }
  }

  /** Who an answer to the last request is for. */
  askerOf(topicId: string, index: number): Following | undefined {
    return this.#told.get(keyOf(topicId, index))
  }

  /** Moves a partition that got records to the back, for a leader that keeps no session. */
  giveWay(following: Following): void {
    const key = keyOfFollowing(following)
    if (this.#id === 0 && this.#wanted.get(key) === following && this.#wanted.delete(key))
      this.want(following)
  }

  /** The leader has answered, under this id, or under 0 if it keeps no session. */
  confirm(sessionId: number): void {
    this.#id = sessionId
    this.#epoch = sessionId === 0 ? 0 : (this.#epoch % LAST_EPOCH) + 1
  }

  /** The leader may have missed a request. The next one names everything, and replaces the session. */
  restart(): void {
    this.#epoch = 0
  }
}
