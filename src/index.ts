/// <reference types="node" preserve="true" />

export { Admin, type AdminOptions } from './client/admin/admin.js'
export type {
  BrokerDescription,
  ClusterDescription,
  DescribeLogDirsOptions,
  LogDirDescription,
  ReplicaDescription,
} from './client/admin/brokers.js'
export type { AlterConfigOptions, ConfigChanges } from './client/admin/config-changes.js'
export type {
  ConfigEntry,
  ConfigResource,
  ConfigSource,
  DescribeConfigOptions,
  DescribeTopicConfigsOptions,
} from './client/admin/configs.js'
export type { Election, ElectionType, ElectLeadersOptions } from './client/admin/elections.js'
export type {
  DeleteGroupOffsetsOptions,
  OffsetReset,
  ResetGroupOffsetsOptions,
  ResetTarget,
} from './client/admin/group-offsets.js'
export type {
  DescribeGroupsOptions,
  GroupDescription,
  GroupListing,
  GroupOptions,
  GroupPartition,
  MemberDescription,
} from './client/admin/groups.js'
export type {
  DeleteRecordsOptions,
  ListedOffset,
  ListOffsetsOptions,
  LogPosition,
  LogStart,
} from './client/admin/offsets.js'
export type { PartitionSelection } from './client/admin/partition-selection.js'
export type {
  ListReassignmentsOptions,
  PartitionMove,
  Reassignment,
  ReassignPartitionsOptions,
} from './client/admin/reassignments.js'
export type {
  ConfigValues,
  CreatePartitionsOptions,
  DeleteTopicOptions,
  NewTopic,
} from './client/admin/topic-changes.js'
export type {
  DescribeTopicOptions,
  DescribeTopicsOptions,
  ListTopicsOptions,
  PartitionDescription,
  TopicDescription,
} from './client/admin/topics.js'
export type { ConnectionEvents } from './client/cluster/cluster.js'
export type { ClientOptions } from './client/cluster/options.js'
export { Consumer } from './client/consumer/consumer.js'
export type { ConsumerEvents } from './client/consumer/events.js'
export type { Assignor, GroupMember } from './client/consumer/group/assignor.js'
export type { ConsumerMetrics } from './client/consumer/metrics.js'
export type { ConsumerInterceptor, ConsumerOptions } from './client/consumer/options.js'
export { HandlerError, type RecordFailure } from './client/consumer/processing/failure-policy.js'
export {
  NonRetriableError,
  type HandlerContext,
  type RetryOptions,
  type RetryTopic,
  type RunBatchesOptions,
  type RunOptions,
} from './client/consumer/processing/run-options.js'
export type { ConsumerHealth, PartitionLag } from './client/consumer/progress.js'
export type { OffsetResetEvent } from './client/consumer/reader.js'
export {
  DeserializationError,
  type ConsumerRecord,
  type PartitionOffset,
  type TopicPartition,
} from './client/consumer/record.js'
export type { PartitionStart } from './client/consumer/targets.js'
export {
  DeliveryError,
  SendManyError,
  StreamError,
  UndeliveredError,
  type SendOutcome,
  type SerializedRecord,
  type Undelivered,
} from './client/producer/errors.js'
export type { ProducerInterceptor } from './client/producer/interceptors.js'
export type { ProducerMetrics } from './client/producer/metrics.js'
export type { ProducerOptions } from './client/producer/options.js'
export type { CustomPartitioner, PartitionerInput } from './client/producer/partitioners.js'
export { Producer, type CloseOptions, type ProducerEvents } from './client/producer/producer.js'
export type {
  Bytes,
  HeadersInput,
  ProducerRecord,
  Receipt,
  SendCallback,
} from './client/producer/record.js'
export { json } from './client/serdes/json.js'
export type { Deserializer, Serde, SerdeContext, Serializer } from './client/serdes/serde.js'
export { string } from './client/serdes/string.js'
export type { Abortable } from './client/waiters.js'
export { ConnectionError } from './network/connection.js'
export { KafkaError } from './protocol/errors.js'
export type { Compression } from './records/compression/index.js'
export type { Header } from './records/record-cursor.js'
export { ConfigError, OdradekError } from './runtime/errors.js'
export type { Logger } from './runtime/logger.js'
