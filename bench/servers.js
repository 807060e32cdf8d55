// What clients run against. Each server has its own process, and comes as
// `{ address, pid, startedAt, close() }`.

import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startApacheKafka } from '../test/peers/apache-kafka.js'
import { startProgram } from '../test/peers/program.js'

async function startNodeServer(args) {
  const startedAt = performance.now()
  const program = startProgram(process.execPath, args)
  const [, address] = await program.waitForLine(/^listening on (\S+)/)
  program.ignoreOutput()
  return { address, pid: program.pid, startedAt, stop: program.stop }
}

export async function startSink() {
  const sink = await startNodeServer([join(import.meta.dirname, 'sink/main.js')])
  return { ...sink, close: () => sink.stop('SIGTERM') }
}

/** Apache Kafka with its defaults, except that a deleted topic frees its disk space at once. */
export function startKafka(config) {
  return startApacheKafka({ config: { 'log.segment.delete.delay.ms': 0, ...config } })
}

/**
 * Our broker with its defaults, on disk. With `profileFile`, it writes that on closing. `stop` leaves
 * its files, and `startAgain` then replaces the process.
 */
export async function startOdradek({ config = {}, profileFile } = {}) {
  const dataDir = await mkdtemp(join(tmpdir(), 'odradek-'))
  const args = [
    ...(profileFile ? ['--cpu-prof', `--cpu-prof-name=${profileFile}`] : []),
    ...[join(import.meta.dirname, '../dist/cli/main.js'), 'broker'],
    ...['--port', '0', '--data-dir', dataDir],
    ...Object.entries(config).flatMap(([key, value]) => ['--set', `${key}=${value}`]),
  ]
  const broker = {
    dataDir,
    startAgain: async () => Object.assign(broker, await startNodeServer(args)),
    async close() {
      await broker.stop('SIGTERM')
      await rm(dataDir, { recursive: true })
    },
  }
  return broker.startAgain()
}

/** Closes the server when `work` is done with it. */
export async function withServer(starting, work) {
  const server = await starting
  try {
    return await work(server)
  } finally {
    await server.close()
  }
}
