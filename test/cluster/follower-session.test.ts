import { expect, test } from 'vitest'
import { FollowerSession } from '../../src/broker/replication/follower-session.js'

const following = (topicId, index) => ({
  partition: { identity: { topicId, index } },
  position: { partition: index },
})

test('without a session, a partition that got records is asked for after all others', () => {
  const session = new FollowerSession()
  const [idle, busy, starved] = [following('a', 0), following('a', 1), following('b', 0)]
  for (const each of [idle, busy, starved]) session.want(each)
  session.nextRequest(1024)
  session.confirm(0)
  session.giveWay(busy)
  const order = session
    .nextRequest(1024)
    .topics.flatMap(({ topicId, partitions }) => partitions.map((each) => topicId + each.partition))
  expect(order).toEqual(['a0', 'b0', 'a1'])
})
