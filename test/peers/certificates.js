import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { runProgram } from './program.js'

/** A self-signed certificate for 127.0.0.1, and the files that Java reads it from. */
export async function makeCertificate(directory, name) {
  const [keyFile, certFile, keyStore] = ['key', 'cert', 'both'].map((part) =>
    join(directory, `${name}-${part}.pem`),
  )
  await runProgram('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', '-subj', `/CN=${name}`],
    ...['-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', keyFile, '-out', certFile],
  ])
  const [key, cert] = await Promise.all([readFile(keyFile, 'utf8'), readFile(certFile, 'utf8')])
  await writeFile(keyStore, key + cert)
  return { key, cert, certFile, keyStore }
}
