import { open } from 'node:fs'
import { stat } from 'node:fs/promises'
import { Socket } from 'node:net'
import { promisify } from 'node:util'

/**
 * Opens `path` if it is a pipe, such as the shell's `<(command)`. It is read as a socket, because
 * a file's read cannot be called off, and would keep the process alive while the writer is silent.
 */
export async function openNamedPipe(path: string): Promise<Socket | undefined> {
  if (!(await stat(path)).isFIFO()) return undefined
  return new Socket({ fd: await promisify(open)(path, 'r'), writable: false })
}
