// The network as the client and the broker see it: connections that carry size-prefixed frames.
// It is injected, so that a simulation can cut and stall links.

import type { ConnectionOptions } from 'node:tls'
import type { Address } from './address.js'

/** One end of a connection. */
export interface Link {
  /** The other end, for logs and limits. */
  readonly peer: Address
  /** Bytes that were written but that the operating system has not taken yet. */
  readonly unsentBytes: number
  /**
   * Sends whole frames, size prefixes included. `onReleased` is called exactly once and never
   * synchronously, when the link no longer reads the chunks, whether or not they were sent.
   */
  write(chunks: readonly Uint8Array[], onReleased?: (sent: boolean) => void): void
  /** Stops reading. Frames from bytes that were already read may still arrive. */
  pause(): void
  resume(): void
  /** Whether the link keeps the process alive. It does at first. */
  keepAlive(wanted: boolean): void
  /** Closes once everything written is sent and the other end has closed too. */
  end(): void
  /** Closes now. */
  destroy(): void
}

/** What happens on a link. No method is called before the link itself is handed over. */
export interface LinkListener {
  /** The link is open. Only for links that this side started. */
  onConnect?(): void
  /** A frame without its size prefix. The receiver owns the memory and may keep or change it. */
  onFrame(frame: Buffer): void
  /** Called exactly once, last, whichever side closed the link and even if it never opened. */
  onClose(error: Error | undefined): void
}

/** Limits and security for a link. */
export interface LinkOptions {
  /** A frame that declares more than this closes the link before anything is allocated for it. */
  readonly maxFrameBytes: number
  /** Provides the memory for an incoming frame. Default: it is newly allocated. */
  readonly allocateFrame?: (byteLength: number) => Buffer
  /** Makes `connect` speak TLS and verify the server. It throws if a key or certificate is invalid. */
  readonly tls?: ConnectionOptions
}

/** A listening socket. */
export interface Server {
  /** The address it is bound to, with the port that was chosen if 0 was asked for. */
  readonly address: Address
  /** Stops accepting, and resolves once all of its links have been closed by their owners. */
  close(): Promise<void>
}

/** Makes and accepts links. */
export interface Network {
  /** Resolves the host name anew on each call. */
  connect(address: Address, options: LinkOptions, listener: LinkListener): Link
  listen(
    address: Address,
    options: LinkOptions,
    accept: (link: Link) => LinkListener,
  ): Promise<Server>
}
