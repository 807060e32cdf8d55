// Virtual time. One event runs at a time, and every promise that it settles runs before the next.

/** Node empties the microtask queue between immediates, so a batch costs one turn of its loop. */
const EVENTS_PER_TURN = 500

function isEarlier(left, right) {
  return left.at < right.at || (left.at === right.at && left.order < right.order)
}

/** The events of all processes, in the order of their times. */
export class Scheduler {
  now = 0
  eventCount = 0
  /** The process whose event is running. */
  current
  #heap = []
  #added = 0

  /** Queues `{ process, callback }` to run at `at`, unless it has `isCancelled` by then. */
  add(at, event) {
    const heap = this.#heap
    event.at = at
    event.order = this.#added++
    let index = heap.length
    for (let parent; index > 0 && isEarlier(event, heap[(parent = (index - 1) >> 1)]);) {
      heap[index] = heap[parent]
      index = parent
    }
    heap[index] = event
  }

  /** Runs events for as long as `afterEvent` returns true and there are any. */
  async run(afterEvent, onThrow) {
    let isRunning = true
    const step = () => {
      isRunning &&= afterEvent(this.current)
      const event = isRunning ? this.#nextDue() : undefined
      if (event === undefined) return void (isRunning = false)
      this.eventCount++
      this.current = event.process
      try {
        event.callback()
      } catch (error) {
        onThrow(error)
      }
    }
    while (isRunning) {
      for (let count = 0; count < EVENTS_PER_TURN; count++) setImmediate(step)
      await new Promise((resolve) => setImmediate(resolve))
    }
  }

  #nextDue() {
    while (this.#heap.length > 0) {
      const event = this.#takeFirst()
      if (event.isCancelled) continue
      this.now = event.at
      if (event.process.admit(event)) return event
    }
    return undefined
  }

  #takeFirst() {
    const heap = this.#heap
    const first = heap[0]
    const last = heap.pop()
    if (heap.length === 0) return first
    let index = 0
    for (let child; (child = 2 * index + 1) < heap.length; index = child) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1], heap[child])) child++
      if (!isEarlier(heap[child], last)) break
      heap[index] = heap[child]
    }
    heap[index] = last
    return first
  }
}
