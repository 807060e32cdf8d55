import { EventEmitter } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { PassThrough, Writable } from 'node:stream'
import { expect, onTestFinished } from 'vitest'
import { run } from '../../src/cli/program.js'
import { temporaryDirectory } from '../storage/temporary-directory.js'

/** A standard stream that keeps what it is given. After `closeAfter` writes, its reader is gone. */
function recorder(isTTY, closeAfter = Infinity) {
  const chunks = []
  const stream = new Writable({
    write(chunk, _, done) {
      if (chunks.length === closeAfter) return done(Object.assign(new Error(), { code: 'EPIPE' }))
      chunks.push(Buffer.from(chunk))
      done()
    },
  })
  return Object.assign(stream, { isTTY, columns: 200, bytes: () => Buffer.concat(chunks) })
}

/**
 * Starts a command line in this process, which is far quicker than starting another.
 * @param line Words with spaces between them, or an array of them.
 * @param options.terminal The standard streams that are terminals.
 */
export function start(line, { terminal = [], closeAfter } = {}) {
  const host = Object.assign(new EventEmitter(), {
    stdin: Object.assign(new PassThrough(), { isTTY: terminal.includes('stdin'), setRawMode() {} }),
    stdout: recorder(terminal.includes('stdout'), closeAfter),
    stderr: recorder(terminal.includes('stderr')),
  })
  const output = () => {
    const bytes = host.stdout.bytes()
    return { bytes, stdout: `${bytes}`, stderr: `${host.stderr.bytes()}` }
  }
  const args = typeof line === 'string' ? line.split(' ') : line
  const ended = run(args, host).then((status) => ({ status, ...output() }))
  onTestFinished(() => void host.emit('SIGTERM'))
  return { host, output, ended }
}

/** Runs a command line to its end, with `input` on its standard input. */
export function odradek(line, input = '', options = {}) {
  const { host, ended } = start(line, options)
  host.stdin.end(input)
  return ended
}

/** The command line, aimed at one cluster. */
export function commandsOn(brokers) {
  const aimed = (line) => [...(typeof line === 'string' ? line.split(' ') : line), '-b', brokers]
  const commands = {
    start: (line, options) => start(aimed(line), options),
    run: (line, input, options) => odradek(aimed(line), input, options),
    /** What a command prints. It must succeed, with nothing to remark. */
    async text(line, input) {
      const { status, stderr, stdout } = await commands.run(line, input)
      expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
      return stdout
    },
    json: async (line) => JSON.parse(await commands.text(`${line} --json`)),
  }
  return commands
}

/** The path of a new file that is removed after the test. */
export async function fileWith(content) {
  const path = join(await temporaryDirectory(), 'file')
  await writeFile(path, content)
  return path
}

/** What a failed command gives. */
export const failure = (status, message) => ({ status, stderr: expect.stringContaining(message) })
