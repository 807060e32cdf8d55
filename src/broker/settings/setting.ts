// The kinds of setting: how each is read from text, checked, and shown.

import { inspect } from 'node:util'
import { ConfigError } from '../../runtime/errors.js'
import { boolean, integer, oneOf, type Rule } from '../../runtime/options.js'

/** Kafka's name for a kind of value. */
export type ValueType = 'boolean' | 'string' | 'int' | 'long' | 'double' | 'list'

/** One entry of the registry. */
export interface Setting<Value = unknown> {
  readonly type: ValueType
  readonly defaultValue: Value
  /** For DescribeConfigs and the reference page. */
  readonly doc: string
  readonly rule: Rule
  /** Converts text, as in a `.properties` file. What it cannot convert is left for the rule. */
  fromText(text: string): unknown
}

/** Stands for Java's `Long.MAX_VALUE`, and for every other number too large to be exact here. */
export const UNLIMITED = Number.MAX_SAFE_INTEGER
const LONG_MAX = 2n ** 63n - 1n

function wholeFromText(text: string): unknown {
  if (!/^[+-]?\d{1,19}$/.test(text) || BigInt(text) > LONG_MAX) return text
  return Math.min(Number(text), UNLIMITED)
}

/** A whole number of 32 bits. */
export function int<Default extends number | undefined>(
  defaultValue: Default,
  { min, max }: { min: number; max?: number },
  doc: string,
): Setting<number | Default> {
  return { type: 'int', defaultValue, doc, rule: integer(min, max), fromText: wholeFromText }
}

/** A whole number of 64 bits. */
export function long(defaultValue: number, { min }: { min: number }, doc: string): Setting<number> {
  const rule = { ...integer(min, UNLIMITED), expected: `a whole number from ${min}` }
  return { type: 'long', defaultValue, doc, rule, fromText: wholeFromText }
}

/** A number from 0 to 1. */
export function ratio(defaultValue: number, doc: string): Setting<number> {
  const accepts = (value: unknown): boolean => typeof value === 'number' && value >= 0 && value <= 1
  const fromText = (text: string): unknown =>
    /^(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : text
  const rule = { expected: 'a number from 0 to 1', accepts }
  return { type: 'double', defaultValue, doc, rule, fromText }
}

/** True or false. */
export function flag(defaultValue: boolean, doc: string): Setting<boolean> {
  const fromText = (text: string): unknown =>
    /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : text
  return { type: 'boolean', defaultValue, doc, rule: boolean, fromText }
}

/** Any text. */
export function string(doc: string): Setting<string | undefined> {
  const rule = { expected: 'text', accepts: (value: unknown) => typeof value === 'string' }
  return { type: 'string', defaultValue: undefined, doc, rule, fromText: (text) => text }
}

/** One of some words. The first is the default. */
export function choice<const Word extends string>(
  words: readonly [Word, ...Word[]],
  doc: string,
): Setting<Word> {
  const fromText = (text: string): string => text
  return { type: 'string', defaultValue: words[0], doc, rule: oneOf(...words), fromText }
}

/** The items of a list that is written with commas. */
export function splitList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '')
}

/** A list, of any items or only of `words`. */
export function list<const Word extends string = string>(
  defaultValue: readonly NoInfer<Word>[],
  { words }: { words?: readonly Word[] },
  doc: string,
): Setting<readonly Word[]> {
  const isItem = (item: unknown): boolean =>
    typeof item === 'string' && (words?.includes(item as Word) ?? true)
  const rule = {
    expected: words ? `a list of ${words.map((word) => inspect(word)).join(' and ')}` : 'a list',
    accepts: (value: unknown) => Array.isArray(value) && value.every(isItem),
  }
  return { type: 'list', defaultValue, doc, rule, fromText: splitList }
}

/** A setting of which only the default describes what this broker does. Its doc says why. */
export function fixed<Value>(setting: Setting<Value>): Setting<Value> {
  const accepts = (value: unknown): boolean => value === setting.defaultValue
  const reason = setting.doc[0]!.toLowerCase() + setting.doc.slice(1, -1)
  return { ...setting, rule: { expected: `${toText(setting.defaultValue)} (${reason})`, accepts } }
}

/** A value as Kafka would show it. */
export function toText(value: unknown): string {
  return String(value === UNLIMITED ? LONG_MAX : value)
}

/** Valid `given` in its usual spelling. A number too large to be exact here keeps its digits. */
export function canonicalText(setting: Setting, given: unknown): string {
  const value = tryValue(setting, given)
  return value === UNLIMITED && typeof given === 'string' ? given.trim() : toText(value)
}

/** The value that `given` stands for, or undefined if the setting does not accept it. */
export function tryValue(setting: Setting, given: unknown): unknown {
  const value = typeof given === 'string' ? setting.fromText(given.trim()) : given
  return setting.rule.accepts(value) ? value : undefined
}

/** The value that `given` stands for. Throws a {@link ConfigError} if it is invalid. */
export function valueOf(key: string, setting: Setting, given: unknown): unknown {
  const value = tryValue(setting, given)
  if (value !== undefined) return value
  throw new ConfigError(
    `The setting '${key}' must be ${setting.rule.expected}, but is ${inspect(given)}.`,
  )
}
