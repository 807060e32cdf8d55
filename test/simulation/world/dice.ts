import { seededRandom } from '../../storage/simulated-disk.js'

/** Choices that depend only on a seed. */
export class Dice {
  constructor(seed) {
    // Neighbouring seeds would otherwise begin with related numbers.
    this.random = seededRandom(seededRandom(Math.imul(seed, 0x9e3779b1))() * 2 ** 32)
  }

  /** Dice of their own, so that what one part draws does not shift another's choices. */
  fork() {
    return new Dice(this.below(2 ** 32))
  }

  below(bound) {
    return Math.floor(this.random() * bound)
  }

  chance(probability) {
    return this.random() < probability
  }

  between(low, high) {
    return low + this.random() * (high - low)
  }

  /** Between two positive numbers, with each order of magnitude as likely as the next. */
  spread(low, high) {
    return low * (high / low) ** this.random()
  }

  pick(items) {
    return items[this.below(items.length)]
  }

  shuffled(items) {
    const left = [...items]
    return items.map(() => left.splice(this.below(left.length), 1)[0])
  }
}
