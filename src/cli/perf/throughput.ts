import prettyBytes from 'pretty-bytes'
import { counted, type Report } from '../report.js'

/** The report of a run that has just ended. `bytes` are those of keys and values. */
export function throughputReport(
  verb: string,
  records: number,
  bytes: number,
  startedAt: number,
): Report & { json: object } {
  const seconds = (performance.now() - startedAt) / 1000
  const recordsPerSecond = Math.round(records / seconds)
  const bytesPerSecond = Math.round(bytes / seconds)
  return {
    json: { records, bytes, seconds, recordsPerSecond, bytesPerSecond },
    text: [
      `${verb} ${counted(records, 'record')} (${prettyBytes(bytes)}) in ${seconds.toFixed(2)} s: ` +
        `${counted(recordsPerSecond, 'record')}/s, ${prettyBytes(bytesPerSecond)}/s.`,
    ],
  }
}
