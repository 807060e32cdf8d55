import { expect, onTestFinished, test } from 'vitest'
import { startKafkaCluster } from '../peers/kafka-cluster.js'
import { loadTopic } from '../peers/load/loaded-topic.js'

test(
  "our client loses and repeats nothing when Apache Kafka's leaders and coordinators die or hang",
  { timeout: 300_000 },
  async () => {
    const kafka = await startKafkaCluster()
    onTestFinished(() => kafka.close())
    const topic = await loadTopic(kafka, ['Odradek'])
    for (const fault of ['hang', 'crash']) {
      const id = await topic.coordinator()
      expect(await topic.leaders()).toContain(id)
      await topic[fault](id)
    }
    await topic.verify()
  },
)
