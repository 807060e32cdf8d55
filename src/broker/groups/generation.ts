import { ErrorCode } from '../../protocol/errors.js'
import type { StoredGroup } from './group-records.js'
import {
  CONSUMER_PROTOCOL,
  Member,
  ownProtocols,
  subscribedTopics,
  type JoinResponse,
  type SyncResponse,
} from './member.js'
import { Roster } from './roster.js'

/** Who is in a group and what they last agreed on: the part of a group that is stored. */
export class Generation {
  id = 0
  /** Empty for a group that has only ever committed offsets. */
  protocolType = ''
  protocolName: string | null = null
  leaderId: string | null = null
  readonly members = new Roster()
  /** What a restart would come back to. During a rebalance it lags behind the fields above. */
  #stored: StoredGroup | undefined
  #isUnsaved = false

  /** As in Kafka, a stored member supports only the protocol that its group had chosen. */
  static fromStored(stored: StoredGroup): Generation {
    const generation = new Generation()
    generation.id = stored.generationId
    generation.protocolType = stored.protocolType
    generation.protocolName = stored.protocolName
    generation.leaderId = stored.leaderId
    for (const { memberId, subscription, assignment, ...profile } of stored.members) {
      const protocols = ownProtocols([{ name: stored.protocolName!, metadata: subscription }])
      const member = new Member(memberId, { ...profile, protocols })
      member.assignment = Buffer.from(assignment)
      generation.members.add(member)
    }
    generation.#stored = generation.#snapshot(stored.timestamp)
    return generation
  }

  /** When it was last stored. For a group without members, that is when the last one went. */
  get storedAt(): number {
    return this.#stored?.timestamp ?? 0
  }

  /** Has the generation stored as it is now. */
  save(timestamp: number): void {
    this.#stored = this.#snapshot(timestamp)
    this.#isUnsaved = true
  }

  /**
   * Has a static member's new id stored in place of its old one. Otherwise a restart before the
   * rebalance ends would bring the old id back, and fence the only instance that is alive.
   */
  saveNewId({ id, profile: { groupInstanceId } }: Member): void {
    const stored = this.#stored
    const old = stored?.members.find((each) => each.groupInstanceId === groupInstanceId)
    if (stored === undefined || old === undefined) return
    this.#stored = {
      ...stored,
      leaderId: stored.leaderId === old.memberId ? id : stored.leaderId,
      members: stored.members.map((each) => (each === old ? { ...old, memberId: id } : each)),
    }
    this.#isUnsaved = true
  }

  /** What must be stored before the responses given so far are sent, if anything. */
  takeUnsaved(): StoredGroup | undefined {
    const unsaved = this.#isUnsaved ? this.#stored : undefined
    this.#isUnsaved = false
    return unsaved
  }

  /** Tells a member of this generation. Only the leader learns who else is in it. */
  joinResponse(member: Member): JoinResponse {
    const { id: generationId, protocolType, protocolName, leaderId } = this
    const members = Array.from(member.id === leaderId ? this.members : [], (each) => ({
      memberId: each.id,
      groupInstanceId: each.profile.groupInstanceId,
      metadata: each.metadataFor(protocolName),
    }))
    return {
      errorCode: ErrorCode.NONE,
      generationId,
      protocolType,
      protocolName,
      leader: leaderId!,
      memberId: member.id,
      members,
    }
  }

  syncResponse({ assignment }: Member): SyncResponse {
    const { protocolType, protocolName } = this
    return { errorCode: ErrorCode.NONE, protocolType, protocolName, assignment }
  }

  /** Whether the assignment that was made for `previous` also suits the member that replaced it. */
  suitsSuccessor(previous: Member, successor: Member): boolean {
    const { protocolName } = this
    if (this.members.electProtocol(protocolName) !== protocolName) return false
    if (this.protocolType !== CONSUMER_PROTOCOL) return true
    // Kafka does not look, and so leaves a topic unread that a restart has added.
    const [before, after] = [previous, successor].map((member) =>
      subscribedTopics(member.metadataFor(protocolName))?.toSorted().join(),
    )
    return before === after
  }

  /** The topics that the members read, or undefined if one's subscription cannot be decoded. */
  subscribedTopics(): ReadonlySet<string> | undefined {
    const all = new Set<string>()
    for (const { profile } of this.members) {
      for (const metadata of profile.protocols.values()) {
        const topics = subscribedTopics(metadata)
        if (topics === undefined) return undefined
        for (const topic of topics) all.add(topic)
      }
    }
    return all
  }

  #snapshot(timestamp: number): StoredGroup {
    const { id: generationId, protocolType, protocolName, leaderId } = this
    const members = Array.from(this.members, (member) => ({
      ...member.profile,
      memberId: member.id,
      subscription: member.metadataFor(protocolName),
      assignment: member.assignment,
    }))
    return { protocolType, generationId, protocolName, leaderId, timestamp, members }
  }
}
