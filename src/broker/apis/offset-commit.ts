// OffsetCommit 2 to 10. The answer waits until the offsets are durable. A retention time that an
// older version asks for is ignored. Version 10 names topics by id.

import { OffsetCommit } from '../../protocol/apis/offset-commit.js'
import { ErrorCode } from '../../protocol/errors.js'
import { commitOffsets, judgeEach } from '../groups/offset-operations.js'
import { errorCodeOf, type ApiHandler } from './handler.js'

const FIRST_WITH_GROUP_ID_NOT_FOUND = 9
const FIRST_WITH_TOPIC_IDS = 10

/** Serves OffsetCommit. */
export const offsetCommitHandler: ApiHandler<typeof OffsetCommit> = {
  api: OffsetCommit,

  async handle(request, { groups, replicas }, { version }) {
    const nameOf = (id: string): string => replicas.topic({ id })?.info.name ?? ''
    const isById = version >= FIRST_WITH_TOPIC_IDS
    // Called in the shard's turn, so that no topic can take a name between look-up and commit.
    const named = (): typeof request =>
      isById
        ? {
            ...request,
            topics: request.topics.map((each) => ({ ...each, name: nameOf(each.topicId) })),
          }
        : request
    const noGroupCode =
      version >= FIRST_WITH_GROUP_ID_NOT_FOUND
        ? ErrorCode.GROUP_ID_NOT_FOUND
        : ErrorCode.ILLEGAL_GENERATION
    const topics = await groups
      .run(request.groupId, (shard) => commitOffsets(shard, named(), noGroupCode))
      .catch((error: unknown) => judgeEach(request.topics, () => errorCodeOf(error)))
    return { topics }
  },
}
