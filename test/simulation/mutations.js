// Ways to break one rule of replication. An edit is `[file, text, replacement]`, made while the
// simulation is bundled. Each `seed` is one that has caught the mutation, and is tried first.

const LEADERSHIP = 'src/broker/replication/leadership.ts'
const FOLLOWING = 'src/broker/replication/following.ts'
const PARTITION = 'src/broker/partition.ts'
const PARTITION_READ = 'src/broker/fetch/partition-read.ts'
const ISR_PLANNING = 'src/controller/leadership-planning.ts'
const PARTITION_PLANNING = 'src/controller/partition-planning.ts'
const MEMBERSHIP_PLANNING = 'src/controller/membership-planning.ts'

const ADMISSION = 'offset >= Math.max(this.#partition.highWatermark, this.startOffset)'
const TRUNCATION = 'await log.truncateTo(Math.min(divergingEpoch.endOffset, ownEnd))'

/** By name. */
export const mutations = {
  'no-controller-epoch-check': {
    seed: 1,
    edits: [
      [
        'src/controller/zookeeper/log-writer.ts',
        'tree.write(check, move, last)',
        'tree.write(move, last)',
      ],
    ],
  },
  'restart-goes-unnoticed': {
    seed: 1,
    edits: [[MEMBERSHIP_PLANNING, 'epochs.get(id) !== epoch', '!epochs.has(id)']],
  },
  'watermark-ignores-joining-follower': {
    seed: 1,
    edits: [[LEADERSHIP, ' || this.proposal?.isr.includes(id) === true', '']],
  },
  'watermark-ignores-leaving-follower': {
    seed: 1,
    edits: [
      [
        LEADERSHIP,
        'this.#info.isr.includes(id) || this.proposal?.isr.includes(id) === true',
        '(this.proposal ?? this.#info).isr.includes(id)',
      ],
    ],
  },
  'isr-change-dropped-on-time-out': {
    seed: 1,
    edits: [
      [
        'src/broker/replication/isr-sender.ts',
        'this.#logger.debug({ err }',
        'for (const each of this.#proposers) if (sent.has(each.proposal)) each.proposal = undefined\n' +
          'this.#logger.debug({ err }',
      ],
    ],
  },
  'no-partition-epoch-check': {
    seed: 1,
    edits: [[ISR_PLANNING, 'info?.partitionEpoch !== partitionEpoch', 'info === undefined']],
  },
  'admitted-before-watermark': {
    seed: 1,
    edits: [[LEADERSHIP, ADMISSION, 'offset >= this.startOffset']],
  },
  'admitted-before-epoch-start': {
    seed: 1,
    edits: [[LEADERSHIP, ADMISSION, 'offset >= this.#partition.highWatermark']],
  },
  'admitted-under-stale-broker-epoch': {
    seed: 1,
    edits: [[ISR_PLANNING, 'isLive(brokerRecords, id, epoch)', 'isLive(brokerRecords, id)']],
  },
  'wiped-directory-elected': {
    seed: 1,
    edits: [
      [PARTITION_PLANNING, ' && records.get(id)!.directoryId === info.isrDirectories?.[id]', ''],
    ],
  },
  'elected-outside-isr': {
    seed: 1,
    edits: [[MEMBERSHIP_PLANNING, ' && state.allowsUncleanElection(topic)', '']],
  },
  'no-min-isr-at-acknowledgement': {
    seed: 1,
    edits: [[PARTITION, ' ?? this.#shortage(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)', '']],
  },
  'follower-reports-undurable-offset': {
    seed: 1,
    edits: [
      [FOLLOWING, 'fetchOffset: log.durableOffset', 'fetchOffset: log.appendedOffset'],
      [FOLLOWING, 'await log.atRest()', 'endOffset = log.durableOffset'],
    ],
  },
  'no-truncation': {
    seed: 1,
    edits: [
      [
        PARTITION_READ,
        'end.leaderEpoch === epoch && fetchOffset <= end.endOffset',
        'fetchOffset <= log.durableOffset',
      ],
    ],
  },
  'truncation-to-watermark': {
    seed: 1,
    edits: [[FOLLOWING, TRUNCATION, 'await log.truncateTo(this.partition.highWatermark)']],
  },
  'truncation-ignores-own-epochs': {
    seed: 1,
    edits: [[FOLLOWING, TRUNCATION, 'await log.truncateTo(divergingEpoch.endOffset)']],
  },
  'diverged-fetch-counts': {
    seed: 1,
    edits: [
      [
        PARTITION_READ,
        'const correction = correctionFor(log, wanted)',
        'found.noteFetch(follower, Math.min(fetchOffset, log.durableOffset), wanted.logStartOffset)\n' +
          'const correction = correctionFor(log, wanted)',
      ],
    ],
  },
  'producer-state-not-rewound': {
    seed: 1,
    edits: [['src/storage/producer-states.ts', 'baseOffset < offset)', 'true)']],
  },
  'waiting-produces-not-failed': {
    seed: 1,
    edits: [
      [
        PARTITION,
        '[this.#awaitingDisk, this.#awaitingCommit, this.#awaitingDeletion]',
        '[this.#awaitingDisk, this.#awaitingDeletion]',
      ],
    ],
  },
  'latest-before-epoch-start': {
    seed: 1,
    edits: [
      [PARTITION, 'this.#highWatermark >= this.checkLeader().startOffset', 'this.checkLeader()'],
    ],
  },
}
