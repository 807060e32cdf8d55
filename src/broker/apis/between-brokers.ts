// BrokerLogin and CallController, which only the brokers of one cluster use.

import { createHash, timingSafeEqual } from 'node:crypto'
import type { ControllerCall } from '../../controller/operations.js'
import { BrokerLogin, CallController } from '../../protocol/apis/between-brokers.js'
import { ErrorCode, KafkaError } from '../../protocol/errors.js'
import { decodeCallValue, encodeCallValue } from '../cluster/call-encoding.js'
import { expectKafkaError, type ApiHandler, type Exchange } from './handler.js'

function digestOf(secret: string): Buffer {
  return createHash('sha256').update(secret).digest()
}

/** Throws, which closes the connection, unless a broker of this cluster has logged in on it. */
export function checkIsBroker({ peer }: Exchange, what: string): void {
  if (peer.isBroker) return
  const message = `Only the brokers of this cluster may ${what}.`
  throw new KafkaError(ErrorCode.CLUSTER_AUTHORIZATION_FAILED, message)
}

/** Serves BrokerLogin. */
export const brokerLoginHandler: ApiHandler<typeof BrokerLogin> = {
  api: BrokerLogin,

  handle({ targetId, secret }, { settings, clusterSecret }, { peer }) {
    peer.isBroker =
      targetId === settings['node.id'] && timingSafeEqual(digestOf(secret), digestOf(clusterSecret))
    return { errorCode: peer.isBroker ? ErrorCode.NONE : ErrorCode.CLUSTER_AUTHORIZATION_FAILED }
  },
}

/** Serves CallController. */
export const callControllerHandler: ApiHandler<typeof CallController> = {
  api: CallController,

  async handle({ call }, { localController }, exchange) {
    checkIsBroker(exchange, 'call the controller')
    const reply = await localController
      .run(decodeCallValue(call) as ControllerCall)
      .catch(expectKafkaError)
    return { reply: encodeCallValue(reply) }
  },
}
