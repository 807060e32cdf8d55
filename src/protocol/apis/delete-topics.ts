import { defineApi } from '../api.js'
import { array, int16, int32, string, structs, uuid } from '../schema.js'

/** Deletes topics. From version 6, each is given either by name or by id (KIP-516). */
export const DeleteTopics = defineApi({
  name: 'DeleteTopics',
  key: 20,
  minVersion: 1,
  maxVersion: 6,
  flexibleFrom: 4,
  request: {
    topics: structs({ name: string.nullable().default(null), topicId: uuid.optional() }).since(6),
    topicNames: array(string).until(5),
    timeoutMs: int32,
  },
  response: {
    throttleTimeMs: int32.optional(),
    responses: structs({
      name: string.nullable(6),
      topicId: uuid.since(6),
      errorCode: int16,
      errorMessage: string.since(5).nullable().default(null),
    }),
  },
})
