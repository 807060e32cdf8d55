import type { Command } from 'commander'
import { Admin } from '../../index.js'
import { examples, UsageError } from '../arguments.js'
import { clientCommand, clientOptions, reach, type ConnectionFlags } from '../connection.js'
import { printReport, renderTable, type Report, type Table } from '../report.js'
import { escapeInline, type Terminal } from '../terminal.js'

/** What a subcommand works with. */
export interface Session {
  readonly admin: Admin
  /** Throws unless the user agrees. `action` completes "This will", and `details` go above that. */
  confirm(action: string, details?: Table): Promise<void>
}

/** One subcommand of `topics`, `groups` or `cluster`. */
export interface Subcommand {
  /** Its name and arguments, such as `describe <topic>`. */
  readonly usage: string
  readonly description: string
  /** Each goes after `odradek`. */
  readonly examples: readonly string[]
  /** Gives it `--yes`, for {@link Session.confirm}. */
  readonly isDestructive?: boolean
  /** Adds its own flags. */
  flags?(command: Command): Command
  /** Gets each argument, and then its flags. */
  run(session: Session, ...args: never[]): Promise<Report>
}

interface SharedFlags extends ConnectionFlags {
  readonly json?: boolean
  readonly yes?: boolean
}

/** Adds a command whose subcommands each connect an `Admin` and print a report. */
export function defineAdminCommand(
  program: Command,
  terminal: Terminal,
  { name, description }: { name: string; description: string },
  subcommands: readonly Subcommand[],
): void {
  const parent = clientCommand(program, name)
    .description(description)
    .option('--json', 'print JSON, for scripts')
    .addHelpText('after', examples(...subcommands.map((each) => `odradek ${each.examples[0]}`)))
  for (const subcommand of subcommands) {
    const command = parent
      .command(subcommand.usage)
      .description(subcommand.description)
      .addHelpText('after', examples(...subcommand.examples.map((each) => `odradek ${each}`)))
    subcommand.flags?.(command)
    if (subcommand.isDestructive) command.option('-y, --yes', 'do not ask first')
    command.action(() => runSubcommand(subcommand, command, terminal))
  }
}

async function runSubcommand(
  subcommand: Subcommand,
  command: Command,
  terminal: Terminal,
): Promise<void> {
  const flags = command.optsWithGlobals<SharedFlags>()
  const options = await clientOptions('admin', flags, terminal)
  await using admin = new Admin(options)
  await reach(admin, options, flags, terminal)
  const session: Session = {
    admin,
    confirm: async (action, details) => {
      if (!flags.yes) await ask(terminal, `This will ${escapeInline(action)}.`, details)
    },
  }
  const args = [...(command.processedArgs as unknown[]), flags] as never[]
  await printReport(terminal, await subcommand.run(session, ...args), flags)
}

async function ask({ host }: Terminal, warning: string, details: Table | undefined): Promise<void> {
  // Whatever is in a pipe was not written as an answer.
  if (!host.stdin.isTTY) {
    throw new UsageError(`${warning} There is no terminal to ask on. Add --yes to go ahead.`)
  }
  const { confirm } = await import('@clack/prompts')
  if (details !== undefined) host.stderr.write(`${await renderTable(details)}\n`)
  const answer = await confirm({
    message: `${warning} Go ahead?`,
    initialValue: false,
    input: host.stdin,
    output: host.stderr,
  })
  if (answer !== true) throw new Error('Nothing was changed.')
}

/** Deletes things in turn. A failure says which of them are gone already. */
export async function deleteEach(
  noun: string,
  names: readonly string[],
  remove: (name: string) => Promise<void>,
): Promise<Report> {
  const deleted: string[] = []
  const summary = (): string =>
    `Deleted ${noun}${deleted.length === 1 ? '' : 's'} ${deleted.join(', ')}.`
  for (const name of names) {
    await remove(name).catch((cause: Error) => {
      throw deleted.length === 0 ? cause : new Error(`${summary()} ${cause.message}`, { cause })
    })
    deleted.push(name)
  }
  return {
    json: { deleted },
    text: [deleted.length === 0 ? 'There was nothing to delete.' : summary()],
  }
}
