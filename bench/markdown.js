const MISSING = '–'

function formatted(format) {
  return (figure) => (Number.isFinite(figure) ? format(figure) : MISSING)
}

const threeDigits = (figure) => figure.toLocaleString('en-US', { maximumSignificantDigits: 3 })

export const rate = formatted((perSecond) => `${threeDigits(perSecond / 1000)}k`)
export const micros = formatted((figure) => `${threeDigits(figure)} µs`)
export const millis = formatted((figure) => `${threeDigits(figure)} ms`)
export const megabytes = formatted((bytes) => `${Math.round(bytes / 1e6)} MB`)
export const gigabytes = formatted((bytes) => `${threeDigits(bytes / 1e9)} GB`)
export const times = formatted((ratio) => `${ratio.toFixed(2)}×`)

/** A ratio, and whether it reaches its target. */
export function verdict(ratio, target) {
  if (!Number.isFinite(ratio)) return MISSING
  return `${times(ratio)} (target ${target}×, ${ratio >= target ? 'met' : '**missed**'})`
}

/** A figure, marked if it is not below its limit. */
export function within(figure, limit, format) {
  return format(figure) + (figure < limit ? '' : ' (**missed**)')
}

/** Prints a heading, and a table with a line per item. `columns` maps titles to cells' makers. */
export function printTable(heading, items, columns) {
  const titles = Object.keys(columns)
  const lines = [
    titles,
    titles.map((_, index) => (index === 0 ? '---' : '--:')),
    ...items.map((item) => Object.values(columns).map((cell) => cell(item))),
  ]
  console.log(`${heading}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`)
}
