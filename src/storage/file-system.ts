// The file system as the broker sees it. It is injected, so that the same log runs on disk, in
// memory and under a simulation that cuts the power. Errors carry Node's `code` and `syscall`.

/** An open file. */
export interface File {
  /** Fills `buffer` from `position` and returns the bytes read, which may be fewer. */
  read(buffer: Buffer, position: number): Promise<number>
  /** Writes at `position` and returns the bytes written, which may be fewer. */
  write(chunks: readonly Uint8Array[], position: number): Promise<number>
  /** Makes durable the writes and truncations that finished before this call. */
  sync(): Promise<void>
  truncate(size: number): Promise<void>
  size(): Promise<number>
  close(): Promise<void>
}

/** How a file is opened. It is always open for both reading and writing. */
export interface OpenOptions {
  /** Creates the file if it is missing. */
  readonly create?: boolean
  /** Makes each write durable before it resolves. That vouches for no other write. */
  readonly writeThrough?: boolean
}

/** Exclusive ownership of a directory. It ends with the process, however that ends. */
export interface DirectoryLock {
  release(): Promise<void>
}

/** The size of a volume, and how much of it the process may still fill. */
export interface DiskSpace {
  readonly totalBytes: number
  readonly usableBytes: number
}

/** Files and directories. A new, renamed or removed name is durable once its directory is synced. */
export interface FileSystem {
  open(path: string, options?: OpenOptions): Promise<File>
  /** The names in a directory. */
  list(path: string): Promise<string[]>
  /** Fails with `EEXIST` if it is there, and with `ENOENT` if its parent is not. */
  makeDirectory(path: string): Promise<void>
  syncDirectory(path: string): Promise<void>
  /** Replaces `to` in one step. */
  rename(from: string, to: string): Promise<void>
  /** Removes a file, or a directory with all that it holds, if it is there. Open files live on. */
  remove(path: string): Promise<void>
  /** Resolves to undefined if the directory has a live owner, in this process or another. */
  tryLock(path: string): Promise<DirectoryLock | undefined>
  /** How many files and sockets the process may have open, where there is a limit. */
  maxDescriptors?(): Promise<number>
  /** Describes the volume that holds `path`, where there is one. */
  space?(path: string): Promise<DiskSpace>
}

/** Whether `error` is a file-system error with one of the given codes. */
export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '')
}
