import type { Admin, OdradekError, Reassignment } from '../../index.js'
import { counted, table } from '../report.js'
import type { Subcommand } from './admin-command.js'
import {
  byName,
  minInSyncOf,
  nameOf,
  partitionColumns,
  partitionsOf,
  topicsOf,
  type Partition,
} from './partitions.js'

const MAX_PROBLEMS_SHOWN = 20
/** From the worst to the least bad. A partition counts only under its worst. */
const PROBLEMS = {
  leaderless: 'without a leader',
  belowMinInSync: 'below min.insync.replicas',
  underReplicated: 'under-replicated',
} as const

type Problem = keyof typeof PROBLEMS

/** `cluster describe`. */
export const describe: Subcommand = {
  usage: 'describe',
  description: 'show the brokers, what each holds, and the partitions that are in trouble',
  examples: ['cluster describe', "cluster describe --json | jq -e '.problems == []'"],
  async run({ admin }) {
    const [cluster, partitions] = await Promise.all([admin.describeCluster(), partitionsOf(admin)])
    const { clusterId, controllerId } = cluster
    const loadOf = (id: number): { replicas: number; leaders: number } => ({
      replicas: partitions.filter(({ replicas }) => replicas.includes(id)).length,
      leaders: partitions.filter(({ leader }) => leader === id).length,
    })
    const brokers = cluster.brokers.map((broker) => ({ ...broker, ...loadOf(broker.id) }))
    const downBrokers = [...new Set(partitions.flatMap(({ replicas }) => replicas))]
      .filter((id) => !brokers.some((broker) => broker.id === id))
      .sort((a, b) => a - b)
    const problems = await problemsAmong(admin, partitions)
    const tally = Object.entries(PROBLEMS).map(
      ([kind, words]) => `${problems.filter(({ problem }) => problem === kind).length} ${words}`,
    )
    const details = table(problems.slice(0, MAX_PROBLEMS_SHOWN), {
      ...partitionColumns,
      LEADER: ({ leader }) => leader,
      REPLICAS: ({ replicas }) => replicas,
      'IN-SYNC': ({ inSyncReplicas }) => inSyncReplicas,
      PROBLEM: ({ problem }) => PROBLEMS[problem],
    })
    const hidden = problems.length - MAX_PROBLEMS_SHOWN
    return {
      json: { ...cluster, brokers, downBrokers, partitions: partitions.length, problems },
      text: [
        `Cluster ${clusterId ?? 'without an id'}: ${counted(brokers.length, 'broker')}, controller ${controllerId ?? 'unknown'}`,
        table(brokers, {
          BROKER: ({ id }) => id,
          HOST: ({ host }) => host,
          PORT: ({ port }) => port,
          RACK: ({ rack }) => rack,
          REPLICAS: ({ replicas }) => replicas,
          LEADERS: ({ leaders }) => leaders,
        }),
        [
          ...downBrokers.map(
            (id) => `Broker ${id} is down, with ${counted(loadOf(id).replicas, 'replica')}.`,
          ),
          `${counted(partitions.length, 'partition')}: ${tally.join(', ')}.`,
        ],
        ...(problems.length > 0 ? [details] : []),
        ...(hidden > 0 ? [`--json lists the other ${hidden} too.`] : []),
      ],
    }
  },
}

async function problemsAmong(
  admin: Admin,
  partitions: readonly Partition[],
): Promise<(Partition & { problem: Problem })[]> {
  const suspects = partitions.filter(
    ({ leader, replicas, inSyncReplicas }) =>
      leader === null || inSyncReplicas.length < replicas.length,
  )
  if (suspects.length === 0) return []
  const moves = byName(await movesIfKnown(admin))
  const minInSync = await minInSyncOf(admin, topicsOf(suspects))
  const problemOf = (partition: Partition): Problem | undefined => {
    const { topic, leader, replicas, inSyncReplicas } = partition
    // A replica that a move is adding is not missing.
    const adding = moves.get(nameOf(partition))?.addingReplicas ?? []
    const expected = replicas.filter((id) => !adding.includes(id))
    if (leader === null) return 'leaderless'
    if (inSyncReplicas.length < minInSync(topic, expected.length)) return 'belowMinInSync'
    return expected.every((id) => inSyncReplicas.includes(id)) ? undefined : 'underReplicated'
  }
  return (Object.keys(PROBLEMS) as Problem[]).flatMap((problem) =>
    suspects.filter((each) => problemOf(each) === problem).map((each) => ({ ...each, problem })),
  )
}

/** An old cluster cannot tell, and a guarded one may not. The rest is still worth showing. */
function movesIfKnown(admin: Admin): Promise<Reassignment[]> {
  return admin.listReassignments().catch((error: OdradekError) => {
    if (['UNSUPPORTED_VERSION', 'CLUSTER_AUTHORIZATION_FAILED'].includes(error.code)) return []
    throw error
  })
}
