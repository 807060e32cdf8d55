/**
 * Keeps readers away from a log while it is cut. Every other change leaves a file that is being
 * read as it is, but a reader would take a file that shrinks for a damaged one.
 */
export class CutGate {
  /** Resolves when the latest cut is over, and never rejects. Undefined if there is none. */
  pending: Promise<void> | undefined
  #users = 0
  #onUnused: (() => void) | undefined

  /** Begins a use that holds up cuts until `leave`. None may be `pending`. */
  enter(): void {
    this.#users++
  }

  leave(): void {
    if (--this.#users === 0) this.#onUnused?.()
  }

  /** Runs `action` once earlier cuts and uses are over. It is `pending` from this call on. */
  cut(action: () => Promise<void>): Promise<void> {
    const done = this.#runAfter(this.pending, action).finally(() => {
      if (this.pending === pending) this.pending = undefined
    })
    const pending = done.catch(() => {})
    this.pending = pending
    return done
  }

  async #runAfter(earlier: Promise<void> | undefined, action: () => Promise<void>): Promise<void> {
    await earlier
    if (this.#users > 0) await new Promise<void>((resolve) => (this.#onUnused = resolve))
    await action()
  }
}
