// The vocabulary of the protocol tables. A table describes every version of a message once, and
// its TypeScript types are inferred from it.

/** A type on the wire that has no parts. */
export type Primitive =
  | 'bool'
  | 'int8'
  | 'int16'
  | 'int32'
  | 'int64'
  | 'bigInt64'
  | 'uuid'
  | 'string'
  | 'bytes'
  | 'records'

/** What a field holds. */
export type WireType =
  | { readonly kind: Primitive }
  | { readonly kind: 'array'; readonly item: FieldSpec }
  | { readonly kind: 'struct'; readonly fields: Fields }

/** Everything a table says about a field. */
export interface FieldSpec {
  readonly type: WireType
  readonly firstVersion: number
  readonly lastVersion: number
  /** The first version in which the field may be null. */
  readonly nullableFrom: number
  /** Set for a tagged field, which is on the wire only when it differs from its default. */
  readonly tag: number | undefined
  /** Read in versions that lack the field, and written when the sender leaves it out. */
  readonly defaultValue: unknown
}

/** A field that decodes to `Out` and encodes from `In`. A sender may omit it if `Optional`. */
export class Field<Out, In = Out, Optional extends boolean = false> {
  declare readonly types: { readonly out: Out; readonly in: In; readonly optional: Optional }
  readonly spec: FieldSpec

  constructor(spec: FieldSpec) {
    this.spec = spec
  }

  since(firstVersion: number): Field<Out, In, true> {
    return new Field({ ...this.spec, firstVersion })
  }

  until(lastVersion: number): Field<Out, In, true> {
    return new Field({ ...this.spec, lastVersion })
  }

  default(defaultValue: Out): Field<Out, In, true> {
    return new Field({ ...this.spec, defaultValue })
  }

  /** Lets a sender leave the field at its type's zero. */
  optional(): Field<Out, In, true> {
    return new Field(this.spec)
  }

  tagged(tag: number): Field<Out, In, true> {
    return new Field({ ...this.spec, tag })
  }

  nullable(nullableFrom = 0): Field<Out | null, In | null, Optional> {
    return new Field({ ...this.spec, nullableFrom })
  }
}

type AnyField = Field<unknown, unknown, boolean>

/** The fields of a message or of a structure in it, in wire order. */
export type Fields = Readonly<Record<string, AnyField>>

/** A structure as it is decoded: every field is there, whatever the version. */
export type Decoded<Table extends Fields> = {
  readonly [Name in keyof Table]: Table[Name]['types']['out']
}

type OptionalNames<Table extends Fields> = {
  [Name in keyof Table]: Table[Name]['types']['optional'] extends true ? Name : never
}[keyof Table]

/** A structure as it is given to the encoder, which ignores fields that the version lacks. */
export type Encodable<Table extends Fields> = {
  readonly [Name in Exclude<keyof Table, OptionalNames<Table>>]: Table[Name]['types']['in']
} & { readonly [Name in OptionalNames<Table>]?: Table[Name]['types']['in'] }

function field<Out, In = Out>(type: WireType, defaultValue: unknown): Field<Out, In> {
  return new Field({
    type,
    firstVersion: 0,
    lastVersion: Infinity,
    nullableFrom: Infinity,
    tag: undefined,
    defaultValue,
  })
}

/** The id that stands for "none". Ids are 16 bytes in base64url, as Kafka prints them. */
export const ZERO_UUID = 'AAAAAAAAAAAAAAAAAAAAAA'

const NO_BYTES = Buffer.alloc(0)

export const bool = field<boolean>({ kind: 'bool' }, false)
export const int8 = field<number>({ kind: 'int8' }, 0)
export const int16 = field<number>({ kind: 'int16' }, 0)
export const int32 = field<number>({ kind: 'int32' }, 0)
/** An offset or a time. Past 2^53 it is an error, except in a request, where it is clamped. */
export const int64 = field<number>({ kind: 'int64' }, 0)
/** A 64-bit value that may use all of its bits, such as a producer id. */
export const bigInt64 = field<bigint>({ kind: 'bigInt64' }, 0n)
export const uuid = field<string>({ kind: 'uuid' }, ZERO_UUID)
export const string = field<string>({ kind: 'string' }, '')
export const bytes = field<Buffer, Uint8Array>({ kind: 'bytes' }, NO_BYTES)
/** Record batches. They stay bytes, and may be written from several pieces. */
export const records = field<Buffer, Uint8Array | readonly Uint8Array[]>(
  { kind: 'records' },
  NO_BYTES,
)

/** A structure inside a message. */
export function struct<Table extends Fields>(
  fields: Table,
): Field<Decoded<Table>, Encodable<Table>> {
  const defaults = Object.entries(fields).map(([name, { spec }]) => [name, spec.defaultValue])
  return field({ kind: 'struct', fields }, Object.freeze(Object.fromEntries(defaults)))
}

/** An array of any type. */
export function array<Out, In>(item: Field<Out, In>): Field<readonly Out[], readonly In[]> {
  return field({ kind: 'array', item: item.spec }, Object.freeze([]))
}

/** An array of structures. */
export function structs<Table extends Fields>(
  fields: Table,
): Field<readonly Decoded<Table>[], readonly Encodable<Table>[]> {
  return array(struct(fields))
}
