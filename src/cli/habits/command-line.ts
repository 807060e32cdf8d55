import { UsageError } from '../arguments.js'

/** What a flag of Kafka's becomes: our words, or with a function, those that its value calls for. */
export type Habit = readonly string[] | ((value: string) => readonly string[])

/** Habits by the flags that Kafka's tools know them as. */
export type Habits = Readonly<Record<string, Habit>>

/** The same value, under our flag. */
export function renamed(flag: string): Habit {
  return (value) => [flag, value]
}

/** A flag that has no counterpart, and what to do instead. */
export function refusal(flag: string, advice: string): UsageError {
  return new UsageError(`${flag} is not supported. ${advice}`)
}

/** The arguments after a command's name, while they are being translated. */
export class CommandLine {
  words: string[]

  constructor(words: readonly string[]) {
    this.words = [...words]
  }

  /** Whether a flag is there. */
  has(flag: string): boolean {
    return this.words.some((word) => word === flag || word.startsWith(`${flag}=`))
  }

  /** Removes a flag that takes a value, under any of its names, and returns its values. */
  take(...flags: readonly string[]): string[] {
    const values: string[] = []
    const collect = (value: string): string[] => (values.push(value), [])
    this.replace(Object.fromEntries(flags.map((flag) => [flag, collect])))
    return values
  }

  /** Puts our words in the place of each habit. */
  replace(habits: Habits): void {
    const left = this.words
    this.words = []
    for (let word = left.shift(); word !== undefined; word = left.shift()) {
      const [, flag = '', attached] = /^(-[^=]+)(?:=(.*))?$/s.exec(word) ?? []
      const habit = habits[flag]
      if (word === '--') {
        this.words.push(word, ...left.splice(0))
      } else if (typeof habit === 'function') {
        const value = attached ?? left.shift()
        if (value === undefined) throw new UsageError(`${flag} needs a value.`)
        this.words.push(...habit(value))
      } else {
        this.words.push(...(habit === undefined || attached !== undefined ? [word] : habit))
      }
    }
  }

  /** Throws the advice for the first of these flags that is there. */
  refuse(advice: Readonly<Record<string, string>>): void {
    const flag = Object.keys(advice).find((each) => this.has(each))
    if (flag !== undefined) throw refusal(flag, advice[flag]!)
  }

  /**
   * Turns a flag such as `--list` into a subcommand, and returns it.
   * @param subcommands Ours, by Kafka's flag.
   */
  takeAction(subcommands: Readonly<Record<string, string>>): string | undefined {
    const [flag, second] = Object.keys(subcommands).filter((each) => this.has(each))
    if (flag === undefined) return undefined
    if (second !== undefined) throw new UsageError(`Choose one of ${flag} and ${second}.`)
    this.replace({ [flag]: [] })
    this.words.unshift(subcommands[flag]!)
    return subcommands[flag]
  }
}
