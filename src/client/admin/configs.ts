import type { Abortable } from '../waiters.js'
import type { ConfigValues } from './topics.js'

/** Whose settings: a topic's, one broker's, or with `'default'` those that all brokers share. */
export type ConfigResource =
  | { readonly topic: string; readonly broker?: undefined }
  | { readonly broker: number | 'default'; readonly topic?: undefined }

/** Which settings to describe. */
export type DescribeConfigOptions = ConfigResource & Abortable

/** The topics whose settings to describe. */
export interface DescribeTopicConfigsOptions extends Abortable {
  /** Each must exist. */
  readonly topics: readonly string[]
}

/** Changes to settings. Those that are not named stay as they are. */
export interface ConfigChanges {
  readonly set?: ConfigValues
  /** Settings that go back to what they inherit. */
  readonly remove?: readonly string[]
  /** Has the broker check the changes, and makes none. Default: false. */
  readonly dryRun?: boolean
}

/** Which settings to change, and how. */
export type AlterConfigOptions = ConfigResource & ConfigChanges & Abortable

/**
 * Where a value comes from, strongest first: set on the topic, set on the broker while it runs,
 * set for all brokers, given to the broker at its start, or built in.
 */
export type ConfigSource = 'topic' | 'broker' | 'cluster' | 'static' | 'default' | 'unknown'

/** One setting and the value that is in force. */
export interface ConfigEntry {
  readonly name: string
  /** Null if it has none, or is sensitive. */
  readonly value: string | null
  readonly source: ConfigSource
  readonly isReadOnly: boolean
  /** A secret, whose value brokers never tell. */
  readonly isSensitive: boolean
}
