// Calls to the controller and its replies as JSON, in which a KafkaError stays one.

import { KafkaError } from '../../protocol/errors.js'

/** No setting or field has a key like this, so no user's text can pass for an error. */
const ERROR_KEY = ' kafkaError'

/** The bytes of a call, a reply or the error that a call has failed with. */
export function encodeCallValue(value: unknown): Buffer {
  const text = JSON.stringify(value, (_, each: unknown) =>
    each instanceof KafkaError ? { [ERROR_KEY]: [each.errorCode, each.message] } : each,
  )
  return Buffer.from(text)
}

/** The reverse of {@link encodeCallValue}. */
export function decodeCallValue(bytes: Buffer): unknown {
  return JSON.parse(bytes.toString(), (_, each: { [ERROR_KEY]?: [number, string] } | null) => {
    const error = each?.[ERROR_KEY]
    return error === undefined ? each : new KafkaError(...error)
  })
}
