import { describe } from 'vitest'
import { clientsOf } from '../support/clients.js'
import { KAFKA_2_1 } from '../support/proxy.js'
import { adminGroupsSuite } from './admin-groups-suite.js'
import { adminSuite } from './admin-suite.js'
import { changingTopicsSuite } from './changing-topics-suite.js'
import { commitsSuite } from './group-commits-suite.js'
import { controlsSuite } from './group-controls-suite.js'
import { membershipSuite, staticMembershipSuite } from './group-membership-suite.js'
import { producingSuite } from './producing-suite.js'
import { readingSuite } from './reading-suite.js'
import { runningSuite } from './running-suite.js'
import { refusedRecordsSuite, topicPoliciesSuite } from './topic-policies-suite.js'

/** Runs the client's suites on one broker: as it is, and held to the API versions of Kafka 2.1. */
export function clientSuites(address) {
  const routes = {
    'with the newest versions': async () => clientsOf(address()),
    'with the versions of Kafka 2.1': async () =>
      (await clientsOf(address()).proxied({ maxVersions: KAFKA_2_1 })).clients,
  }
  for (const [name, connect] of Object.entries(routes)) {
    describe(name, () => {
      producingSuite(connect)
      readingSuite(connect)
      runningSuite(connect)
      commitsSuite(connect)
      controlsSuite(connect)
      membershipSuite(connect)
      adminSuite(connect)
      adminGroupsSuite(connect)
      changingTopicsSuite(connect)
      topicPoliciesSuite(connect)
    })
  }
  refusedRecordsSuite(routes['with the newest versions'])
  staticMembershipSuite(routes['with the newest versions'])
}
