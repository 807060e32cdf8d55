// The topics and brokers that requests about settings name.

import type { ConfigUpdate } from '../../controller/config-planning.js'
import type { MetadataImage, Overrides } from '../../controller/metadata-image.js'
import { topicNamed } from '../../controller/topic-planning.js'
import { ResourceType } from '../../protocol/apis/describe-configs.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { topicNameProblem } from '../../protocol/topic-name.js'
import { errorFields } from '../apis/controller-requests.js'
import { CLUSTER_DEFAULT } from './topic-settings.js'

/** Bounds the work and the answer of one request. */
const MAX_RESOURCES_PER_REQUEST = 10_000

/** How a request names a topic or a broker. */
export interface NamedResource {
  readonly resourceType: number
  readonly resourceName: string
}

/** A topic or a broker, and the overrides that it has. */
export interface Resource extends Readonly<ConfigUpdate['resource']> {
  readonly config: Overrides
}

/** Finds a topic, the broker `nodeId` or the cluster's defaults. Throws a {@link KafkaError}. */
export function findResource(
  { resourceType, resourceName: name }: NamedResource,
  image: MetadataImage,
  nodeId: number,
): Resource {
  if (resourceType === ResourceType.topic) {
    const problem = topicNameProblem(name)
    if (problem !== undefined) throw new KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, problem)
    return { type: 'topic', name, config: topicNamed(image, name).config }
  }
  if (resourceType !== ResourceType.broker) {
    const message = `Only topics and brokers have settings, and not resources of type ${resourceType}.`
    throw new KafkaError(ErrorCode.INVALID_REQUEST, message)
  }
  if (name !== CLUSTER_DEFAULT && name !== String(nodeId)) {
    const message = `This is broker ${nodeId}, and not ${JSON.stringify(name)}.`
    throw new KafkaError(ErrorCode.INVALID_REQUEST, message)
  }
  return { type: 'broker', name, config: image.brokerConfigs.get(name) ?? {} }
}

/** The error for every resource of a request that names too many, if it does. */
export function excessOf(resources: readonly NamedResource[]): KafkaError | undefined {
  if (resources.length <= MAX_RESOURCES_PER_REQUEST) return undefined
  const message = `A request may name at most ${MAX_RESOURCES_PER_REQUEST} resources.`
  return new KafkaError(ErrorCode.INVALID_REQUEST, message)
}

/** The part of an answer that says how it went for one resource. */
export function outcomeOf(
  { resourceType, resourceName }: NamedResource,
  error?: KafkaError,
): NamedResource & { errorCode: number; errorMessage: string | null } {
  return { resourceType, resourceName, ...errorFields(error) }
}
