/** A program on a host of its own that uses our clients until it is told to finish. */
export class Application {
  /** Set once it should start nothing new. */
  isStopping = false
  #clients = []
  #loops = 0

  constructor(stage, host) {
    this.stage = stage
    this.world = stage.world
    this.host = host
    this.process = stage.world.spawn(host)
    this.dice = this.process.dice
  }

  /** Makes a client, which `close` will close. */
  connect(Client, options = {}) {
    const { world, process } = this
    const shared = {
      brokers: this.stage.machines.map(({ address }) => address),
      clientId: this.host,
      logger: world.loggerOf(process),
      requestTimeoutMs: world.plan.requestTimeoutMs,
      socketConnectionSetupTimeoutMs: 1000,
    }
    const client = new Client({ ...shared, ...options }, world.environmentOf(process))
    this.#clients.push(client)
    return client
  }

  /** Runs `step` again and again, with a rest of about `everyMs`, until it is stopping. */
  repeat(everyMs, step) {
    this.#loops++
    this.process.schedule(0, async () => {
      while (!this.isStopping) {
        await step()
        await this.process.sleep(everyMs * this.dice.between(0.05, 2))
      }
      this.#loops--
    })
  }

  /** Resolves to undefined after an error that a fault explains. Any other fails the run. */
  async attempt(what, call, expectedCodes = []) {
    try {
      return (await call()) ?? true
    } catch (error) {
      this.world.note(this.host, `could not ${what}`, { error })
      if (error.code === 'TIMED_OUT' || error.retriable || expectedCodes.includes(error.code))
        return undefined
      this.world.fail('client error', `${this.host} could not ${what}`, error)
      return undefined
    }
  }

  /** What it has still to do once the faults have stopped, if anything. */
  findUnfinished() {
    return this.#loops > 0 ? `${this.host} is still in a call` : undefined
  }

  /** Its last checks, on a cluster that is whole. */
  async verify() {}

  async close() {
    await this.world.runAs(this.process, () =>
      Promise.all(this.#clients.map((client) => client.close())),
    )
    await this.process.sleep(1)
    this.world.checkAtRest(this.process)
  }
}
