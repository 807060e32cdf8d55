import { basename, delimiter, join } from 'node:path'
import { cachedDirectory } from './cache.js'
import { runProgram } from './program.js'

const POM = join(import.meta.dirname, 'pom.xml')
const DOWNLOAD_TIMEOUT_MS = 900_000

/** JVM flags for programs that end before the optimizing compiler would pay off. */
export const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC']

/**
 * The class path of what a pom depends on, which Maven gets on first use.
 * @param {string} name of its directory in the cache
 * @param {string} pom
 */
export async function mavenClassPath(name, pom) {
  const jars = await cachedDirectory(name, pom, (directory) => {
    const goal = ['dependency:copy-dependencies', `-DoutputDirectory=${directory}`]
    return runProgram('mvn', ['--batch-mode', '--quiet', '--file', pom, ...goal], {
      timeoutMs: DOWNLOAD_TIMEOUT_MS,
    })
  })
  return join(jars, '*')
}

function kafkaClassPath() {
  return mavenClassPath('kafka-jars', POM)
}

function javaArguments(classPath, mainClass, flags) {
  return [...flags, '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn', '-cp', classPath, mainClass]
}

/**
 * The arguments with which `java` runs one of Apache Kafka's own classes.
 * @param {string} mainClass
 * @param {string[]} flags for the JVM
 */
export async function kafkaClassArguments(mainClass, flags) {
  return javaArguments(await kafkaClassPath(), mainClass, flags)
}

/**
 * The arguments with which `java` runs a one-file program, compiled once against Apache Kafka.
 * @param {string} sourceFile
 * @param {string[]} flags for the JVM
 */
export async function javaProgramArguments(sourceFile, flags) {
  const jars = await kafkaClassPath()
  const mainClass = basename(sourceFile, '.java')
  const classes = await cachedDirectory(mainClass, sourceFile, (directory) =>
    runProgram('javac', ['-proc:none', '-cp', jars, '-d', directory, sourceFile]),
  )
  return javaArguments(classes + delimiter + jars, mainClass, flags)
}
