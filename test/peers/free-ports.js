import { once } from 'node:events'
import { createServer } from 'node:net'

/** Where every server of the tests listens. */
export const HOST = '127.0.0.1'

/**
 * Ports that nothing listens on. They are held open together, so that they differ.
 * @param {number} count
 * @returns {Promise<number[]>}
 */
export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => server.address().port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

/** {@link freePorts}, each as `host:port`. */
export async function freeAddresses(count) {
  return (await freePorts(count)).map((port) => `${HOST}:${port}`)
}
