// Programs that put a topic under load, one for each client. Each writes the values `CLIENT-0`,
// `CLIENT-1` and so on to the partitions in turn, idempotently and with acks=all, until it gets a line
// of input. Meanwhile it reads the topic as the only member of a group, and commits. It prints:
//
//   sent VALUE                             before each send
//   acknowledged VALUE PARTITION OFFSET    or: failed VALUE REASON
//   finished                               once every send has its outcome
//   assigned PARTITION
//   read VALUE PARTITION OFFSET

import { join } from 'node:path'
import { QUICK_START, javaProgramArguments } from '../java.js'
import { startProgram } from '../program.js'

const MAX_OUTSTANDING = 5000

const fileOf = (name) => join(import.meta.dirname, name)
const argumentsOf = ({ address, topic, groupId, partitions }) =>
  [address, topic, groupId, partitions, MAX_OUTSTANDING].map(String)

/** What starts each, given `{ address, topic, groupId, partitions }`. */
export const LOAD_CLIENTS = {
  Odradek: (job) => startProgram(process.execPath, [fileOf('odradek.js'), ...argumentsOf(job)]),
  Java: async (job) =>
    startProgram('java', [
      ...(await javaProgramArguments(fileOf('JavaLoad.java'), QUICK_START)),
      ...argumentsOf(job),
    ]),
}
