import { readRequestHeader } from '../protocol/api.js'
import { ApiVersions } from '../protocol/apis/api-versions.js'
import { ProtocolError, Reader } from '../protocol/reader.js'
import { unsupportedVersionResponse } from './apis/api-versions.js'
import type { Exchange, Services } from './apis/handler.js'
import { handlers } from './apis/index.js'

/** Enough to name every partition that a cluster may have, each under a topic of its own. */
const MAX_ITEMS_PER_REQUEST = 250_000
const API_KEY_BYTES = 2

/** The part of an exchange that does not come from the request. */
export type ConnectionExchange = Omit<Exchange, 'version' | 'clientId'>

/** Whether the request may start while earlier ones wait for the disk. */
export function isPipelined(frame: Buffer): boolean {
  return frame.length >= API_KEY_BYTES && handlers.get(frame.readInt16BE())?.isPipelined === true
}

/**
 * Decodes a request, serves it, and encodes its response, if it has one. Rejects if the request
 * cannot be answered, and the connection must close.
 */
export async function dispatch(
  frame: Buffer,
  services: Services,
  connection: ConnectionExchange,
): Promise<Uint8Array[] | undefined> {
  const reader = new Reader(frame, MAX_ITEMS_PER_REQUEST)
  const header = readRequestHeader(reader)
  const { apiKey, apiVersion: version } = header
  const handler = handlers.get(apiKey)
  if (handler === undefined) throw new ProtocolError(`The API with key ${apiKey} is not served.`)
  const { api } = handler
  if (version < api.minVersion || version > api.maxVersion) {
    if (api !== ApiVersions) throw new ProtocolError(`${api.name} ${version} is not served.`)
    return ApiVersions.encodeResponse({ ...header, apiVersion: 0 }, unsupportedVersionResponse)
  }
  const request = api.decodeRequest(reader, version)
  const clientId = header.clientId ?? ''
  const response = await handler.handle(request, services, { ...connection, version, clientId })
  return response && api.encodeResponse(header, response)
}
