import { InvalidArgumentError } from 'commander'

/** The command line itself is wrong. */
export class UsageError extends Error {}

const UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
}
const LONGEST_TIMER_MS = 2 ** 31 - 1
const DATE_AND_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)$/

/** The end of a command's help. */
export function examples(...lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`
}

/** Parses a number from 0. */
export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text) || !Number.isSafeInteger(Number(text))) {
    throw new InvalidArgumentError('It must be a whole number.')
  }
  return Number(text)
}

/** Parses a number from 1. */
export function positiveNumber(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError('It must be above 0.')
  return Number(text)
}

/** Parses a whole number that may have a sign. */
export function signedNumber(text: string): number {
  return wholeNumber(text.replace(/^[+-]/, '')) * (text.startsWith('-') ? -1 : 1)
}

/** Adds numbers with commas between them to the earlier ones. */
export function numberList(text: string, earlier: readonly number[] = []): number[] {
  return [...new Set([...earlier, ...text.split(',').map(wholeNumber)])]
}

/** A parser that refuses a second use of its flag, which would silently replace the first. */
export function once<Value>(
  parse: (text: string) => Value,
): (text: string, earlier?: Value) => Value {
  return (text, earlier) => {
    if (earlier !== undefined) throw new InvalidArgumentError('The flag may be given only once.')
    return parse(text)
  }
}

/** Adds the value of a repeated flag to the earlier ones. */
export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text]
}

/** Parses an offset, or the name of one end of a log. */
export function logOffset(text: string): number | 'earliest' | 'latest' {
  if (text === 'earliest' || text === 'latest') return text
  if (/^\d+$/.test(text)) return wholeNumber(text)
  throw new InvalidArgumentError('It must be earliest, latest or a whole number.')
}

function spanMs(text: string): number | undefined {
  const [, count, unit] = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(text) ?? []
  return unit === undefined ? undefined : Math.round(Number(count) * UNIT_MS[unit]!)
}

/** Parses a time to wait, such as `30s`, as milliseconds. */
export function duration(text: string): number {
  const ms = spanMs(text) ?? 0
  if (ms > 0 && ms <= LONGEST_TIMER_MS) return ms
  throw new InvalidArgumentError('Write it with a unit, as 500ms, 30s, 5m or 2h, up to 24d.')
}

/** The milliseconds since the epoch of an ISO 8601 date and time, which must name its zone. */
export function isoTime(text: string): number | undefined {
  const [, day] = DATE_AND_TIME.exec(text) ?? []
  const ms = Date.parse(text)
  // `Date` takes 30 February for a day in March.
  const isReal = day !== undefined && ms >= 0 && new Date(day).toJSON()?.startsWith(day)
  return isReal ? ms : undefined
}

/** Parses a date and time, a span before now, or milliseconds since the epoch. */
export function moment(text: string): number {
  if (/^\d{10}$/.test(text)) {
    throw new InvalidArgumentError(`That looks like seconds. In milliseconds, it is ${text}000.`)
  }
  if (/^\d+$/.test(text)) return wholeNumber(text)
  const agoMs = spanMs(text)
  const ms = agoMs === undefined ? isoTime(text) : Math.max(0, Date.now() - agoMs)
  if (ms !== undefined) return ms
  throw new InvalidArgumentError(
    'Write it with its zone, as 2026-03-01T12:00Z; or as an age, such as 90m or 7d; or in milliseconds.',
  )
}

/** Splits `key=value` at the first equals sign. */
export function splitPair(text: string): [key: string, value: string] {
  const separator = text.indexOf('=')
  if (separator < 1) throw new InvalidArgumentError('Write it as key=value.')
  return [text.slice(0, separator).trim(), text.slice(separator + 1)]
}

/** Adds a `key=value` to the earlier ones. */
export function keyValuePair(
  text: string,
  earlier: Record<string, string> = {},
): Record<string, string> {
  const [key, value] = splitPair(text)
  return { ...earlier, [key]: value.trim() }
}

/** Parses a separator, in which `\t` is a tab, since a real one is hard to type. */
export function separator(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.')
  return text.replaceAll('\\t', '\t')
}
