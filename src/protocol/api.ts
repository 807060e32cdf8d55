import { compileStruct, type Codec } from './codec.js'
import type { Reader } from './reader.js'
import { int16, int32, string, type Decoded, type Encodable, type Fields } from './schema.js'
import { Writer } from './writer.js'

/** Everything that defines an API on the wire. */
export interface ApiTable<RequestTable extends Fields, ResponseTable extends Fields> {
  readonly name: string
  readonly key: number
  readonly minVersion: number
  readonly maxVersion: number
  /** The first version with compact lengths and tagged fields. */
  readonly flexibleFrom: number
  /** Keeps the classic response header in flexible versions too. */
  readonly classicResponseHeader?: boolean
  readonly request: RequestTable
  readonly response: ResponseTable
}

const requestHeader = {
  apiKey: int16,
  apiVersion: int16,
  correlationId: int32,
  clientId: string.nullable(),
}

/** What every request starts with. */
export type RequestHeader = Decoded<typeof requestHeader>

// The client id keeps its classic length in every version, so that any broker can read it.
const requestHeaderCodec = compileStruct(requestHeader, { version: 0, flexible: false })
const headerTags = compileStruct({}, { version: 0, flexible: true })

const SIZE_BYTES = 4

/** Reads a request's header, up to where its encoding starts to depend on the API. */
export function readRequestHeader(reader: Reader): RequestHeader {
  return requestHeaderCodec.read(reader) as RequestHeader
}

/**
 * Encodes and decodes the messages of one API. Encoders return a whole frame, size included, as
 * chunks that may refer to the record bytes they were given.
 */
export class Api<RequestTable extends Fields = Fields, ResponseTable extends Fields = Fields> {
  readonly name: string
  readonly key: number
  readonly minVersion: number
  readonly maxVersion: number
  readonly table: ApiTable<RequestTable, ResponseTable>
  readonly #codecs: Record<'request' | 'response', Codec[]> = { request: [], response: [] }

  constructor(table: ApiTable<RequestTable, ResponseTable>) {
    this.name = table.name
    this.key = table.key
    this.minVersion = table.minVersion
    this.maxVersion = table.maxVersion
    this.table = table
  }

  encodeRequest(
    header: Omit<RequestHeader, 'apiKey'>,
    body: Encodable<RequestTable>,
  ): Uint8Array[] {
    const { apiVersion, correlationId, clientId } = header
    const writer = startFrame()
    requestHeaderCodec.write(writer, { apiKey: this.key, apiVersion, correlationId, clientId })
    if (this.#isFlexible(apiVersion)) headerTags.write(writer, {})
    this.#codec('request', apiVersion).write(writer, body)
    return finishFrame(writer)
  }

  /** Decodes what follows the part that {@link readRequestHeader} has read. */
  decodeRequest(reader: Reader, version: number): Decoded<RequestTable> {
    if (this.#isFlexible(version)) headerTags.read(reader)
    return this.#codec('request', version).read(reader) as Decoded<RequestTable>
  }

  encodeResponse(
    { apiVersion, correlationId }: Pick<RequestHeader, 'apiVersion' | 'correlationId'>,
    body: Encodable<ResponseTable>,
  ): Uint8Array[] {
    const writer = startFrame()
    writer.int32(correlationId)
    if (this.#hasResponseTags(apiVersion)) headerTags.write(writer, {})
    this.#codec('response', apiVersion).write(writer, body)
    return finishFrame(writer)
  }

  /** Decodes what follows a response's correlation id. */
  decodeResponse(reader: Reader, version: number): Decoded<ResponseTable> {
    if (this.#hasResponseTags(version)) headerTags.read(reader)
    return this.#codec('response', version).read(reader) as Decoded<ResponseTable>
  }

  #isFlexible(version: number): boolean {
    return version >= this.table.flexibleFrom
  }

  #hasResponseTags(version: number): boolean {
    return this.#isFlexible(version) && !this.table.classicResponseHeader
  }

  #codec(direction: 'request' | 'response', version: number): Codec {
    return (this.#codecs[direction][version] ??= compileStruct(this.table[direction], {
      version,
      flexible: this.#isFlexible(version),
      clampsInt64: direction === 'request',
    }))
  }
}

function startFrame(): Writer {
  const writer = new Writer()
  writer.int32(0)
  return writer
}

function finishFrame(writer: Writer): Uint8Array[] {
  const size = writer.byteLength - SIZE_BYTES
  const chunks = writer.finish()
  const first = chunks[0] as Buffer
  first.writeInt32BE(size)
  return chunks
}

/** Declares an API from its table. */
export function defineApi<RequestTable extends Fields, ResponseTable extends Fields>(
  table: ApiTable<RequestTable, ResponseTable>,
): Api<RequestTable, ResponseTable> {
  return new Api(table)
}

/** An API's request as its receiver sees it. */
export type Request<Of extends Api> = Decoded<Of['table']['request']>
/** An API's request as its sender gives it. */
export type RequestInput<Of extends Api> = Encodable<Of['table']['request']>
/** An API's response as its receiver sees it. */
export type Response<Of extends Api> = Decoded<Of['table']['response']>
/** An API's response as its sender gives it. */
export type ResponseInput<Of extends Api> = Encodable<Of['table']['response']>
