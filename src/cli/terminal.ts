import type { EventEmitter } from 'node:events'
import { fstatSync, writeFileSync } from 'node:fs'
import type { Readable, Writable } from 'node:stream'

interface StandardStream {
  readonly isTTY?: boolean
  readonly fd?: number
}

/** What a command uses of `process`: its standard streams and its signals. */
export interface Host extends EventEmitter {
  readonly stdin: Readable & StandardStream
  readonly stdout: Writable & StandardStream
  readonly stderr: Writable & StandardStream
}

/** Whoever read standard output has stopped. */
export class ClosedPipeError extends Error {}

/** What can command a terminal or reorder its text: all controls but tab and newline. */
const CONTROLS = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u2028\u2029]/gu
const ERASE_LINE = '\r\x1b[K'

/** Text with its controls written as `\uNNNN`. JSON stays valid, and means the same. */
export function escapeControls(text: string): string {
  return text.replace(
    CONTROLS,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

/** Like {@link escapeControls}, for text that must stay on its line and in its column. */
export function escapeInline(text: string): string {
  return escapeControls(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t')
}

/** The way to the user. What passes through it cannot command a terminal. */
export class Terminal {
  readonly host: Host
  /** Whether standard output is a regular file. */
  readonly printsToFile: boolean
  /** Whether a progress bar has the last line of standard error. */
  hasProgress = false

  constructor(host: Host) {
    this.host = host
    this.printsToFile = host.stdout.fd !== undefined && fstatSync(host.stdout.fd).isFile()
    // A failed write is reported to its callback too.
    host.stdout.on('error', () => {})
    host.stderr.on('error', () => {})
  }

  /** Prints a line, or several. */
  print(text: string): Promise<void> {
    return this.#write(`${escapeControls(text)}\n`)
  }

  /**
   * Passes bytes through, unless a terminal would interpret them. Resolves when the operating
   * system has taken them.
   */
  printBytes(bytes: Buffer): Promise<void> {
    return this.#write(this.host.stdout.isTTY ? escapeControls(bytes.toString()) : bytes)
  }

  /** Tells the user something on standard error. It may quote a broker or a file. */
  notice(message: string): void {
    this.host.stderr.write(
      `${this.hasProgress ? ERASE_LINE : ''}odradek: ${escapeControls(message)}\n`,
    )
  }

  /** Aborts on the first SIGINT or SIGTERM. A second one ends the process at once. */
  interruption(): AbortSignal {
    const controller = new AbortController()
    const interrupt = (): void => {
      this.host.off('SIGINT', interrupt).off('SIGTERM', interrupt)
      controller.abort(new Error('Interrupted.'))
    }
    this.host.on('SIGINT', interrupt).on('SIGTERM', interrupt)
    return controller.signal
  }

  async #write(data: string | Buffer): Promise<void> {
    // Node's stream reports success for a write that a full disk has cut short.
    if (this.printsToFile) return writeFileSync(this.host.stdout.fd!, data)
    return new Promise((resolve, reject) =>
      this.host.stdout.write(data, (error?: NodeJS.ErrnoException | null) => {
        if (!error) resolve()
        else reject(error.code === 'EPIPE' ? new ClosedPipeError() : error)
      }),
    )
  }
}
