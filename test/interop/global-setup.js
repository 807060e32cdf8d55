import { join } from 'node:path'
import { QUICK_CLEANER, startApacheKafka } from '../peers/apache-kafka.js'
import { prepareMembers } from '../peers/group-members.js'
import { installPackages } from '../peers/npm-packages.js'
import { runProgram } from '../peers/program.js'
import { zooKeeperClassPath } from '../peers/zookeeper.js'
import build from '../support/build.js'

/**
 * Gets the peers ready and starts the one Apache Kafka that all interop tests share. A missing
 * prerequisite fails the run here, once, with a message that says what to install.
 * @param {import('vitest/node').TestProject} project
 */
export default async function setUp(project) {
  await runProgram('kcat', ['-V'])
  await runProgram('javac', ['-version'])
  await installPackages(join(import.meta.dirname, '../peers'))
  await prepareMembers()
  await zooKeeperClassPath()
  build()
  const kafka = await startApacheKafka({ config: QUICK_CLEANER })
  project.provide('kafkaAddress', kafka.address)
  project.provide('kafkaDataDir', kafka.dataDir)
  return kafka.close
}
