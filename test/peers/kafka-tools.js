import { QUICK_START, kafkaClassArguments } from './java.js'
import { runProgram } from './program.js'

const TOOL_CLASSES = {
  ClusterTool: 'org.apache.kafka.tools.ClusterTool',
  ConfigCommand: 'org.apache.kafka.tools.ConfigCommand',
  ConsoleConsumer: 'org.apache.kafka.tools.consumer.ConsoleConsumer',
  ConsoleProducer: 'org.apache.kafka.tools.ConsoleProducer',
  ConsumerGroupCommand: 'org.apache.kafka.tools.consumer.group.ConsumerGroupCommand',
  ConsumerPerformance: 'org.apache.kafka.tools.ConsumerPerformance',
  DeleteRecordsCommand: 'org.apache.kafka.tools.DeleteRecordsCommand',
  DumpLogSegments: 'org.apache.kafka.tools.DumpLogSegments',
  GetOffsetShell: 'org.apache.kafka.tools.GetOffsetShell',
  LogDirsCommand: 'org.apache.kafka.tools.LogDirsCommand',
  ProducerPerformance: 'org.apache.kafka.tools.ProducerPerformance',
  StorageTool: 'kafka.tools.StorageTool',
  TopicCommand: 'org.apache.kafka.tools.TopicCommand',
}

/**
 * Runs one of Apache Kafka's command-line tools. Some report trouble only on standard error, and
 * still exit with 0.
 * @param {keyof typeof TOOL_CLASSES} tool
 * @param {string[]} args
 * @param {{ input?: string }} [options]
 * @returns {Promise<{ output: string, errorOutput: string }>}
 */
export async function runKafkaTool(tool, args, { input } = {}) {
  const javaArguments = await kafkaClassArguments(TOOL_CLASSES[tool], QUICK_START)
  const { output, errorOutput } = await runProgram('java', [...javaArguments, ...args], { input })
  return { output: output.toString(), errorOutput }
}
