import { defineApi } from '../api.js'
import { int16, int32, int64, string, structs } from '../schema.js'

/** The offset that stands for a partition's high watermark. */
export const UP_TO_HIGH_WATERMARK = -1

/** Deletes each partition's records before an offset (KIP-107). */
export const DeleteRecords = defineApi({
  name: 'DeleteRecords',
  key: 21,
  minVersion: 0,
  maxVersion: 2,
  flexibleFrom: 2,
  request: {
    topics: structs({
      name: string,
      partitions: structs({ partitionIndex: int32, offset: int64 }),
    }),
    timeoutMs: int32,
  },
  response: {
    throttleTimeMs: int32.optional(),
    topics: structs({
      name: string,
      partitions: structs({ partitionIndex: int32, lowWatermark: int64, errorCode: int16 }),
    }),
  },
})
