// What Odradek's brokers say to each other. Kafka has no such APIs, and they are not advertised.

import { defineApi } from '../api.js'
import { bytes, int16, int32, string } from '../schema.js'

/** Opens a connection between brokers. Only after it may the caller replicate or reach the controller. */
export const BrokerLogin = defineApi({
  name: 'BrokerLogin',
  key: 30_000,
  minVersion: 0,
  maxVersion: 0,
  flexibleFrom: 0,
  request: {
    /** The broker that the caller means to reach. Another may have its address by now. */
    targetId: int32,
    secret: string,
  },
  response: { errorCode: int16 },
})

/** Has the controller run one of its operations. The call and the reply are JSON. */
export const CallController = defineApi({
  name: 'CallController',
  key: 30_001,
  minVersion: 0,
  maxVersion: 0,
  flexibleFrom: 0,
  request: { call: bytes },
  response: { reply: bytes },
})
