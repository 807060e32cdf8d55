import { hostname } from 'node:os'
import { Controller } from '../controller/controller.js'
import type { MetadataImage } from '../controller/metadata-image.js'
import type { MetadataStore } from '../controller/metadata-store.js'
import { channelOver, type ControllerChannel } from '../controller/operations.js'
import { parseAddress, type Address } from '../network/address.js'
import { OdradekError } from '../runtime/errors.js'
import { waitAtMost } from '../runtime/wait-at-most.js'
import type { DataDirectory } from '../storage/data-directory.js'
import { ByteBudget } from './byte-budget.js'
import type { Stores } from './cluster/bootstrap.js'
import { ControllerLink } from './cluster/controller-link.js'
import { Membership } from './cluster/membership.js'
import type { PeerContext } from './cluster/peer-link.js'
import type { Environment } from './environment.js'
import { FetchSessionCache } from './fetch/session-cache.js'
import { newGroupCoordinator, type GroupCoordinator } from './groups/group-coordinator.js'
import type { ResolvedOptions } from './options.js'
import { ProducerIds } from './producer-ids.js'
import { Replicas } from './replicas.js'
import { Replication } from './replication/replication.js'
import { Server } from './server.js'
import { resolveTopicSettings } from './settings/topic-settings.js'

const ALL_ADDRESSES = ['0.0.0.0', '::']
/** A controller that has just died is replaced after one session time-out. */
const SESSIONS_TO_AWAIT_ADMISSION = 5

/** The parts of one broker, wired together and kept in line with the metadata store. */
export class BrokerNode {
  readonly controller: ControllerChannel
  readonly membership: Membership
  readonly #context: PeerContext
  readonly #directory: DataDirectory
  readonly #store: MetadataStore
  readonly #seenVersion: Stores['seenVersion']
  readonly #heldPartitions: Stores['heldPartitions']
  readonly #localController: Controller
  readonly #controllerLink: ControllerLink
  readonly #replication: Replication
  readonly #replicas: Replicas
  readonly #groups: GroupCoordinator
  #server: Server | undefined
  #wasServing = false

