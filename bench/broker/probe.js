// Single requests on a bare connection, so that no client's batching or caching is timed.

import { CreateTopics } from '../../dist/protocol/apis/create-topics.js'
import { Fetch } from '../../dist/protocol/apis/fetch.js'
import { ListOffsets } from '../../dist/protocol/apis/list-offsets.js'
import { Metadata } from '../../dist/protocol/apis/metadata.js'
import { Produce } from '../../dist/protocol/apis/produce.js'
import { BatchBuilder } from '../../dist/records/batch-builder.js'
import { BY_NAME, TIMEOUT_MS, connect, succeeded } from '../bare-connection.js'
import { STORED_BATCH_BYTES, keyAt, makeValue } from '../workload.js'

const VALUE = makeValue(1000)

/** A batch of records that all have one time. */
export function makeBatch(recordCount, timestamp) {
  const builder = new BatchBuilder(Buffer.allocUnsafe(STORED_BATCH_BYTES))
  for (let index = 0; index < recordCount; index++) {
    const record = { timestamp, key: keyAt(index), value: VALUE, headers: null }
    if (!builder.tryAppend(record, STORED_BATCH_BYTES)) throw new Error('The batch is full.')
  }
  const batch = builder.finish()
  batch.updateChecksum()
  return batch.bytes
}

/** Gives `work` a connection to a broker. */
export async function withProbe({ address }, work) {
  const connection = await connect(address)
  try {
    return await work(new Probe(connection))
  } finally {
    connection.close()
  }
}

class Probe {
  #connection

  constructor(connection) {
    this.#connection = connection
  }

  async createTopics(names, numPartitions) {
    const topics = names.map((name) => ({ name, numPartitions, replicationFactor: 1 }))
    succeeded((await this.#connection.request(CreateTopics, { topics })).topics)
  }

  /** Writes one batch to each of the given partitions of each topic. */
  async produce(names, partitions, records) {
    const partitionData = partitions.map((index) => ({ index, records }))
    const topicData = names.map((name) => ({ name, partitionData }))
    const request = { acks: -1, timeoutMs: TIMEOUT_MS, topicData }
    const { responses } = await this.#connection.request(Produce, request, BY_NAME)
    return succeeded(responses.flatMap(({ partitionResponses }) => partitionResponses))
  }

  /** Reads a batch's worth from each of `wanted`, which are `[topic, partition, fetchOffset]`. */
  async fetch(wanted, session = {}) {
    const topics = wanted.map(([topic, partition, fetchOffset]) => ({
      topic,
      partitions: [{ partition, fetchOffset, partitionMaxBytes: STORED_BATCH_BYTES }],
    }))
    const request = { maxWaitMs: 0, minBytes: 1, topics, ...session }
    const [response] = succeeded([await this.#connection.request(Fetch, request, BY_NAME)])
    const answers = succeeded(response.responses.flatMap(({ partitions }) => partitions))
    return { sessionId: response.sessionId, answers }
  }

  async metadata(name) {
    succeeded((await this.#connection.request(Metadata, { topics: [{ name }] })).topics)
  }

  async offsetAt(name, timestamp) {
    const request = {
      replicaId: -1,
      topics: [{ name, partitions: [{ partitionIndex: 0, timestamp }] }],
    }
    const { topics } = await this.#connection.request(ListOffsets, request)
    return succeeded(topics[0].partitions)[0].offset
  }
}
