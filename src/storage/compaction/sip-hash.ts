// SipHash-2-4 with 128 bits of output, by Aumasson and Bernstein: a keyed hash whose collisions
// cannot be found without the secret. Node does not expose OpenSSL's, and a call into `crypto`
// for each short key costs several times as much as this.
//
// Each 64-bit word is a pair of 32-bit integers, `low` and `high`, in local variables.

/** The carry out of `sum`, which is the low 32 bits of `first + second`. */
function carry(first: number, second: number, sum: number): number {
  return ((first & second) | ((first | second) & ~sum)) >>> 31
}

/** Up to four bytes, little-endian. Those at or past `end` count as zero. */
function wordAt(bytes: Uint8Array, start: number, end: number): number {
  if (start + 4 <= end) {
    return (
      bytes[start]! |
      (bytes[start + 1]! << 8) |
      (bytes[start + 2]! << 16) |
      (bytes[start + 3]! << 24)
    )
  }
  let word = 0
  for (let index = end - 1; index >= start; index--) word = (word << 8) | bytes[index]!
  return word
}

/** Hashes `bytes` into `hash`. Both it and `secret` are four little-endian words. */
export function sipHash(secret: Int32Array, bytes: Uint8Array, hash: Int32Array): void {
  let low0 = secret[0]! ^ 0x70736575
  let high0 = secret[1]! ^ 0x736f6d65
  let low1 = secret[2]! ^ 0x6e646f6d ^ 0xee
  let high1 = secret[3]! ^ 0x646f7261
  let low2 = secret[0]! ^ 0x6e657261
  let high2 = secret[1]! ^ 0x6c796765
  let low3 = secret[2]! ^ 0x79746573
  let high3 = secret[3]! ^ 0x74656462
  const { length } = bytes
  const blocks = (length >>> 3) + 1

  // A step takes in a block or, twice at the end, gives out half of the hash.
  for (let step = 0; step < blocks + 2; step++) {
    let low = 0
    let high = 0
    if (step < blocks) {
      low = wordAt(bytes, 8 * step, length)
      high = wordAt(bytes, 8 * step + 4, length) | (step === blocks - 1 ? length << 24 : 0)
    } else if (step === blocks) {
      low2 ^= 0xee
    } else {
      low1 ^= 0xdd
    }
    low3 ^= low
    high3 ^= high
    for (let rounds = step < blocks ? 2 : 4; rounds > 0; rounds--) {
      let sum = (low0 + low1) | 0
      high0 = (high0 + high1 + carry(low0, low1, sum)) | 0
      low0 = sum
      let old = low1
      low1 = ((low1 << 13) | (high1 >>> 19)) ^ low0
      high1 = ((high1 << 13) | (old >>> 19)) ^ high0
      old = low0
      low0 = high0
      high0 = old

      sum = (low2 + low3) | 0
      high2 = (high2 + high3 + carry(low2, low3, sum)) | 0
      low2 = sum
      old = low3
      low3 = ((low3 << 16) | (high3 >>> 16)) ^ low2
      high3 = ((high3 << 16) | (old >>> 16)) ^ high2

      sum = (low0 + low3) | 0
      high0 = (high0 + high3 + carry(low0, low3, sum)) | 0
      low0 = sum
      old = low3
      low3 = ((low3 << 21) | (high3 >>> 11)) ^ low0
      high3 = ((high3 << 21) | (old >>> 11)) ^ high0

      sum = (low2 + low1) | 0
      high2 = (high2 + high1 + carry(low2, low1, sum)) | 0
      low2 = sum
      old = low1
      low1 = ((low1 << 17) | (high1 >>> 15)) ^ low2
      high1 = ((high1 << 17) | (old >>> 15)) ^ high2
      old = low2
      low2 = high2
      high2 = old
    }
    low0 ^= low
    high0 ^= high
    if (step >= blocks) {
      hash[2 * (step - blocks)] = low0 ^ low1 ^ low2 ^ low3
      hash[2 * (step - blocks) + 1] = high0 ^ high1 ^ high2 ^ high3
    }
  }
}
