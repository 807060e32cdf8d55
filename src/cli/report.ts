import { escapeInline, type Terminal } from './terminal.js'

/** What a table shows in one place. Null is a dash, and a list has commas. */
export type Cell = string | number | null | readonly (string | number)[]

/** Rows under their titles. */
export interface Table {
  readonly titles: readonly string[]
  readonly rows: readonly (readonly Cell[])[]
}

/** A command's result, for scripts and for people. */
export interface Report {
  readonly json: unknown
  /** Sentences, lists of lines and tables, which are printed with an empty line between them. */
  readonly text: readonly (string | readonly string[] | Table)[]
}

/** Numbers, and numbers with a unit, which line up on the right. */
const QUANTITY = /^(?:-|-?[\d.]+(?: \w+)?)$/
const NO_RULE = { left: '', mid: '', right: '', other: '' }

/** A table with a row for each item. `columns` maps each title to what it shows. */
export function table<Item>(
  items: readonly Item[],
  columns: Readonly<Record<string, (item: Item) => Cell>>,
): Table {
  const cells = Object.values(columns)
  return {
    titles: Object.keys(columns),
    rows: items.map((item) => cells.map((cell) => cell(item))),
  }
}

/** A count and its noun, as in "1 topic" and "2 topics". */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`
}

/** Prints a report as JSON or as text. */
export async function printReport(
  terminal: Terminal,
  report: Report,
  flags: { readonly json?: boolean },
): Promise<void> {
  if (flags.json) return terminal.print(JSON.stringify(report.json, null, 2))
  const parts = report.text.map(async (part) =>
    typeof part === 'object' && 'rows' in part
      ? renderTable(part)
      : [part].flat().map(escapeInline).join('\n'),
  )
  const text = (await Promise.all(parts)).join('\n\n')
  if (text !== '') await terminal.print(text)
}

/** A table's lines, without borders, so that `grep` and `awk` can read them too. */
export async function renderTable({ titles, rows }: Table): Promise<string> {
  const { Table: Printer } = await import('console-table-printer')
  const texts = rows.map((row) => row.map(cellText))
  const printer = new Printer({
    columns: titles.map((title, index) => ({
      name: `${index}`,
      title,
      alignment: index > 0 && texts.every((row) => QUANTITY.test(row[index]!)) ? 'right' : 'left',
    })),
    rows: texts.map((row) => ({ ...row })),
    style: { headerTop: NO_RULE, headerBottom: NO_RULE, tableBottom: NO_RULE, vertical: '' },
    shouldDisableColors: true,
  })
  const lines = printer.render().split('\n')
  return lines
    .filter((line) => line !== '')
    .map((line) => line.slice(1).trimEnd())
    .join('\n')
}

function cellText(cell: Cell): string {
  return escapeInline(String(cell ?? '')) || '-'
}
