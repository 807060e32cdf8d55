// Kafka's broker settings that have no counterpart here. Most tune machinery that this broker
// lacks, and are ignored. Those that would promise an operator something untrue are refused.

import { inspect } from 'node:util'
import { ConfigError } from '../../runtime/errors.js'
import { splitList, toText, UNLIMITED } from './setting.js'

/** Settings that stop the broker from starting, unless their value asks for nothing. */
export interface Refusal {
  readonly keys: readonly string[]
  /** Completes the sentence "It is refused ...". */
  readonly when: string
  readonly reason: string
  isHarmless(text: string): boolean
}

function unless(value: string, reason: string, ...keys: string[]): Refusal {
  const isHarmless = (text: string): boolean => text.toLowerCase() === value.toLowerCase()
  return { keys, when: `unless it is \`${value}\``, reason, isHarmless }
}

function unlessEmpty(reason: string, ...keys: string[]): Refusal {
  return { ...unless('', reason, ...keys), when: 'unless it is empty' }
}

const NO_KRAFT = 'A cluster is formed through `zookeeper.connect`, not KRaft.'

/** What is refused, and why. */
export const refusals: readonly Refusal[] = [
  {
    keys: ['controller.quorum.voters', 'controller.quorum.bootstrap.servers'],
    when: 'if it names several nodes',
    reason: NO_KRAFT,
    isHarmless: (text) => splitList(text).length <= 1,
  },
  {
    keys: ['process.roles'],
    when: 'unless it is `broker,controller` or empty',
    reason: NO_KRAFT,
    isHarmless: (text) => ['', 'broker,controller'].includes(splitList(text).sort().join()),
  },
  unlessEmpty('There are no ACLs, so every client could do everything.', 'authorizer.class.name'),
  unless('PLAINTEXT', 'There is no TLS or SASL.', 'security.inter.broker.protocol'),
  unlessEmpty(
    'Java plug-ins cannot run here.',
    'create.topic.policy.class.name',
    'alter.config.policy.class.name',
    'client.quota.callback.class',
    'config.providers',
  ),
  unless(
    String(2 ** 31 - 1),
    'Connections are not limited.',
    'max.connections',
    'max.connections.per.ip',
    'max.connection.creation.rate',
  ),
  unlessEmpty('Connections are not limited.', 'max.connections.per.ip.overrides'),
  unless(
    String(2 ** 31 - 9),
    'The limit after decompression cannot be changed.',
    'max.decompressed.message.bytes',
  ),
  unless(
    toText(UNLIMITED),
    'Use `log.message.timestamp.before.max.ms` and `log.message.timestamp.after.max.ms` instead.',
    'log.message.timestamp.difference.max.ms',
  ),
  unless(
    'false',
    'There is no tiered storage.',
    'remote.log.storage.system.enable',
    'confluent.tier.enable',
  ),
]

/** Every other key that starts with one of these is ignored. */
export const ignoredPrefixes: readonly string[] = splitList(`
  add.partitions.to.txn., alter.log.dirs., confluent., controlled.shutdown., controller.quorum.,
  controller.quota., delegation.token., errors.deadletterqueue., group.consumer.,
  group.coordinator., group.share., group.streams., kafka.metrics., leader.imbalance.,
  listener.name., log.cleaner.io., metadata.log., metadata.max., metrics., password.encoder.,
  quota.window., remote., replica., replication.quota., sasl., share., socket.connection.setup.,
  ssl., transaction., zookeeper.
`)

/** These keys are ignored. Some are from versions before Kafka 4. */
export const ignoredKeys: readonly string[] = splitList(`
  advertised.host.name, advertised.port, allow.everyone.if.no.acl.found,
  auto.include.jmx.reporter, background.threads,
  broker.heartbeat.interval.ms, broker.id.generation.enable,
  broker.session.timeout.ms, connection.failed.authentication.delay.ms, connections.max.reauth.ms,
  control.plane.listener.name, controller.socket.timeout.ms, cordoned.log.dirs,
  delete.records.purgatory.purge.interval.requests, early.start.listeners,
  fetch.purgatory.purge.interval.requests, follower.fetch.last.tiered.offset.enable, host.name,
  follower.replication.throttled.rate, leader.replication.throttled.rate,
  initial.broker.registration.timeout.ms, inter.broker.protocol.version, jmx.hostname, jmx.port,
  log.cleaner.backoff.ms, log.cleaner.threads, log.dir.failure.timeout.ms,
  log.flush.scheduler.interval.ms, log.flush.start.offset.checkpoint.interval.ms,
  log.message.downconversion.enable, log.message.format.version, log.roll.jitter.hours,
  max.request.partition.size.limit, metric.reporters, num.io.threads, num.network.threads,
  num.recovery.threads.per.data.dir, num.replica.alter.log.dirs.threads, num.replica.fetchers,
  offsets.commit.required.acks, offsets.commit.timeout.ms, offsets.load.buffer.size,
  offsets.topic.compression.codec, port, principal.builder.class,
  producer.purgatory.purge.interval.requests, queued.max.requests, request.timeout.ms,
  reserved.broker.max.id, security.providers, socket.listen.backlog.size,
  socket.receive.buffer.bytes, socket.send.buffer.bytes, super.users, telemetry.max.bytes,
  transactional.id.expiration.ms
`)

/** The keys that are known by their whole name. */
export const foreignKeys: readonly string[] = [
  ...refusals.flatMap(({ keys }) => keys),
  ...ignoredKeys,
]

/** Whether `key` is one of Kafka's that has no counterpart here. */
export function isForeign(key: string): boolean {
  return foreignKeys.includes(key) || ignoredPrefixes.some((prefix) => key.startsWith(prefix))
}

/** Throws a {@link ConfigError} if ignoring this would mislead. */
export function checkForeign(key: string, value: unknown): void {
  const refusal = refusals.find(({ keys }) => keys.includes(key))
  if (refusal === undefined || refusal.isHarmless(toText(value).trim())) return
  throw new ConfigError(
    `The setting '${key}' is ${inspect(value)}, and is refused ${refusal.when}. ${refusal.reason}`,
  )
}
