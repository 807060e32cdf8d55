import { Status } from './errors.js'
import { EventType, operations, type Operation, type WatchEvent } from './wire.js'

/** The watches of one session that have not fired. A server forgets them with the connection. */
export class Watches {
  readonly #data = new Set<string>()
  readonly #creation = new Set<string>()
  readonly #children = new Set<string>()

  /** Notes the watch, if any, that a read which asked for one has left by ending in `status`. */
  add(operation: Operation, path: string, status: number): void {
    if (status === Status.OK) {
      const paths = operation === operations.getChildren ? this.#children : this.#data
      paths.add(path)
    } else if (status === Status.NO_NODE && operation === operations.exists) {
      this.#creation.add(path)
    }
  }

  /** Removes the watches that `event` fires, and says whether there were any. */
  fire({ type, path }: WatchEvent): boolean {
    const sets = [
      ...(type === EventType.CHILDREN_CHANGED ? [] : [this.#data, this.#creation]),
      ...(type === EventType.CHILDREN_CHANGED || type === EventType.DELETED
        ? [this.#children]
        : []),
    ]
    return sets.filter((paths) => paths.delete(path)).length > 0
  }

  /** The paths by kind of watch. */
  list(): Record<'data' | 'creation' | 'children', string[]> {
    return { data: [...this.#data], creation: [...this.#creation], children: [...this.#children] }
  }
}
