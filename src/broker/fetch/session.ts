import type { Request } from '../../protocol/api.js'
import type { Fetch } from '../../protocol/apis/fetch.js'
import type { TopicRef } from '../replicas.js'
import type { FollowerIdentity } from '../replication/leadership.js'
import { LongPoll } from './long-poll.js'
import type { Answer } from './partition-read.js'
import type { Pass } from './pass.js'
import { SessionPartition } from './session-partition.js'

const LAST_EPOCH = 2 ** 31 - 1
/** A partition takes about this much memory here, and no legal topic name takes more. */
const BYTES_PER_PARTITION = 256

type Changes = Pick<Request<typeof Fetch>, 'topics' | 'forgottenTopicsData'>

interface SessionTopic {
  readonly ref: TopicRef
  readonly members: Map<number, SessionPartition>
}

/**
 * The partitions that one client fetches. It watches them between requests, and reads only those
 * that may have something to say, so that a request costs what has changed. A fetch outside any
 * session has one of these to itself.
 */
export class FetchSession {
  readonly usesTopicIds: boolean
  /** Set if the client is another broker. */
  readonly follower: FollowerIdentity | undefined
  /** The epoch that the next request must carry. */
  epoch = 0
  /** The number of partitions, with overlong topic names counted by their memory. */
  size = 0
  readonly #topics = new Map<string, SessionTopic>()
  /** Those that may have something to say, the longest waiting first. */
  readonly #due = new Set<SessionPartition>()
  #poll: LongPoll | undefined

  constructor(usesTopicIds: boolean, follower?: FollowerIdentity) {
    this.follower = follower
    this.usesTopicIds = usesTopicIds
  }

  /** The partitions to read, in order. */
  get due(): SessionPartition[] {
    return [...this.#due]
  }

  /** Takes in the next request. A partition that it names twice is still read once. */
  update({ topics, forgottenTopicsData }: Changes): void {
    this.epoch = this.epoch === LAST_EPOCH ? 1 : this.epoch + 1
    for (const named of topics) {
      if (named.partitions.length === 0) continue
      const { ref, members } = this.#topic(this.#keyOf(named))
      for (const wanted of named.partitions) {
        let member = members.get(wanted.partition)
        if (member === undefined) {
          member = new SessionPartition(ref, this.follower, wanted, this.#onNews)
          members.set(wanted.partition, member)
          this.size++
        }
        member.wanted = wanted
        this.#due.add(member)
      }
    }
    for (const named of forgottenTopicsData) this.#forget(this.#keyOf(named), named.partitions)
  }

  /** Starts to count news for a request, and ends the wait of any earlier one. */
  startPoll(): LongPoll {
    this.#poll?.count(Infinity)
    return (this.#poll = new LongPoll())
  }

  endPoll(poll: LongPoll): void {
    if (this.#poll === poll) this.#poll = undefined
  }

  /** Picks from a pass what the client does not know yet, and notes that it is told. */
  report({ reads }: Pass): Map<TopicRef, Answer[]> {
    const byTopic = new Map<TopicRef, Answer[]>()
    for (const [member, { answer, isFinal }] of reads) {
      if (answer.records.length > 0) {
        // To the back, so that a response with too little room starves nobody.
        if (this.#due.delete(member)) this.#due.add(member)
      } else if (!isFinal && !member.hasNews) {
        this.#due.delete(member)
      }
      if (!member.tell(answer)) continue
      const answers = byTopic.get(member.topic)
      if (answers === undefined) byTopic.set(member.topic, [answer])
      else answers.push(answer)
    }
    return byTopic
  }

  /** Stops watching. A request at work is answered without waiting any longer. */
  close(): void {
    for (const { members } of this.#topics.values()) {
      for (const member of members.values()) member.drop()
    }
    this.#poll?.count(Infinity)
  }

  #keyOf(named: { readonly topic: string; readonly topicId: string }): string {
    return this.usesTopicIds ? named.topicId : named.topic
  }

  #topic(key: string): SessionTopic {
    let topic = this.#topics.get(key)
    if (topic === undefined) {
      topic = { ref: this.usesTopicIds ? { id: key } : { name: key }, members: new Map() }
      this.#topics.set(key, topic)
      this.size += sizeOfName(key)
    }
    return topic
  }

  #forget(key: string, indexes: readonly number[]): void {
    const members = this.#topics.get(key)?.members
    if (members === undefined) return
    for (const index of indexes) {
      const member = members.get(index)
      if (member === undefined) continue
      member.drop()
      members.delete(index)
      this.#due.delete(member)
      this.size--
    }
    if (members.size > 0) return
    this.#topics.delete(key)
    this.size -= sizeOfName(key)
  }

  readonly #onNews = (member: SessionPartition, byteLength: number): void => {
    this.#due.add(member)
    // With no request to wake, once is enough. So a session whose client has left costs nothing.
    if (this.#poll === undefined) member.unwatch()
    else this.#poll.count(byteLength)
  }
}

function sizeOfName(name: string): number {
  return Math.floor(name.length / BYTES_PER_PARTITION)
}
