import { defineApi } from '../api.js'
import { array, bigInt64, bool, int16, int32, int64, string, structs } from '../schema.js'

/** The sizes of the partitions that one broker holds. Null `topics` asks for all. */
export const DescribeLogDirs = defineApi({
  name: 'DescribeLogDirs',
  key: 35,
  minVersion: 1,
  maxVersion: 4,
  flexibleFrom: 2,
  request: {
    topics: structs({ topic: string, partitions: array(int32) }).nullable(),
  },
  response: {
    throttleTimeMs: int32.optional(),
    errorCode: int16.since(3),
    results: structs({
      errorCode: int16,
      logDir: string,
      topics: structs({
        name: string,
        partitions: structs({
          partitionIndex: int32,
          partitionSize: int64,
          offsetLag: int64.optional(),
          isFutureKey: bool.optional(),
        }),
      }),
      // Kafka gives the greatest int64 for a volume without a fixed size.
      totalBytes: bigInt64.since(4).default(-1n),
      usableBytes: bigInt64.since(4).default(-1n),
    }),
  },
})
