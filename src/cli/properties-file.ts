import { isUtf8 } from 'node:buffer'
import { readFile } from 'node:fs/promises'
import { parse } from 'dot-properties'

/** The settings in a Java `.properties` file. */
export async function readProperties(path: string): Promise<Record<string, string>> {
  const bytes = await readFile(path)
  // Kafka reads Latin-1, and editors write UTF-8.
  const text = isUtf8(bytes) ? new TextDecoder().decode(bytes) : bytes.toString('latin1')
  // Every key of a UTF-16 file would be unknown, and so ignored: security.protocol among them.
  if (text.includes('\0')) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`)
  const entries = Object.entries(parse(text) as Record<string, string>)
  // The format keeps spaces after a value, and Kafka trims them.
  return Object.fromEntries(entries.map(([key, value]) => [key.trim(), value.trim()]))
}
