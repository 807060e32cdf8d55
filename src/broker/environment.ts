import type { Network } from '../network/network.js'
import type { Clock } from '../runtime/clock.js'
import type { Random } from '../runtime/random.js'
import type { FileSystem } from '../storage/file-system.js'

/** All that a broker takes from the world around it, so that a simulation can stand in. */
export interface Environment {
  readonly clock: Clock
  readonly random: Random
  readonly network: Network
  readonly fileSystem: FileSystem
}
