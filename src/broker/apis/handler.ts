import type { Controller } from '../../controller/controller.js'
import type { ControllerChannel } from '../../controller/operations.js'
import type { Api, Request, ResponseInput } from '../../protocol/api.js'
import { KafkaError } from '../../protocol/errors.js'
import type { Clock } from '../../runtime/clock.js'
import type { FetchSessionCache } from '../fetch/session-cache.js'
import type { GroupCoordinator } from '../groups/group-coordinator.js'
import type { ProducerIds } from '../producer-ids.js'
import type { Replicas } from '../replicas.js'
import type { BrokerSettings } from '../settings.js'

/** The parts of the broker that requests work with. */
export interface Services {
  readonly clock: Clock
  readonly settings: BrokerSettings
  readonly replicas: Replicas
  readonly controller: ControllerChannel
  /** It acts only while this broker is the controller. */
  readonly localController: Controller
  readonly clusterSecret: string
  readonly producerIds: ProducerIds
  readonly groups: GroupCoordinator
  readonly fetchSessions: FetchSessionCache
}

/** One request's dealings with its connection. */
export interface Exchange {
  readonly version: number
  /** What the client calls itself. It may be empty. */
  readonly clientId: string
  readonly clientHost: string
  /** What the connection's other end has proved itself to be. */
  readonly peer: { isBroker: boolean }
  /** Aborted when the connection or the broker is closing. Waits should end early then. */
  readonly closing: AbortSignal
  /** A promise to wait for if the connection has held the event loop long enough. */
  yieldIfBusy(): Promise<void> | undefined
  /** Says that only waiting remains, so that a pipelined request behind this one may start. */
  letNextStart(): void
  /** Takes over a hold on pooled bytes, and ends it when the response has been sent. */
  releaseWhenSent(bytes: Uint8Array): void
}

/** Serves one API. */
export interface ApiHandler<Of extends Api = Api> {
  readonly api: Of
  /** The lowest version to advertise, if that is below the lowest one served. */
  readonly advertisedMinVersion?: number
  /**
   * Whether a request may start while earlier ones that called `letNextStart` are unanswered. Its
   * memory is reused afterwards, so what keeps a view of it must `hold` that.
   */
  readonly isPipelined?: boolean
  /** Gives the response, or undefined for none. A failure closes the connection. */
  handle(
    request: Request<Of>,
    services: Services,
    exchange: Exchange,
  ): ResponseInput<Of> | Promise<ResponseInput<Of> | undefined>
}

/** Returns an error that belongs in a response. Anything else is a bug, and is thrown on. */
export function expectKafkaError(thrown: unknown): KafkaError {
  if (thrown instanceof KafkaError) return thrown
  throw thrown
}

/** The code of an error that belongs in a response. See {@link expectKafkaError}. */
export function errorCodeOf(thrown: unknown): number {
  return expectKafkaError(thrown).errorCode
}
