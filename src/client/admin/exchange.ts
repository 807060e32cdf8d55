import type { Connection } from '../../network/connection.js'
import type { Api, RequestInput, Response } from '../../protocol/api.js'
import type { Endpoint } from '../cluster/network-client.js'
import type { Operation } from './operation.js'

/** How many requests {@link Exchange.requestEach} has in flight at a time. */
const PIPELINE_DEPTH = 100

/** One attempt at one broker. */
export class Exchange {
  /** Whether an earlier attempt went unanswered, and so may have taken effect. */
  readonly isInDoubt: boolean
  readonly #operation: Operation
  readonly #connection: Connection

  /** Connects to `endpoint`, or to any broker. */
  static async open(
    operation: Operation,
    endpoint?: Endpoint,
    isInDoubt = false,
  ): Promise<Exchange> {
    return new Exchange(operation, await operation.connect(endpoint), isInDoubt)
  }

  private constructor(operation: Operation, connection: Connection, isInDoubt: boolean) {
    this.#operation = operation
    this.#connection = connection
    this.isInDoubt = isInDoubt
  }

  /** The broker's address. */
  get broker(): string {
    return this.#connection.broker
  }

  /** Whether the broker serves `api` in `version` or a later one. */
  serves(api: Api, version = api.minVersion): boolean {
    try {
      return this.#connection.versionOf(api) >= version
    } catch {
      return false
    }
  }

  request<Of extends Api>(
    api: Of,
    body: RequestInput<Of>,
    options?: { readonly maxVersion: number },
  ): Promise<Response<Of>> {
    return this.#operation.request(this.#connection, api, body, options)
  }

  /** For old versions that take one item a request. The responses are in the order of `bodies`. */
  async requestEach<Of extends Api>(
    api: Of,
    bodies: readonly RequestInput<Of>[],
  ): Promise<Response<Of>[]> {
    const responses: Response<Of>[] = []
    for (let start = 0; start < bodies.length; start += PIPELINE_DEPTH) {
      const window = bodies.slice(start, start + PIPELINE_DEPTH)
      responses.push(...(await Promise.all(window.map((body) => this.request(api, body)))))
    }
    return responses
  }
}
