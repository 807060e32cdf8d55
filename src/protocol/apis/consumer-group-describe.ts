import { defineApi } from '../api.js'
import { array, bool, int16, int32, int8, string, struct, structs, uuid } from '../schema.js'

const assignment = struct({
  topicPartitions: structs({ topicId: uuid, topicName: string, partitions: array(int32) }),
})

/** Gives the state and the members of groups whose partitions the broker assigns (KIP-848). */
export const ConsumerGroupDescribe = defineApi({
  name: 'ConsumerGroupDescribe',
  key: 69,
  minVersion: 0,
  maxVersion: 1,
  flexibleFrom: 0,
  request: {
    groupIds: array(string),
    includeAuthorizedOperations: bool.optional(),
  },
  response: {
    throttleTimeMs: int32.optional(),
    groups: structs({
      errorCode: int16,
      errorMessage: string.nullable().default(null),
      groupId: string,
      groupState: string,
      groupEpoch: int32,
      assignmentEpoch: int32,
      assignorName: string,
      members: structs({
        memberId: string,
        instanceId: string.nullable().default(null),
        rackId: string.nullable().default(null),
        memberEpoch: int32,
        clientId: string,
        clientHost: string,
        subscribedTopicNames: array(string),
        subscribedTopicRegex: string.nullable().default(null),
        assignment,
        targetAssignment: assignment,
        memberType: int8.since(1).default(-1),
      }),
      authorizedOperations: int32.default(-2147483648),
    }),
  },
})
