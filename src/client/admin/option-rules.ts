import { required, type Rule, type Rules } from '../../runtime/options.js'
import type { Abortable } from '../waiters.js'

const MAX_STRING_BYTES = 2 ** 15 - 1

/** The rule for the option that every method of an Admin takes. */
export const abortableRules: Rules<Abortable> = {
  signal: { expected: 'an AbortSignal', accepts: (value) => value instanceof AbortSignal },
}

/** Accepts settings by name. `undefined` and null are refused, not stored as those words. */
export const configValues: Rule = {
  expected: 'an object whose values are strings, finite numbers or booleans',
  accepts: (values) =>
    Object.prototype.toString.call(values) === '[object Object]' &&
    Object.values(values as object).every(
      (value) => typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value),
    ),
}

/** Accepts a group's id. Old clients could make a group whose id is empty. */
export const groupIdRule: Rule = required({
  expected: `a string of at most ${MAX_STRING_BYTES} bytes`,
  accepts: (value) => typeof value === 'string' && Buffer.byteLength(value) <= MAX_STRING_BYTES,
})

/** Accepts an object whose only property is `name`. */
export function only(name: string, rule: Rule): Rule {
  return {
    expected: `{ ${name} } with ${rule.expected}`,
    accepts: (value) =>
      typeof value === 'object' &&
      value !== null &&
      Object.keys(value).length === 1 &&
      rule.accepts(Reflect.get(value, name)),
  }
}
