// The least that writes and reads records: no retries, idempotence, groups or checks of what it
// reads. It reuses its buffers, so that its own garbage collection does not hide a broker's latency.

import { borrow, release } from '../../dist/network/buffer-pool.js'
import { Fetch } from '../../dist/protocol/apis/fetch.js'
import { Produce } from '../../dist/protocol/apis/produce.js'
import { BatchBuilder } from '../../dist/records/batch-builder.js'
import { wholeBatches } from '../../dist/records/batch.js'
import { RecordCursor } from '../../dist/records/record-cursor.js'
import { BY_NAME, TIMEOUT_MS, connect, succeeded } from '../bare-connection.js'

const BATCH_BYTES = 128 * 1024
const MAX_IN_FLIGHT = 5
const PARTITION_FETCH_BYTES = 2 ** 20
const MAX_WAIT_MS = 500

export async function openProducer({ address, topic, partitions }) {
  const connection = await connect(address)
  const queues = Array.from({ length: partitions }, () => [])
  let recordCount = 0
  let isSendDue = false

  async function sendOneRequest() {
    const partitionData = queues.flatMap((queue, index) => {
      const batch = queue.shift()?.finish()
      batch?.updateChecksum()
      return batch ? [{ index, records: batch.bytes }] : []
    })
    const request = { acks: -1, timeoutMs: TIMEOUT_MS, topicData: [{ name: topic, partitionData }] }
    const { responses } = await connection.request(Produce, request, BY_NAME)
    succeeded(responses[0].partitionResponses)
    for (const { records } of partitionData) release(records)
    sendWhatFits()
  }

  function sendWhatFits() {
    isSendDue = false
    while (connection.inFlight < MAX_IN_FLIGHT && queues.some((queue) => queue.length > 0)) {
      void sendOneRequest()
    }
  }

  return {
    enqueue(key, value) {
      const queue = queues[recordCount++ % partitions]
      const record = { timestamp: Date.now(), key, value, headers: null }
      while (!queue.at(-1)?.tryAppend(record, BATCH_BYTES)) {
        queue.push(new BatchBuilder(borrow(BATCH_BYTES)))
      }
      if (!isSendDue) queueMicrotask(sendWhatFits)
      isSendDue = true
    },
  }
}

export async function consumeBatches({ address, topic, partitions: partitionCount }, tally) {
  let frame
  const connection = await connect(address, (byteLength) => (frame = borrow(byteLength)))
  const partitions = Array.from({ length: partitionCount }, (_, partition) => ({
    partition,
    fetchOffset: 0,
    partitionMaxBytes: PARTITION_FETCH_BYTES,
  }))
  const request = { maxWaitMs: MAX_WAIT_MS, minBytes: 1, topics: [{ topic, partitions }] }
  for (;;) {
    const { responses } = await connection.request(Fetch, request, BY_NAME)
    for (const { partitionIndex, records } of succeeded(responses[0].partitions)) {
      for (const batch of wholeBatches(records)) {
        for (const cursor = new RecordCursor(batch); cursor.next();) {
          tally.add(partitionIndex, { value: cursor.value() })
        }
        partitions[partitionIndex].fetchOffset = batch.nextOffset
      }
    }
    release(frame)
  }
}
