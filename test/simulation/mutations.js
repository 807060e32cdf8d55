// Ways to break one rule of replication. An edit is `[file, text, replacement]`, made while the
// simulation is bundled. The `faults` are those that put the rule to the test most often.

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
    faults: ['deposeController', 'moveLeader'],
    edits: [
      [
        'src/controller/zookeeper/log-writer.ts',
        'tree.write(check, move, last)',
        'tree.write(move, last)',
      ],
    ],
  },
  'restart-goes-unnoticed': {
    faults: ['blackOutAndSwapDisk', 'cutPowerForAll'],
    edits: [[MEMBERSHIP_PLANNING, 'epochs.get(id) !== epoch', '!epochs.has(id)']],
  },
  'watermark-ignores-joining-follower': {
    faults: ['delayAdmission'],
    edits: [[LEADERSHIP, ' || this.proposal?.isr.includes(id) === true', '']],
  },
  'watermark-ignores-leaving-follower': {
    faults: ['severFollower', 'delayControllerCalls'],
    edits: [
      [
        LEADERSHIP,
        'this.#info.isr.includes(id) || this.proposal?.isr.includes(id) === true',
        '(this.proposal ?? this.#info).isr.includes(id)',
      ],
    ],
  },
  'isr-change-dropped-on-time-out': {
    faults: ['delayAdmission'],
    edits: [
      [
        'src/broker/replication/isr-sender.ts',
        'this.#logger.debug({ err }',
        'for (const each of this.#proposers) if (sent.has(each.proposal)) { each.proposal = undefined; each.review() }\n' +
          'this.#logger.debug({ err }',
      ],
    ],
  },
  'no-partition-epoch-check': {
    faults: ['delayAdmission', 'severFollower', 'toppleLeaders'],
    edits: [[ISR_PLANNING, 'info?.partitionEpoch !== partitionEpoch', 'info === undefined']],
  },
  'admitted-before-watermark': {
    faults: ['severFollower', 'kill'],
    edits: [[LEADERSHIP, ADMISSION, 'offset >= this.startOffset']],
  },
  'admitted-before-epoch-start': {
    faults: ['failOverWithStraggler'],
    edits: [[LEADERSHIP, ADMISSION, 'offset >= this.#partition.highWatermark']],
  },
  'admitted-under-stale-broker-epoch': {
    faults: ['delayAdmission'],
    edits: [[ISR_PLANNING, 'isLive(brokerRecords, id, epoch)', 'isLive(brokerRecords, id)']],
  },
  'wiped-directory-elected': {
    faults: ['blackOutAndSwapDisk'],
    edits: [
      [PARTITION_PLANNING, ' && records.get(id)!.directoryId === info.isrDirectories?.[id]', ''],
    ],
  },
  'elected-outside-isr': {
    faults: ['severFollowers', 'toppleLeaders'],
    edits: [[MEMBERSHIP_PLANNING, ' && state.allowsUncleanElection(topic)', '']],
  },
  'no-min-isr-at-acknowledgement': {
    faults: ['severFollowers'],
    edits: [[PARTITION, ' ?? this.#shortage(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)', '']],
  },
  'follower-reports-undurable-offset': {
    faults: ['cutPower'],
    edits: [
      [FOLLOWING, 'fetchOffset: log.durableOffset', 'fetchOffset: log.appendedOffset'],
      [FOLLOWING, 'await log.atRest()', 'endOffset = log.durableOffset'],
    ],
  },
  'no-truncation': {
    faults: ['toppleLeaders'],
    edits: [
      [
        PARTITION_READ,
        'end.leaderEpoch === epoch && fetchOffset <= end.endOffset',
        'fetchOffset <= log.durableOffset',
      ],
    ],
  },
  'truncation-to-watermark': {
    faults: ['moveLeader', 'toppleLeaders'],
    edits: [
      [
        FOLLOWING,
        'const { errorCode, divergingEpoch, logStartOffset } = answer',
        'if (!this.hasCut) return (this.hasCut = log.truncateTo(this.partition.highWatermark))\n' +
          'const { errorCode, divergingEpoch, logStartOffset } = answer',
      ],
    ],
  },
  'truncation-ignores-own-epochs': {
    faults: ['toppleLeaders'],
    edits: [[FOLLOWING, TRUNCATION, 'await log.truncateTo(divergingEpoch.endOffset)']],
  },
  'diverged-fetch-counts': {
    faults: ['bounceLeader', 'toppleLeaders'],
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
    faults: ['bounceLeader'],
    edits: [['src/storage/producer-states.ts', 'baseOffset < offset)', 'true)']],
  },
  'waiting-produces-not-failed': {
    faults: ['bounceLeader'],
    edits: [
      [
        PARTITION,
        '[this.#awaitingDisk, this.#awaitingCommit, this.#awaitingDeletion]',
        '[this.#awaitingDisk, this.#awaitingDeletion]',
      ],
    ],
  },
  'lagging-follower-readmitted': {
    faults: ['outlastFollower'],
    edits: [[LEADERSHIP, 'this.#leavesAt(id) > now &&', '']],
  },
  'latest-before-epoch-start': {
    faults: ['failOverWithStraggler', 'moveLeader'],
    edits: [
      [PARTITION, 'this.#highWatermark >= this.checkLeader().startOffset', 'this.checkLeader()'],
    ],
  },
}
