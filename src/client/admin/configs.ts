import type { Response } from '../../protocol/api.js'
import {
  ConfigSource as SourceCode,
  DescribeConfigs,
  ResourceType,
} from '../../protocol/apis/describe-configs.js'
import { ErrorCode, type KafkaError } from '../../protocol/errors.js'
import { ConfigError } from '../../runtime/errors.js'
import {
  arrayOf,
  checkOptions,
  either,
  integer,
  oneOf,
  required,
  type Rules,
} from '../../runtime/options.js'
import { topicName } from '../consumer/options.js'
import type { Abortable } from '../waiters.js'
import {
  anyBroker,
  dispatch,
  dispatchOne,
  soleAnswer,
  type Outcomes,
  type Route,
} from './dispatch.js'
import type { Exchange } from './exchange.js'
import { Operation, type AdminParts } from './operation.js'
import { abortableRules } from './option-rules.js'
import { brokerById } from './routes.js'
import { noSuchTopic } from './snapshot.js'

/** Whose settings: a topic's, one broker's, or with `'default'` those that all brokers share. */
export type ConfigResource =
  | { readonly topic: string; readonly broker?: undefined }
  | { readonly broker: number | 'default'; readonly topic?: undefined }

/** Which settings to describe. */
export type DescribeConfigOptions = ConfigResource & Abortable

/** The topics whose settings to describe. */
export interface DescribeTopicConfigsOptions extends Abortable {
  /** Each must exist. */
  readonly topics: readonly string[]
}

/**
 * Where a value comes from, strongest first: set on the topic, set on the broker while it runs,
 * set for all brokers, given to the broker at its start, or built in.
 */
export type ConfigSource = 'topic' | 'broker' | 'cluster' | 'static' | 'default' | 'unknown'

/** One setting and the value that is in force. */
export interface ConfigEntry {
  readonly name: string
  /** Null if it has none, or is sensitive. */
  readonly value: string | null
  readonly source: ConfigSource
  readonly isReadOnly: boolean
  /** A secret, whose value brokers never tell. */
  readonly isSensitive: boolean
}

/** A setting as a broker describes it. */
export type DescribedConfig = Response<typeof DescribeConfigs>['results'][number]['configs'][number]

/** A {@link ConfigResource} in the protocol's terms. */
export interface Resource {
  readonly resourceType: number
  readonly resourceName: string
  /** How messages name it. */
  readonly label: string
  /** The source of the values that are set on the resource itself. */
  readonly ownSource: number
  /** The only broker that can speak for it. */
  readonly brokerId?: number
}

/** The rules for the options that name a resource. */
export const resourceRules: Rules<{ topic?: unknown; broker?: unknown } & Abortable> = {
  ...abortableRules,
  topic: topicName,
  broker: either(integer(0), oneOf('default')),
}
const manyRules: Rules<DescribeTopicConfigsOptions> = {
  ...abortableRules,
  topics: required(arrayOf(topicName)),
}

/** Each topic has dozens of settings, and a broker may refuse a request about too many. */
const TOPICS_PER_REQUEST = 1000

const SOURCES = new Map<number, ConfigSource>([
  [SourceCode.topic, 'topic'],
  [SourceCode.dynamicBroker, 'broker'],
  [SourceCode.dynamicDefaultBroker, 'cluster'],
  [SourceCode.staticBroker, 'static'],
  [SourceCode.default, 'default'],
])

/** Throws unless the options name exactly one resource. */
export function resourceOf(method: string, { topic, broker }: ConfigResource): Resource {
  if ((topic === undefined) === (broker === undefined)) {
    throw new ConfigError(`${method} needs either the option 'topic' or 'broker'.`)
  }
  if (topic !== undefined) {
    return {
      resourceType: ResourceType.topic,
      resourceName: topic,
      label: `topic "${topic}"`,
      ownSource: SourceCode.topic,
    }
  }
  const resourceType = ResourceType.broker
  return broker === 'default'
    ? {
        resourceType,
        resourceName: '',
        label: 'all brokers',
        ownSource: SourceCode.dynamicDefaultBroker,
      }
    : {
        resourceType,
        resourceName: `${broker}`,
        label: `broker ${broker}`,
        ownSource: SourceCode.dynamicBroker,
        brokerId: broker,
      }
}

/** Asks a broker that can speak for the resource. */
export function askAbout<Result>(
  operation: Operation,
  { brokerId }: Resource,
  ask: (exchange: Exchange) => Promise<Result>,
): Promise<Result> {
  const route: Route<number> = brokerId === undefined ? anyBroker : brokerById
  return dispatchOne(operation, route, brokerId ?? -1, ask)
}

/** The error in an answer about a resource, if there is one. */
export function resourceError(
  operation: Operation,
  answer: { errorCode: number; errorMessage: string | null; resourceName: string },
): KafkaError | undefined {
  return answer.errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    ? noSuchTopic(answer.resourceName)
    : operation.errorOf(answer.errorCode, answer.errorMessage)
}

/** One broker's word on all the settings of a resource, with their synonyms. */
export async function readConfig(
  operation: Operation,
  exchange: Exchange,
  resource: Resource,
): Promise<readonly DescribedConfig[]> {
  const { results } = await exchange.request(DescribeConfigs, {
    resources: [{ ...resource, configurationKeys: null }],
    includeSynonyms: true,
  })
  const answer = soleAnswer(operation, results)
  const error = resourceError(operation, answer)
  if (error !== undefined) throw error
  return answer.configs
}

/** See `Admin.describeConfig`. */
export async function describeConfig(
  parts: AdminParts,
  options: DescribeConfigOptions,
): Promise<ConfigEntry[]> {
  const { signal } = checkOptions('describeConfig', options, resourceRules)
  const resource = resourceOf('describeConfig', options)
  const failure = `Could not describe the settings of ${resource.label}`
  return Operation.run(parts, failure, signal, async (operation) =>
    entriesOf(
      await askAbout(operation, resource, (exchange) => readConfig(operation, exchange, resource)),
    ),
  )
}

/** See `Admin.describeTopicConfigs`. */
export async function describeTopicConfigs(
  parts: AdminParts,
  options: DescribeTopicConfigsOptions,
): Promise<Map<string, ConfigEntry[]>> {
  const { topics, signal } = checkOptions('describeTopicConfigs', options, manyRules)
  const found = await Operation.run(
    parts,
    "Could not describe the topics' settings",
    signal,
    (operation) =>
      dispatch<string, ConfigEntry[]>(operation, anyBroker, topics, async (exchange, names) => {
        const outcomes: Outcomes<string, ConfigEntry[]> = []
        for (let start = 0; start < names.length; start += TOPICS_PER_REQUEST) {
          const { results } = await exchange.request(DescribeConfigs, {
            resources: names.slice(start, start + TOPICS_PER_REQUEST).map((resourceName) => ({
              resourceType: ResourceType.topic,
              resourceName,
              configurationKeys: null,
            })),
          })
          for (const answer of results) {
            const outcome = resourceError(operation, answer) ?? entriesOf(answer.configs)
            outcomes.push([answer.resourceName, outcome])
          }
        }
        return outcomes
      }),
  )
  return new Map(topics.map((topic) => [topic, found.get(topic)!]))
}

function entriesOf(configs: readonly DescribedConfig[]): ConfigEntry[] {
  return configs
    .map(({ name, value, configSource, readOnly, isSensitive }) => ({
      name,
      value,
      source: SOURCES.get(configSource) ?? 'unknown',
      isReadOnly: readOnly,
      isSensitive,
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
}