  constructor(
    { directory, store, seenVersion, heldPartitions }: Stores,
    options: ResolvedOptions,
    { clock, random, network }: Environment,
  ) {
    const { nodeId } = directory.identity
    const settings = { ...options.settings, 'node.id': nodeId }
    const context = { nodeId, settings, clock, random, network, store, logger: options.logger }
    const membership = new Membership(store, clock)
    this.#context = context
    this.#directory = directory
    this.#store = store
    this.#seenVersion = seenVersion
    this.#heldPartitions = heldPartitions
    this.membership = membership
    this.#localController = new Controller({
      ...context,
      rebalanceDelayMs: settings['auto.leader.rebalance.enable']
        ? 1000 * settings['leader.imbalance.check.interval.seconds']
        : Infinity,
      allowsUncleanElection: ({ config }, { brokerConfigs }) =>
        resolveTopicSettings(settings, config, brokerConfigs)['unclean.leader.election.enable'],
    })
    this.#controllerLink = new ControllerLink(this.#localController, membership, context)
    const controller = (this.controller = channelOver((call) => this.#controllerLink.call(call)))
    this.#replication = new Replication({
      ...context,
      controller,
      brokerEpoch: () => membership.brokerEpoch,
      servingSince: () => membership.servingSince,
    })
    const replicas = new Replicas(settings, directory, this.#replication, membership.image)
    this.#replicas = replicas
    this.#groups = newGroupCoordinator({ ...context, replicas, controller })
    replicas.onTopicsDeleted = () => this.#groups.onTopicsDeleted()
    replicas.onHolding = (...change) => heldPartitions?.note(...change)
  }

  get id(): number {
    return this.#context.nodeId
  }

  get image(): MetadataImage {
    return this.#replicas.image
  }

  /** Where it listens, once it does. */
  get address(): Address {
    return this.#server!.address
  }

  /** Listens, registers, and resolves once it is serving. `onFailure` learns why it must stop. */
  async start(bindTo: Address, onFailure: (cause: Error) => void): Promise<void> {
    const { nodeId: id, settings, clock } = this.#context
    const { membership } = this
    this.#server = await this.#listen(bindTo)
    const rack = settings['broker.rack'] || null
    const { directoryId, isClustered } = this.#directory.identity
    const onChange = (): void => {
      try {
        this.#onStoreChange()
      } catch (error) {
        onFailure(error as Error)
      }
    }
    await this.#store.join(
      { id, address: this.#advertised(), rack, directoryId },
      { onChange, onFailure },
    )
    // Alone, nobody else could do it later, so a failure ends the start.
    if (!isClustered) await this.#localController.reconcile()
    const timeoutMs = SESSIONS_TO_AWAIT_ADMISSION * settings['zookeeper.session.timeout.ms']
    if (await membership.until(() => this.#isServing(), clock.monotonic() + timeoutMs)) return
    throw new OdradekError(
      'TIMED_OUT',
      `Node ${id} has registered, but no controller admitted it within ${timeoutMs} ms.`,
    )
  }

  /** Hands its partitions over, answers the requests at work, and leaves the cluster. */
  async stop({ isAbrupt = false } = {}): Promise<void> {
    if (isAbrupt) this.#server?.hangUp()
    else await this.#handOver()
    this.#localController.close()
    this.membership.close()
    this.#controllerLink.close()
    // A member leaves first, so that clients are told of the others. Alone, it serves to the end.
    const leaving = this.#directory.identity.isClustered ? this.#store.close() : undefined
    const serverClosed = this.#server?.close()
    if (leaving === undefined) await serverClosed
    const groupsClosed = this.#groups.close()
    // This ends every wait for followers, who can no longer fetch.
    this.#replicas.apply(this.#replicas.image, undefined)
    await Promise.all([serverClosed, groupsClosed])
    this.#replication.close()
    await (leaving ?? this.#store.close())
    await Promise.all([this.#seenVersion?.close(), this.#heldPartitions?.close()])
    await this.#directory.close()
  }

  #listen(address: Address): Promise<Server> {
    const { settings, clock, random, network, logger } = this.#context
    const { controller } = this
    const maxSessions = settings['max.incremental.fetch.session.cache.slots']
    return Server.listen(network, address, {
      services: {
        clock,
        settings,
        controller,
        localController: this.#localController,
        clusterSecret: this.#store.secret,
        replicas: this.#replicas,
        groups: this.#groups,
        producerIds: new ProducerIds(controller),
        fetchSessions: new FetchSessionCache(maxSessions, clock, random),
      },
      logger,
      budget: new ByteBudget(settings['queued.max.request.bytes']),
      isServing: () => this.#isServing(),
    })
  }

  #advertised(): Address {
    const configured = this.#context.settings['advertised.listeners']
    const bound = this.address
    if (configured !== undefined) return parseAddress(configured)
    return ALL_ADDRESSES.includes(bound.host) ? { ...bound, host: hostname() } : bound
  }

  #isServing(): boolean {
    return this.membership.servingSince !== undefined
  }

  #onStoreChange(): void {
    const { membership } = this
    if (membership.isClosed) return
    membership.refresh(() => {
      this.#replicas.apply(membership.image, membership.brokerEpoch)
      if (membership.brokerEpoch !== undefined) this.#groups.reconcile()
    })
    this.#seenVersion?.note(membership.image.version)
    this.#controllerLink.onImage()
    this.#localController.onStoreChange()
    if (this.#wasServing && !this.#isServing()) {
      this.#context.logger.warn(
        {},
        'Out of touch with ZooKeeper, and serving nobody until that changes',
      )
      this.#server!.hangUp()
    }
    this.#wasServing = this.#isServing()
  }

  async #handOver(): Promise<void> {
    const { nodeId, settings, clock, logger } = this.#context
    const { brokerEpoch, image } = this.membership
    if (!settings['controlled.shutdown.enable'] || !this.#isServing() || image.brokers.length < 2)
      return
    const asked = this.controller.stopBroker(nodeId, brokerEpoch!)
    const isDone = await waitAtMost(clock, settings['zookeeper.session.timeout.ms'], asked).catch(
      () => false,
    )
    if (!isDone)
      logger.warn({}, 'Stopping without a handover, because the controller did not confirm one')
  }
}
