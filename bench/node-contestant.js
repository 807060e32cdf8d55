// The process in which one Node client does one job. It prints its result and waits to be killed.

import { writeFileSync } from 'node:fs'
import { Session } from 'node:inspector/promises'
import { measureConsumer } from './consume-load.js'
import { measureEndToEnd } from './end-to-end-load.js'
import { measureProducer } from './produce-loads.js'
import { makeValue } from './workload.js'

async function profiled(file, work) {
  const session = new Session()
  session.connect()
  await session.post('Profiler.enable')
  await session.post('Profiler.start')
  const result = await work()
  const { profile } = await session.post('Profiler.stop')
  writeFileSync(file, JSON.stringify(profile))
  return result
}

function measurerOf({ load, storedRecords }) {
  if (load === 'endToEnd') return measureEndToEnd
  return storedRecords ? measureConsumer : measureProducer
}

process.stdin.on('end', () => process.exit()).resume()
const job = JSON.parse(process.argv[2])
job.value = makeValue(job.valueBytes)
const client = await import(`./clients/${job.module}.js`)
const measure = () => measurerOf(job)(client, job)
const result = await (job.profileFile ? profiled(job.profileFile, measure) : measure())
console.log(`result ${JSON.stringify(result)}`)
