// How a broker proves itself to ZooKeeper, and ZooKeeper to it.

import { readFile } from 'node:fs/promises'
import { ConfigError, messageOf } from '../../runtime/errors.js'
import type { ResolvedOptions } from '../options.js'

type FileKey = 'zookeeper.digest.file' | `zookeeper.ssl.${'truststore' | 'keystore'}.location`

/** The `zookeeper` option's credentials, or else those in the files that the settings name. */
export async function zooKeeperAccess({
  zookeeper,
  settings,
}: ResolvedOptions): Promise<ResolvedOptions['zookeeper']> {
  async function read(key: FileKey, form: RegExp, expected: string): Promise<string | undefined> {
    const path = settings[key]
    if (!path) return undefined
    const bytes = await readFile(path).catch((error: unknown) => {
      throw new ConfigError(`The file of '${key}' cannot be read: ${messageOf(error)}`)
    })
    const text = new TextDecoder().decode(bytes).trim()
    if (form.test(text)) return text
    throw new ConfigError(`The file of '${key}', ${path}, must hold ${expected}.`)
  }

  async function readTls(): Promise<ResolvedOptions['zookeeper']['tls']> {
    const [ca, keys] = await Promise.all([
      read('zookeeper.ssl.truststore.location', /BEGIN CERTIFICATE/, 'certificates in PEM format'),
      read(
        'zookeeper.ssl.keystore.location',
        /BEGIN (RSA |EC )?PRIVATE KEY/,
        'an unencrypted key and its certificate in PEM format',
      ),
    ])
    return { ca, key: keys, cert: keys }
  }

  const digest =
    zookeeper.digest ??
    (await read('zookeeper.digest.file', /^[^:\n]+:[^\n]+$/, 'one line, user:password'))
  if (settings['zookeeper.set.acl'] && digest === undefined) {
    throw new ConfigError(
      "The setting 'zookeeper.set.acl' needs credentials. Set 'zookeeper.digest.file'.",
    )
  }
  return {
    digest,
    tls: zookeeper.tls ?? (settings['zookeeper.ssl.client.enable'] ? await readTls() : undefined),
  }
}
