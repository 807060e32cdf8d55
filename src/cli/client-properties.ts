// Kafka's client properties, as our options. No message here quotes a value: it may be a secret.

import type { AdminOptions, ConsumerOptions, ProducerOptions } from '../index.js'

/** The options of each kind of client. */
export interface OptionsByKind {
  readonly admin: AdminOptions
  readonly producer: ProducerOptions
  readonly consumer: ConsumerOptions
}

/** Reads a property's value, or throws what completes "must be". */
type Reader = (text: string) => unknown
/** For each of Kafka's keys: the option that it sets, and how. */
type Mapping<Options> = Readonly<Record<string, readonly [keyof Options & string, Reader]>>

const text: Reader = (value) => value

const integer: Reader = (value) => {
  if (!/^-?\d+$/.test(value)) throw new Error('a whole number')
  return Number(value)
}

function choice(meanings: Readonly<Record<string, unknown>>): Reader {
  return (value) => {
    // A Java class is known by the last part of its name.
    const wanted = value
      .trim()
      .toLowerCase()
      .replace(/^(?:[a-z]\w*\.)+/, '')
    const name = Object.keys(meanings).find((each) => each.toLowerCase() === wanted)
    if (name === undefined) throw new Error(`one of ${Object.keys(meanings).join(', ')}`)
    return meanings[name]
  }
}

const oneOf = (...names: string[]): Reader =>
  choice(Object.fromEntries(names.map((name) => [name, name])))

const boolean = choice({ true: true, false: false })

const assignor = choice({
  RangeAssignor: 'range',
  RoundRobinAssignor: 'roundrobin',
  CooperativeStickyAssignor: 'cooperative-sticky',
  range: 'range',
  roundrobin: 'roundrobin',
  'cooperative-sticky': 'cooperative-sticky',
})

const SHARED: Mapping<AdminOptions> = {
  'bootstrap.servers': ['brokers', text],
  'client.id': ['clientId', text],
  'request.timeout.ms': ['requestTimeoutMs', integer],
  'default.api.timeout.ms': ['defaultApiTimeoutMs', integer],
  'socket.connection.setup.timeout.ms': ['socketConnectionSetupTimeoutMs', integer],
  'connections.max.idle.ms': ['connectionsMaxIdleMs', integer],
  'metadata.max.age.ms': ['metadataMaxAgeMs', integer],
  'retry.backoff.ms': ['retryBackoffMs', integer],
  'retry.backoff.max.ms': ['retryBackoffMaxMs', integer],
  'reconnect.backoff.ms': ['reconnectBackoffMs', integer],
  'reconnect.backoff.max.ms': ['reconnectBackoffMaxMs', integer],
}

const MAPPINGS: { readonly [Kind in keyof OptionsByKind]: Mapping<OptionsByKind[Kind]> } = {
  admin: SHARED,
  producer: {
    ...SHARED,
    acks: ['acks', choice({ all: 'all', '-1': 'all', 0: 0, 1: 1 })],
    'enable.idempotence': ['enableIdempotence', boolean],
    'compression.type': ['compression', oneOf('none', 'gzip', 'snappy', 'lz4', 'zstd')],
    'partitioner.class': [
      'partitioner',
      choice({ DefaultPartitioner: 'murmur2', RoundRobinPartitioner: 'roundRobin' }),
    ],
    'linger.ms': ['lingerMs', integer],
    'batch.size': ['batchSize', integer],
    'buffer.memory': ['bufferMemory', integer],
    'max.block.ms': ['maxBlockMs', integer],
    'delivery.timeout.ms': ['deliveryTimeoutMs', integer],
    retries: ['retries', integer],
    'max.in.flight.requests.per.connection': ['maxInFlight', integer],
    'max.request.size': ['maxRequestSize', integer],
    'allow.auto.create.topics': ['allowAutoCreateTopics', boolean],
  },
  consumer: {
    ...SHARED,
    'group.id': ['groupId', text],
    'group.instance.id': ['groupInstanceId', text],
    'session.timeout.ms': ['sessionTimeoutMs', integer],
    'heartbeat.interval.ms': ['heartbeatIntervalMs', integer],
    'max.poll.interval.ms': ['maxPollIntervalMs', integer],
    'max.poll.records': ['maxPollRecords', integer],
    'enable.auto.commit': ['enableAutoCommit', boolean],
    'auto.commit.interval.ms': ['autoCommitIntervalMs', integer],
    'partition.assignment.strategy': ['assignors', (names) => names.split(',').map(assignor)],
    'auto.offset.reset': ['autoOffsetReset', oneOf('earliest', 'latest', 'none')],
    'isolation.level': ['isolationLevel', oneOf('read_committed', 'read_uncommitted')],
    'fetch.min.bytes': ['fetchMinBytes', integer],
    'fetch.max.wait.ms': ['fetchMaxWaitMs', integer],
    'fetch.max.bytes': ['fetchMaxBytes', integer],
    'max.partition.fetch.bytes': ['maxPartitionFetchBytes', integer],
    'check.crcs': ['checkCrcs', boolean],
    'allow.auto.create.topics': ['allowAutoCreateTopics', boolean],
  },
}

/** A line that lost its backslash turns part of a secret into a key, so only these are shown. */
const SHAPE_OF_A_KEY = /^(?:acks|retries|[a-z][a-z\d]{0,19}(?:\.[a-z][a-z\d]{0,19})+)$/
const SECURE_PROTOCOL = /^\W*(?:SSL|SASL_SSL|SASL_PLAINTEXT)\W*$/i

/** Throws if going on without a property would be less safe than it asks for. */
function assertCanHonour(kind: keyof OptionsByKind, key: string, value: string): void {
  // By its value too, so that a misspelt or prefixed key does not end in a plaintext connection.
  const asksForSecurity = /security.protocol/i.test(key)
    ? value.toUpperCase() !== 'PLAINTEXT'
    : SECURE_PROTOCOL.test(value) && !/\.id$/.test(key)
  if (asksForSecurity) {
    throw new Error(
      `The client property ${SHAPE_OF_A_KEY.test(key) ? key : 'for the protocol'} asks for something ` +
        'other than PLAINTEXT. TLS and SASL are not supported yet, so no connection was made.',
    )
  }
  if (kind === 'producer' && key === 'transactional.id' && value !== '') {
    throw new Error('The client property transactional.id is not supported. Remove it.')
  }
}

/** The options that `properties` set for one kind of client, and words for those that set none. */
export function optionsFrom<Kind extends keyof OptionsByKind>(
  kind: Kind,
  properties: Readonly<Record<string, string>>,
): { options: Partial<OptionsByKind[Kind]>; ignored: string[] } {
  const mapping = new Map<string, readonly [string, Reader]>(Object.entries(MAPPINGS[kind]))
  const options: Record<string, unknown> = {}
  const unused: string[] = []
  for (const [key, value] of Object.entries(properties)) {
    assertCanHonour(kind, key, value)
    const [option, read] = mapping.get(key) ?? []
    try {
      if (option !== undefined && read !== undefined) options[option] = read(value)
      else if (key !== 'security.protocol') unused.push(key)
    } catch (cause) {
      const expected = `${(cause as Error).message}${/^["']/.test(value) ? ', without quotes' : ''}`
      throw new Error(`The client property ${key} must be ${expected}.`, { cause })
    }
  }
  const ignored = unused.filter((key) => SHAPE_OF_A_KEY.test(key))
  if (ignored.length < unused.length)
    ignored.push(`${unused.length - ignored.length} with a malformed key`)
  return { options: options as Partial<OptionsByKind[Kind]>, ignored }
}
