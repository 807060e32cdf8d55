import { readFileSync } from 'node:fs'
import { Command, CommanderError } from 'commander'
import { UsageError } from './arguments.js'
import { ClosedPipeError, escapeControls, Terminal, type Host } from './terminal.js'

/** A module that adds one command to the program. */
interface CommandModule {
  define(program: Command, terminal: Terminal): void
}

// Only the command that runs is loaded, so that a broker does not wait for the client's code.
const COMMANDS = new Map<string, () => Promise<CommandModule>>([
  ['broker', () => import('./broker-command.js')],
  ['produce', () => import('./produce/command.js')],
  ['consume', () => import('./consume/command.js')],
  ['topics', () => import('./admin/topics.js')],
  ['groups', () => import('./admin/groups.js')],
  ['cluster', () => import('./admin/cluster.js')],
  ['perf', () => import('./perf/command.js')],
])

const EXIT_FAILURE = 1
const EXIT_USAGE = 2

/** Runs one command line, and resolves with its exit code. */
export async function run(args: readonly string[], host: Host): Promise<number> {
  const terminal = new Terminal(host)
  try {
    const program = await programFor(args[0], terminal)
    await program.parseAsync(await inOurWords(args), { from: 'user' })
    return 0
  } catch (error) {
    return report(error, terminal)
  }
}

async function programFor(name: string | undefined, terminal: Terminal): Promise<Command> {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8')
  const program = new Command('odradek')
    .description('Apache Kafka for TypeScript: a broker, and a client for any cluster.')
    .version((JSON.parse(manifest) as { version: string }).version)
    .showHelpAfterError('Add --help to see the options.')
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => terminal.host.stdout.write(text),
      writeErr: (text) => terminal.host.stderr.write(escapeControls(text)),
    })
    .addHelpText(
      'after',
      '\nExamples:\n  odradek broker\n  echo hello | odradek produce greetings\n' +
        '  odradek consume greetings --exit\n  odradek topics describe greetings',
    )
  const named = COMMANDS.get(name ?? '')
  const loaders = named === undefined ? [...COMMANDS.values()] : [named]
  for (const command of await Promise.all(loaders.map((load) => load()))) {
    command.define(program, terminal)
  }
  return program
}

async function inOurWords(args: readonly string[]): Promise<readonly string[]> {
  return args[0] === 'broker' ? args : (await import('./habits/translate.js')).translate(args)
}

function report(error: unknown, terminal: Terminal): number {
  // The parser has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_USAGE
  // A reader that has had enough, such as `head`, is no failure.
  if (error instanceof ClosedPipeError) return 0
  // `await using` wraps a failure when closing fails too.
  if (error instanceof Error && error.name === 'SuppressedError') {
    const both = error as SuppressedError
    return Math.max(report(both.suppressed, terminal), report(both.error, terminal))
  }
  terminal.notice(error instanceof Error ? error.message : String(error))
  return error instanceof UsageError ? EXIT_USAGE : EXIT_FAILURE
}
