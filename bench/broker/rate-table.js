import { megabytes, micros, printTable, rate, verdict } from '../markdown.js'
import { peakRssBytes } from '../process-usage.js'

/** Prints the lines of `compareRates`, while the brokers are still up. */
export function printRates(title, lines, target) {
  printTable(`### ${title}`, lines, {
    Broker: (line) => line.label,
    'Driven by': (line) => line.driver,
    'Records/s': (line) => rate(line.recordsPerSecond),
    "Broker's CPU per record": (line) => micros(line.serverCpuMicrosPerRecord),
    "Broker's peak RSS": (line) => megabytes(line.pid && peakRssBytes(line.pid)),
    Lead: (line) => verdict(line.lead, target),
  })
}
