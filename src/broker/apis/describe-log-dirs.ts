// DescribeLogDirs 1 to 4. A broker has one directory, also when that is in memory.

import { DescribeLogDirs } from '../../protocol/apis/describe-log-dirs.js'
import { ErrorCode } from '../../protocol/errors.js'
import type { ApiHandler } from './handler.js'

/** Serves DescribeLogDirs. */
export const describeLogDirsHandler: ApiHandler<typeof DescribeLogDirs> = {
  api: DescribeLogDirs,

  async handle(request, { replicas }) {
    const space = await replicas.directory.space()
    const wanted =
      request.topics &&
      new Map(request.topics.map(({ topic, partitions }) => [topic, new Set(partitions)]))
    const topics = Array.from((wanted ?? replicas.image.topics).keys(), (name) => ({
      name,
      partitions: (replicas.topic({ name })?.partitions ?? []).flatMap((partition, index) =>
        partition === undefined || wanted?.get(name)!.has(index) === false
          ? []
          : [{ partitionIndex: index, partitionSize: partition.log.sizeBytes }],
      ),
    })).filter(({ partitions }) => partitions.length > 0)
    const logDir = replicas.directory.path
    const totalBytes = BigInt(space?.totalBytes ?? -1)
    const usableBytes = BigInt(space?.usableBytes ?? -1)
    return { results: [{ errorCode: ErrorCode.NONE, logDir, topics, totalBytes, usableBytes }] }
  },
}
