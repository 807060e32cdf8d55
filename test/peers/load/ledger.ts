/** What one program of clients.js has reported, and whether a topic's final log bears it out. */
export class Ledger {
  sentCount = 0
  isFinished = false
  /** By partition, the serial and the offset of the last value that was acknowledged. */
  lastAcknowledged: { serial: number; offset: number }[] = []
  /** By partition, the offset after the highest that was read. */
  readEnds: number[] = []

  #client: string
  #acknowledged = new Map<string, { partition: number; offset: number }>()
  #reads: { value: string; partition: number; offset: number }[] = []
  /** By partition, the offset that must be read next. An assignment leaves that open. */
  #positions = new Map<number, number>()
  #problems: string[] = []

  constructor(client: string) {
    this.#client = client
  }

  take(line: string) {
    const [event, ...fields] = line.split(' ')
    const [value] = fields
    const [, partition, offset] = fields.map(Number)
    if (event === 'sent') this.sentCount++
    else if (event === 'finished') this.isFinished = true
    else if (event === 'assigned') this.#positions.delete(Number(value))
    else if (event === 'read') this.#noteRead(value, partition, offset)
    else if (event === 'acknowledged') {
      this.#acknowledged.set(value, { partition, offset })
      this.lastAcknowledged[partition] = { serial: Number(value.split('-')[1]), offset }
    } else this.#problems.push(line)
  }

  /**
   * All that is wrong, given the values of each partition by offset. No send may have failed: every
   * fault that the tests cause is over well before a delivery time-out.
   */
  problemsWith(log: string[][]): string[] {
    const problems = [...this.#problems]
    const unsettled = this.sentCount - this.#acknowledged.size
    if (unsettled > 0) problems.push(`${unsettled} sends were not acknowledged`)
    for (const [value, { partition, offset }] of this.#acknowledged) {
      // Kafka gives no offset for a repeat that it has answered from memory of the sequence alone.
      const stored = offset < 0 && log[partition].includes(value) ? value : log[partition][offset]
      if (stored !== value)
        problems.push(`${value} was acknowledged at ${partition}/${offset}, which has ${stored}`)
    }
    for (const { value, partition, offset } of this.#reads) {
      const stored = log[partition][offset]
      if (stored !== value)
        problems.push(`${value} was read at ${partition}/${offset}, which has ${stored}`)
    }
    for (const [partition, values] of log.entries()) {
      // The partitions take turns, so this finds repeats, gaps and changes of order alike.
      const own = values.filter((value) => value.startsWith(`${this.#client}-`))
      const valueAt = (index) => `${this.#client}-${partition + index * log.length}`
      const wrong = own.findIndex((value, index) => value !== valueAt(index))
      if (wrong >= 0) problems.push(`${own[wrong]} is stored where ${valueAt(wrong)} belongs`)
    }
    return problems
  }

  #noteRead(value: string, partition: number, offset: number) {
    const end = this.readEnds[partition] ?? 0
    const position = this.#positions.get(partition) ?? Math.min(offset, end)
    if (offset !== position)
      this.#problems.push(`the reader of ${partition} jumped from ${position} to ${offset}`)
    this.#positions.set(partition, offset + 1)
    this.readEnds[partition] = Math.max(end, offset + 1)
    this.#reads.push({ value, partition, offset })
  }
}
