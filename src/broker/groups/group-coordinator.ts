import { OFFSETS_TOPIC } from '../../controller/internal-topics.js'
import type { NewTopic } from '../../controller/topic-planning.js'
import { MIB } from '../../runtime/byte-size.js'
import { CoordinatorRuntime, type RuntimeOptions } from '../coordinator/coordinator-runtime.js'
import type { BrokerSettings } from '../settings.js'
import { toText, UNLIMITED } from '../settings/setting.js'
import { DAY_MS } from '../settings/durations.js'
import { GroupShard } from './group-shard.js'
import { MAX_GROUP_BYTES, type GroupContext } from './group.js'

/** The groups that this broker is in charge of. Operations are keyed by group id. */
export type GroupCoordinator = CoordinatorRuntime<GroupShard>

type Parts = GroupContext & Pick<RuntimeOptions<GroupShard>, 'clock' | 'replicas' | 'controller'>

function offsetsTopic(settings: BrokerSettings): NewTopic {
  return {
    name: OFFSETS_TOPIC,
    isInternal: true,
    layout: {
      partitions: settings['offsets.topic.num.partitions'],
      replicationFactor: settings['offsets.topic.replication.factor'],
    },
    // Whatever the broker's defaults are: nothing may age out, and no record may be refused.
    config: {
      'cleanup.policy': 'compact',
      'message.timestamp.type': 'CreateTime',
      'message.timestamp.before.max.ms': toText(UNLIMITED),
      'message.timestamp.after.max.ms': toText(UNLIMITED),
      'min.compaction.lag.ms': '0',
      // A load that outlasts a tombstone would bring back what that deleted.
      'delete.retention.ms': String(DAY_MS),
      'max.message.bytes': String(2 * MAX_GROUP_BYTES + MIB),
      'segment.bytes': String(settings['offsets.topic.segment.bytes']),
    },
  }
}

/** Makes a broker's group coordinator. It must `reconcile` after each new metadata image. */
export function newGroupCoordinator(parts: Parts): GroupCoordinator {
  const { settings, replicas } = parts
  const context = { ...parts, findTopic: (name: string) => replicas.image.topics.get(name) }
  return new CoordinatorRuntime({
    ...parts,
    topic: offsetsTopic(settings),
    nodeId: settings['node.id'],
    newShard: (newAlarm) => new GroupShard(context, newAlarm),
  })
}
