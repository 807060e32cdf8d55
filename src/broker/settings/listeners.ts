// Picks, from Kafka's settings for many listeners, the one address that this broker listens on.

import { isIPv4 } from 'node:net'
import { inspect } from 'node:util'
import { formatAddress, type Address } from '../../network/address.js'
import { ConfigError } from '../../runtime/errors.js'
import type { BrokerSettings } from './broker-settings.js'
import { splitList } from './setting.js'

const LISTENER = /^(?:([\w-]+):\/\/)?(?:\[([^\]\s]+)\]|([^:/\s[\]]*)):(\d{1,5})$/
const MAX_PORT = 65_535
const PLAINTEXT = 'PLAINTEXT'
const LOOPBACK = '127.0.0.1'
const ALL_ADDRESSES = '0.0.0.0'

/** Its host may be empty, which Kafka takes for all addresses. */
interface Listener extends Address {
  readonly name: string
}

/** The options that win over the settings. */
export interface ListenOptions {
  readonly host?: string
  readonly port?: number
  readonly insecure?: boolean
}

/** Where to listen, and what to tell clients and the operator. */
export interface ListenPlan extends Address {
  /** As `host:port`. Undefined for the address that gets bound. */
  readonly advertised: string | undefined
  /** Where this differs from what Kafka would do with the same settings. */
  readonly warnings: readonly string[]
}

function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIPv4(host) && host.startsWith('127.'))
}

function parseListener(key: string, text: string): Listener {
  const [, name = PLAINTEXT, bracketedHost, plainHost, digits] = LISTENER.exec(text) ?? []
  if (digits === undefined || Number(digits) > MAX_PORT) {
    throw new ConfigError(
      `The setting '${key}' has ${inspect(text)}, which is not of the form PLAINTEXT://host:9092.`,
    )
  }
  return { name: name.toUpperCase(), host: bracketedHost ?? plainHost!, port: Number(digits) }
}

function checkPlaintext(key: string, { name }: Listener, settings: BrokerSettings): void {
  const pairs = splitList(settings['listener.security.protocol.map']?.toUpperCase() ?? '')
  const [, protocol = name] =
    pairs.map((pair) => pair.split(/\s*:\s*/)).find(([mapped]) => mapped === name) ?? []
  if (protocol === PLAINTEXT) return
  throw new ConfigError(
    ['SSL', 'SASL_SSL', 'SASL_PLAINTEXT'].includes(protocol)
      ? `The listener ${name} in '${key}' asks for ${protocol}, but there is no TLS or SASL.`
      : `The listener ${name} in '${key}' has no known protocol. ` +
          `Add ${name}:PLAINTEXT to 'listener.security.protocol.map'.`,
  )
}

/** The listeners in `key` that are not the controller's. */
function brokerListeners(
  key: 'listeners' | 'advertised.listeners',
  settings: BrokerSettings,
): Listener[] {
  const ofController = settings['controller.listener.names'].map((name) => name.toUpperCase())
  const texts = splitList(settings.given[key] ?? '')
  const listeners = texts
    .map((text) => parseListener(key, text))
    .filter(({ name }) => !ofController.includes(name))
  if (texts.length > 0 && listeners.length === 0 && key === 'listeners') {
    throw new ConfigError(`The setting '${key}' has no listener for clients.`)
  }
  for (const listener of listeners) checkPlaintext(key, listener, settings)
  return listeners
}

function forClients(listeners: Listener[], settings: BrokerSettings): Listener | undefined {
  if (listeners.length <= 1) return listeners[0]
  const ofBrokers = settings['inter.broker.listener.name']?.toUpperCase() || PLAINTEXT
  const others = listeners.filter(({ name }) => name !== ofBrokers)
  if (others.length === 1) return others[0]
  const names = listeners.map(({ name }) => name).join(', ')
  throw new ConfigError(`The broker opens one listener for clients. Keep one of ${names}.`)
}

function advertisedFor(
  listener: Listener | undefined,
  settings: BrokerSettings,
): Listener | undefined {
  const all = brokerListeners('advertised.listeners', settings)
  const own = listener === undefined ? all : all.filter(({ name }) => name === listener.name)
  if (own.length === 0 && all.length > 0) {
    throw new ConfigError(`The setting 'advertised.listeners' has no entry for ${listener!.name}.`)
  }
  const advertised = forClients(own, settings)
  if (advertised?.host === ALL_ADDRESSES || advertised?.host === '::') {
    throw new ConfigError(
      `The setting 'advertised.listeners' has ${advertised.host}, which clients cannot connect to.`,
    )
  }
  return advertised
}

/** What is advertised just as it is listened on moves along when an option moves the listener. */
function follow(advertised: Address, listener: Address | undefined, bound: Address): Address {
  const isMoved = advertised.host === listener?.host && bound.host !== ALL_ADDRESSES
  return {
    host: isMoved || advertised.host === '' ? bound.host : advertised.host,
    port: advertised.port === listener?.port ? bound.port : advertised.port,
  }
}

/** Throws a {@link ConfigError} for listeners that are invalid, unsafe or cannot be served. */
export function planListening(settings: BrokerSettings, options: ListenOptions): ListenPlan {
  const listeners = brokerListeners('listeners', settings)
  const listener = forClients(listeners, settings)
  const warnings = listeners
    .filter((each) => each !== listener)
    .map(({ name }) => `The listener ${name} is for other brokers, and is not opened`)

  const asked = options.host ?? listener?.host ?? LOOPBACK
  const isNarrowed = asked === '' && !options.insecure
  const host = asked || (isNarrowed ? LOOPBACK : ALL_ADDRESSES)
  const port = options.port ?? listener?.port ?? 0
  if (!isLoopback(host) && !options.insecure) {
    throw new ConfigError(
      `Listening on ${host} would let anyone who can reach it read and write every topic. ` +
        `Use a loopback address, or allow it with the option 'insecure' (--insecure).`,
    )
  }
  if (isNarrowed) {
    warnings.push(
      `Listening on ${LOOPBACK} only, though 'listeners' asks for all addresses: there is no ` +
        `authentication. The option 'insecure' (--insecure) lets other machines in`,
    )
  }

  const configured = advertisedFor(listener, settings)
  const plan = { host, port, advertised: undefined, warnings }
  if (configured === undefined) return plan
  const advertised = follow(configured, listener, plan)
  if (advertised.port === 0 || advertised.host === ALL_ADDRESSES) return plan
  if (isNarrowed && !isLoopback(advertised.host)) {
    warnings.push(`Advertising ${LOOPBACK}, because nothing listens on ${advertised.host}`)
    return plan
  }
  return { ...plan, advertised: formatAddress(advertised) }
}
