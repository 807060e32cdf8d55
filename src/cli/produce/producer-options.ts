import { Option } from 'commander'
import type { Compression, ProducerOptions } from '../../index.js'
import { clientOptions, type ConnectionFlags, type ConnectionOptions } from '../connection.js'
import type { Terminal } from '../terminal.js'

/** The flags of every command that sends records. */
export interface ProducerFlags extends ConnectionFlags {
  readonly compression?: Compression
}

/** Well above what brokers are usually set to take, so that the broker's limit is the one that counts. */
const MAX_RECORD_BYTES = 32 * 1024 * 1024

/** The `--compression` flag. */
export function compressionOption(): Option {
  return new Option('--compression <codec>', 'default: none').choices([
    'none',
    'gzip',
    'snappy',
    'lz4',
    'zstd',
  ])
}

/** The options of a command's producer. */
export async function producerOptions(
  flags: ProducerFlags,
  terminal: Terminal,
): Promise<ProducerOptions & ConnectionOptions & { maxRequestSize: number }> {
  const options = await clientOptions('producer', flags, terminal)
  const { maxRequestSize = MAX_RECORD_BYTES } = options
  return {
    ...options,
    maxRequestSize,
    bufferMemory: options.bufferMemory ?? Math.max(maxRequestSize, MAX_RECORD_BYTES),
    compression: flags.compression ?? options.compression,
  }
}
