import fs from 'node:fs'
import { promisify } from 'node:util'
import { tryLockDirectory } from './disk-lock.js'
import type { File, FileSystem } from './file-system.js'

// Plain descriptors: a FileHandle adds work to every call.
const open = promisify(fs.open)
const close = promisify(fs.close)
const read = promisify(fs.read)
const writev = promisify(fs.writev)
const fdatasync = promisify(fs.fdatasync)
const fsync = promisify(fs.fsync)
const ftruncate = promisify(fs.ftruncate)
const fstat = promisify(fs.fstat)

const { O_CREAT, O_DSYNC, O_RDONLY, O_RDWR } = fs.constants

/**
 * On Linux, O_DSYNC writes and syncs in one system call and one trip to the thread pool. On macOS
 * it would leave the bytes in the drive's cache, which Node's `fdatasync` empties.
 */
const canOpenWriteThrough = process.platform === 'linux'

function diskFile(descriptor: number, syncAfterWrite: boolean): File {
  return {
    read: async (buffer, position) =>
      (await read(descriptor, buffer, 0, buffer.length, position)).bytesRead,
    async write(chunks, position) {
      const { bytesWritten } = await writev(descriptor, chunks, position)
      if (syncAfterWrite) await fdatasync(descriptor)
      return bytesWritten
    },
    sync: () => fdatasync(descriptor),
    truncate: (size) => ftruncate(descriptor, size),
    size: async () => (await fstat(descriptor)).size,
    close: () => close(descriptor),
  }
}

/** The machine's own file system. No call blocks the event loop. */
export const diskFileSystem: FileSystem = {
  async open(path, { create = false, writeThrough = false } = {}) {
    const flags =
      O_RDWR | (create ? O_CREAT : 0) | (writeThrough && canOpenWriteThrough ? O_DSYNC : 0)
    return diskFile(await open(path, flags), writeThrough && !canOpenWriteThrough)
  },
  list: (path) => fs.promises.readdir(path),
  makeDirectory: (path) => fs.promises.mkdir(path),
  async syncDirectory(path) {
    // Windows cannot sync a directory.
    if (process.platform === 'win32') return
    const descriptor = await open(path, O_RDONLY)
    await fsync(descriptor).finally(() => close(descriptor))
  },
  rename: (from, to) => fs.promises.rename(from, to),
  remove: (path) => fs.promises.rm(path, { recursive: true, force: true }),
  tryLock: tryLockDirectory,
  async space(path) {
    const { bsize, blocks, bavail } = await fs.promises.statfs(path)
    return { totalBytes: blocks * bsize, usableBytes: bavail * bsize }
  },
  async maxDescriptors() {
    // Node has no getrlimit, and only Linux has this file.
    const limits = await fs.promises.readFile('/proc/self/limits', 'utf8').catch(() => '')
    return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity)
  },
}
