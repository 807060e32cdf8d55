import { InvalidArgumentError } from 'commander'

/** Parses an option that is a whole number from 1 on. */
export function positive(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('It must be a whole number from 1 on.')
}
