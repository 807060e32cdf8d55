// DescribeConfigs 1 to 4, for topics, this broker, and the defaults of all brokers.

import { DescribeConfigs } from '../../protocol/apis/describe-configs.js'
import { Describer, type Described } from '../settings/description.js'
import { excessOf, findResource, outcomeOf, type Resource } from '../settings/resources.js'
import { CLUSTER_DEFAULT } from '../settings/topic-settings.js'
import { expectKafkaError, type ApiHandler } from './handler.js'

function describe(describer: Describer, { type, name, config }: Resource): Described[] {
  if (type === 'topic') return describer.topic(config)
  return name === CLUSTER_DEFAULT ? describer.clusterDefault() : describer.broker()
}

/** Serves DescribeConfigs. */
export const describeConfigsHandler: ApiHandler<typeof DescribeConfigs> = {
  api: DescribeConfigs,

  async handle({ resources, includeSynonyms, includeDocumentation }, services, exchange) {
    const { settings } = services
    const { image } = services.replicas
    const describer = new Describer(settings, image.brokerConfigs)
    const excess = excessOf(resources)
    if (excess !== undefined) {
      return { results: resources.map((asked) => ({ ...outcomeOf(asked, excess), configs: [] })) }
    }
    const results = []
    for (const asked of resources) {
      await exchange.yieldIfBusy()
      try {
        // Kafka takes an empty list for all, too.
        const wanted = new Set(asked.configurationKeys)
        const configs = describe(describer, findResource(asked, image, settings['node.id']))
          .filter(({ name }) => wanted.size === 0 || wanted.has(name))
          .map((each) => ({
            ...each,
            synonyms: includeSynonyms ? each.synonyms : [],
            documentation: includeDocumentation ? each.documentation : null,
          }))
        results.push({ ...outcomeOf(asked), configs })
      } catch (error) {
        results.push({ ...outcomeOf(asked, expectKafkaError(error)), configs: [] })
      }
    }
    return { results }
  },
}
