// Takes valid JSON apart as text. Parsing and writing it again would round 9007199254740993, turn
// 1.0 into 1, move names that are numbers to the front, and drop names that repeat.

const QUOTE = 0x22
const BACKSLASH = 0x5c
const COMMA = 0x2c
const COLON = 0x3a
const OPENING_BRACKET = 0x5b
const CLOSING_BRACKET = 0x5d
const OPENING_BRACE = 0x7b
const CLOSING_BRACE = 0x7d

/** The source of each item of an array or, for an object, of each name and value in turn. */
export function itemsOf(source: string): string[] {
  const items: string[] = []
  let depth = 0
  let start = 0
  const finishItem = (end: number): void => {
    const item = source.slice(start, end).trim()
    if (item !== '') items.push(item)
    start = end + 1
  }
  for (let index = 0; index < source.length; index++) {
    const code = source.charCodeAt(index)
    if (code === QUOTE) {
      index = closingQuote(source, index)
    } else if (code === OPENING_BRACE || code === OPENING_BRACKET) {
      if (++depth === 1) start = index + 1
    } else if (code === CLOSING_BRACE || code === CLOSING_BRACKET) {
      if (--depth === 0) finishItem(index)
    } else if (depth === 1 && (code === COMMA || code === COLON)) {
      finishItem(index)
    }
  }
  return items
}

/** The names of an object in their order, each with the source of its value. */
export function membersOf(source: string): [name: string, source: string][] {
  const items = itemsOf(source)
  const members: [string, string][] = []
  for (let index = 0; index < items.length; index += 2) {
    members.push([stringOf(items[index]!), items[index + 1]!])
  }
  return members
}

/** The text that the source of a string stands for. */
export function stringOf(source: string): string {
  return source.includes('\\') ? (JSON.parse(source) as string) : source.slice(1, -1)
}

function closingQuote(source: string, opening: number): number {
  for (let quote = source.indexOf('"', opening + 1); ; quote = source.indexOf('"', quote + 1)) {
    let backslashes = 0
    while (source.charCodeAt(quote - 1 - backslashes) === BACKSLASH) backslashes++
    if (backslashes % 2 === 0) return quote
  }
}
