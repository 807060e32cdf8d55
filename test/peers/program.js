import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'

const JDK = 'a JDK, version 17 or newer (Debian: default-jdk-headless)'
const PREREQUISITES = {
  java: JDK,
  javac: JDK,
  mvn: 'Maven (Debian: maven)',
  kcat: 'kcat (Debian: kcat)',
  python3: 'Python 3 with its venv module (Debian: python3-venv)',
  go: 'Go, version 1.19 or newer (Debian: golang-go)',
}
const KEPT_OUTPUT_CHARACTERS = 8000

/** @type {Set<import('node:child_process').ChildProcess>} */
const running = new Set()
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL')
})

/**
 * Starts a child that never outlives a normal exit of this process. `ended` resolves, when it is
 * gone, with an error that says how it ended; only the caller knows whether that was expected.
 */
function launch(command, args, options) {
  const child = spawn(command, args, options)
  running.add(child)
  let errorOutput = ''
  child.stderr.setEncoding('utf8').on('data', (text) => {
    errorOutput = (errorOutput + text).slice(-KEPT_OUTPUT_CHARACTERS)
  })
  // A child that dies before it has read its input is reported through its exit instead.
  child.stdin.on('error', () => {})
  const ended = new Promise((resolve) => {
    child.on('error', (cause) => resolve(startFailure(command, cause)))
    child.on('close', (code, signal) => {
      running.delete(child)
      const outcome = signal ?? `exit code ${code}`
      resolve(new Error(`${command} ${args.join(' ')} ended with ${outcome}.\n${errorOutput}`))
    })
  })
  return { child, ended, errorOutput: () => errorOutput }
}

function startFailure(command, cause) {
  if (cause.code !== 'ENOENT') return cause
  const prerequisite = PREREQUISITES[command] ?? command
  return new Error(`Cannot find \`${command}\` on the PATH. Install ${prerequisite}.`, { cause })
}

/**
 * Runs a program to its end, and rejects with its output unless it succeeds.
 * @param {string} command
 * @param {string[]} args
 * @param {{ input?: Uint8Array, cwd?: string, env?: object, timeoutMs?: number }} [options]
 * @returns {Promise<{ output: Buffer, errorOutput: string }>}
 */
export async function runProgram(command, args, { input, cwd, env, timeoutMs = 120_000 } = {}) {
  const { child, ended, errorOutput } = launch(command, args, {
    cwd,
    env: { ...process.env, ...env },
  })
  const deadline = setTimeout(() => child.kill('SIGKILL'), timeoutMs)
  const chunks = []
  child.stdout.on('data', (chunk) => chunks.push(chunk))
  child.stdin.end(input)
  const ending = await ended
  clearTimeout(deadline)
  const output = Buffer.concat(chunks)
  if (child.exitCode === 0) return { output, errorOutput: errorOutput() }
  ending.message += output.toString().slice(-KEPT_OUTPUT_CHARACTERS)
  throw ending
}

/**
 * Starts a program that keeps running and talks in lines.
 * @param {string} command
 * @param {string[]} args
 */
export function startProgram(command, args) {
  const { child, ended, errorOutput } = launch(command, args)
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()

  return {
    pid: child.pid,

    /** The last of what it has written to standard error. */
    errorOutput,

    /** @param {string} line */
    writeLine(line) {
      child.stdin.write(`${line}\n`)
    },

    endInput() {
      child.stdin.end()
    },

    /**
     * Skips to the next line of output that matches. Rejects if the program ends first, and ends
     * it if the time runs out.
     * @param {RegExp} pattern
     * @returns {Promise<RegExpExecArray>}
     */
    async waitForLine(pattern, timeoutMs = 120_000) {
      const deadline = setTimeout(() => child.kill('SIGKILL'), timeoutMs)
      let skipped = ''
      try {
        for (let line = await lines.next(); !line.done; line = await lines.next()) {
          const match = pattern.exec(line.value)
          if (match) return match
          skipped = `${skipped}${line.value}\n`.slice(-KEPT_OUTPUT_CHARACTERS)
        }
      } finally {
        clearTimeout(deadline)
      }
      const ending = await ended
      ending.message += `${skipped}It was given ${timeoutMs} ms to print ${pattern}.`
      throw ending
    },

    /**
     * Hands over all further lines. Resolves at the program's end, with an error that says how it ended.
     * @param {(line: string) => void} onLine
     * @returns {Promise<Error>}
     */
    async forEachLine(onLine) {
      for await (const line of lines) onLine(line)
      return ended
    },

    /** Throws away all further output, which would otherwise fill the pipe and block the program. */
    ignoreOutput() {
      child.stdout.removeAllListeners('data').resume()
    },

    /** Signals the program and waits until it is gone. */
    async stop(signal = 'SIGKILL') {
      child.kill(signal)
      await ended
    },
  }
}
