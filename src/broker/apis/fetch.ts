// Fetch 4 to 18. It returns whole batches below the high watermark, and waits for `minBytes` until
// `maxWaitMs` have passed. From version 7 a client may keep a session (KIP-227), in which requests
// and responses name only the partitions that have changed. Followers copy the log through it too.

import { isDeepStrictEqual } from 'node:util'
import { release } from '../../network/buffer-pool.js'
import type { Request, ResponseInput } from '../../protocol/api.js'
import { Fetch } from '../../protocol/apis/fetch.js'
import { ErrorCode } from '../../protocol/errors.js'
import type { Answer } from '../fetch/partition-read.js'
import { readPass, type Pass } from '../fetch/pass.js'
import { NO_SESSION } from '../fetch/session-cache.js'
import { FetchSession } from '../fetch/session.js'
import type { FollowerIdentity } from '../replication/leadership.js'
import { checkIsBroker } from './between-brokers.js'
import type { ApiHandler, Exchange, Services } from './handler.js'

const FIRST_WITH_STORAGE_ERROR = 6
const FIRST_WITH_TOPIC_IDS = 13
/** The epochs of a request that lists all that it wants. Both end the session that it names. */
const FullFetchEpoch = { newSession: 0, noSession: -1 } as const

type FetchRequest = Request<typeof Fetch>
type FetchResponse = ResponseInput<typeof Fetch>

/** Reads the partitions that are due, waits if they have too little, and reads what has come. */
async function collect(
  session: FetchSession,
  request: FetchRequest,
  { replicas, settings, clock }: Services,
  { closing }: Exchange,
): Promise<Pass> {
  const maxBytes = Math.min(request.maxBytes, settings['fetch.max.bytes'])
  // It counts from before the first reading, so that nothing can arrive unseen during that.
  const poll = session.startPoll()
  try {
    const pass = await readPass(session.due, replicas, maxBytes)
    const missingBytes = Math.min(request.minBytes, Math.max(1, maxBytes)) - pass.byteLength
    if (pass.isFinal || missingBytes <= 0 || session.size === 0) return pass
    await poll.wait(missingBytes, request.maxWaitMs, clock, closing)
    if (!poll.hasNews) return pass
    for (const { answer } of pass.reads.values()) release(answer.records)
  } finally {
    session.endPoll(poll)
  }
  return readPass(session.due, replicas, maxBytes)
}

function withoutStorageError(answer: Answer): Answer {
  if (answer.errorCode !== ErrorCode.KAFKA_STORAGE_ERROR) return answer
  return { ...answer, errorCode: ErrorCode.NOT_LEADER_OR_FOLLOWER }
}

function respond(
  session: FetchSession,
  pass: Pass,
  exchange: Exchange,
): FetchResponse['responses'] {
  const { version } = exchange
  for (const { answer } of pass.reads.values()) {
    if (answer.records.length > 0) exchange.releaseWhenSent(answer.records)
  }
  return Array.from(session.report(pass), ([ref, answers]) => {
    const partitions =
      version < FIRST_WITH_STORAGE_ERROR ? answers.map(withoutStorageError) : answers
    return 'id' in ref ? { topicId: ref.id, partitions } : { topic: ref.name, partitions }
  })
}

function followerOf(
  { replicaId, replicaState }: FetchRequest,
  exchange: Exchange,
): FollowerIdentity | undefined {
  if (replicaId < 0 && replicaState.replicaId < 0) return undefined
  checkIsBroker(exchange, 'fetch as a replica')
  return { id: replicaState.replicaId, epoch: Number(replicaState.replicaEpoch) }
}

function sessionError(errorCode: number): FetchResponse {
  return { errorCode, sessionId: NO_SESSION, responses: [] }
}

async function fullFetch(
  request: FetchRequest,
  services: Services,
  exchange: Exchange,
): Promise<FetchResponse> {
  const { fetchSessions } = services
  fetchSessions.remove(request.sessionId)
  const session = new FetchSession(
    exchange.version >= FIRST_WITH_TOPIC_IDS,
    followerOf(request, exchange),
  )
  let sessionId = NO_SESSION
  try {
    session.update({ topics: request.topics, forgottenTopicsData: [] })
    const pass = await collect(session, request, services, exchange)
    if (request.sessionEpoch === FullFetchEpoch.newSession && !exchange.closing.aborted) {
      sessionId = fetchSessions.add(session, session.follower !== undefined, exchange.closing)
    }
    return { sessionId, responses: respond(session, pass, exchange) }
  } finally {
    if (sessionId === NO_SESSION) session.close()
  }
}

async function incrementalFetch(
  request: FetchRequest,
  services: Services,
  exchange: Exchange,
): Promise<FetchResponse> {
  const { fetchSessions } = services
  const { sessionId } = request
  const session = fetchSessions.find(sessionId)
  // A session speaks for a follower only under the registration with which it began.
  if (
    session === undefined ||
    !isDeepStrictEqual(session.follower, followerOf(request, exchange))
  ) {
    return sessionError(ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
  }
  if (session.epoch !== request.sessionEpoch) {
    return sessionError(ErrorCode.INVALID_FETCH_SESSION_EPOCH)
  }
  if (session.usesTopicIds !== exchange.version >= FIRST_WITH_TOPIC_IDS) {
    return sessionError(ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR)
  }
  session.update(request)
  if (fetchSessions.touch(sessionId) === NO_SESSION) {
    session.close()
    // One that has outgrown the cache counts as evicted, and its client starts afresh.
    return sessionError(session.size === 0 ? ErrorCode.NONE : ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
  }
  const { epoch } = session
  const pass = await collect(session, request, services, exchange)
  // A later request has come on another connection, and what is new belongs in its response.
  if (session.epoch !== epoch) return sessionError(ErrorCode.INVALID_FETCH_SESSION_EPOCH)
  return { sessionId, responses: respond(session, pass, exchange) }
}

/** Serves Fetch. */
export const fetchHandler: ApiHandler<typeof Fetch> = {
  api: Fetch,

  handle(request, services, exchange) {
    const { sessionEpoch: epoch } = request
    const isFull = epoch === FullFetchEpoch.newSession || epoch === FullFetchEpoch.noSession
    return (isFull ? fullFetch : incrementalFetch)(request, services, exchange)
  },
}
