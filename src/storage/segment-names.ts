// The names in a log's directory say which files make up the log. A rename is atomic and needs no
// room, so it is what commits both a compaction and a new start offset.

const OFFSET_DIGITS = 20
const SEGMENT_FILE = /^((\d{20})(?:\.(\d+)\.(\d+)|\.gaps)?)\.(log|sparse)$/
const START_MARKER = /^\d{20}\.start$/

/** Where compaction writes a segment until it is whole. */
export const DRAFT_FILE = 'compacting.tmp'

/** What a segment's name says about it. */
export interface SegmentName {
  readonly baseOffset: number
  /** 0 for a segment as it was written. Compaction gives its result a higher one than its sources. */
  readonly generation: number
  /** Where a compacted segment ends. Any other ends with its last batch. */
  readonly endOffset?: number
  /** Whether offsets may jump although it is of generation 0, as in a copy of a compacted log. */
  readonly hasGaps?: boolean
}

/** What a directory holds. */
export interface Listing {
  /** The offset in the start marker's name, if there is a marker. */
  readonly markedOffset: number | undefined
  readonly startOffset: number
  /** In order of offset. */
  readonly segments: readonly SegmentName[]
  /** Files that an interrupted compaction or deletion did not get to remove. */
  readonly leftovers: readonly string[]
}

function padded(offset: number): string {
  return String(offset).padStart(OFFSET_DIGITS, '0')
}

/** A segment's file name without its extension. Kafka's tools read it up to the first dot. */
export function stemOf({ baseOffset, endOffset, generation, hasGaps }: SegmentName): string {
  if (hasGaps) return `${padded(baseOffset)}.gaps`
  return generation === 0 ? padded(baseOffset) : `${padded(baseOffset)}.${endOffset}.${generation}`
}

/** The name of the empty file that says where a log starts. */
export function startMarker(offset: number): string {
  return `${padded(offset)}.start`
}

/** Sorts out a directory's names, for a log that is known not to start below `minStartOffset`. */
export function sortOut(names: readonly string[], minStartOffset: number): Listing {
  const markers = names.filter((name) => START_MARKER.test(name)).sort()
  const marker = markers.pop()
  const markedOffset = marker === undefined ? undefined : Number.parseInt(marker)
  const startOffset = Math.max(minStartOffset, markedOffset ?? 0)
  const files = names.map((name) => SEGMENT_FILE.exec(name)).filter((match) => match !== null)
  const segments = newestVersions(files.filter((match) => match[5] === 'log').map(parse)).filter(
    ({ endOffset }, index, all) =>
      (endOffset ?? all[index + 1]?.baseOffset ?? Infinity) > startOffset,
  )
  const dead = filesOutside(names, segments)
  const leftovers = [...markers, ...dead, ...names.filter((name) => name === DRAFT_FILE)]
  return { markedOffset, startOffset, segments, leftovers }
}

/** Those of a directory's names that belong to a segment, but to none of `segments`. */
export function filesOutside(names: readonly string[], segments: readonly SegmentName[]): string[] {
  const stems = new Set(segments.map(stemOf))
  return names.filter((name) => {
    const stem = SEGMENT_FILE.exec(name)?.[1]
    return stem !== undefined && !stems.has(stem)
  })
}

function parse([, stem, base, end, generation]: RegExpExecArray): SegmentName {
  const baseOffset = Number(base)
  if (end === undefined) return { baseOffset, generation: 0, hasGaps: stem !== base }
  return { baseOffset, generation: Number(generation), endOffset: Number(end) }
}

/** A compacted segment stands for every older one that starts within it. */
function newestVersions(all: SegmentName[]): SegmentName[] {
  all.sort((one, other) => one.baseOffset - other.baseOffset || other.generation - one.generation)
  let coveredOffset = 0
  return all.filter(({ baseOffset, endOffset }) => {
    if (baseOffset < coveredOffset) return false
    // Two of generation 0 share an offset only while both are empty.
    coveredOffset = endOffset ?? baseOffset + 1
    return true
  })
}
