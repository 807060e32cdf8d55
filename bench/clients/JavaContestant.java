import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * The Java client under the loads of the Node clients. Kafka's own performance tools count their
 * JVM's warm-up and send no keys, which would make the comparison unfair in both directions.
 */
public class JavaContestant {
  record Job(
      String load, String address, String topic, String groupId, Map<String, Object> options,
      int partitions, int keyBytes, int distinctKeys, int valueBytes, int outstandingRecords,
      long storedRecords, long warmUpMs, long measureMs, boolean readsOnce) {}

  private static final int RECORDS_PER_CLOCK_READ = 1000;

  private final Job job;
  private final byte[][] keys;
  private final byte[] value;
  private final Map<String, Object> config;
  private final Map<String, Object> result = new HashMap<>();
  private long count;

  private JavaContestant(Job job) {
    this.job = job;
    keys =
        IntStream.range(0, job.distinctKeys)
            .mapToObj(index -> String.format("%0" + job.keyBytes + "d", index).getBytes())
            .toArray(byte[][]::new);
    value = new byte[job.valueBytes];
    config = new HashMap<>(job.options);
    config.put("bootstrap.servers", job.address);
  }

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
    var contestant = new JavaContestant(json.readValue(args[0], Job.class));
    if (contestant.job.storedRecords > 0) contestant.measureConsumer();
    else contestant.measureProducer();
    System.out.println("result " + json.writeValueAsString(contestant.result));
    // The benchmark reads this process's peak memory, and then kills it.
    System.in.read();
  }

  private interface Phase {
    void runUntil(long deadlineNanos) throws Exception;
  }

  private void warmUpAndMeasure(Phase phase) throws Exception {
    phase.runUntil(System.nanoTime() + job.warmUpMs * 1_000_000);
    long countAtStart = count;
    long cpuAtStart = cpuNanos();
    long startedAt = System.nanoTime();
    phase.runUntil(startedAt + job.measureMs * 1_000_000);
    result.put("elapsedMs", (System.nanoTime() - startedAt) / 1e6);
    result.put("cpuMicros", (cpuNanos() - cpuAtStart) / 1e3);
    result.put("records", count - countAtStart);
    result.put("totalRecords", count);
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  private void measureProducer() throws Exception {
    var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
    producer.partitionsFor(job.topic);
    warmUpAndMeasure(
        deadline -> {
          switch (job.load) {
            case "send", "sendMany" -> sendWithCallbacks(producer, deadline);
            case "enqueue" -> enqueue(producer, deadline);
            case "awaitedSend" -> sendOneAtATime(producer, deadline);
            default -> throw new IllegalArgumentException("Unknown load " + job.load);
          }
          producer.flush();
        });
  }

  private ProducerRecord<byte[], byte[]> nextRecord() {
    return new ProducerRecord<>(job.topic, keys[(int) (count++ % keys.length)], value);
  }

  private boolean isBefore(long deadline) {
    return count % RECORDS_PER_CLOCK_READ != 0 || System.nanoTime() < deadline;
  }

  /** A failed send shows when the benchmark compares the count with the broker's. */
  private void sendWithCallbacks(KafkaProducer<byte[], byte[]> producer, long deadline) {
    var room = new Semaphore(job.outstandingRecords);
    Callback makeRoom = (receipt, failure) -> room.release();
    while (isBefore(deadline)) {
      room.acquireUninterruptibly();
      producer.send(nextRecord(), makeRoom);
    }
  }

  private void enqueue(KafkaProducer<byte[], byte[]> producer, long deadline) {
    while (isBefore(deadline)) producer.send(nextRecord());
  }

  private void sendOneAtATime(KafkaProducer<byte[], byte[]> producer, long deadline)
      throws Exception {
    var latenciesMs = new ArrayList<Double>();
    for (long sentAt = System.nanoTime(); sentAt < deadline; sentAt = System.nanoTime()) {
      producer.send(nextRecord()).get();
      latenciesMs.add((System.nanoTime() - sentAt) / 1e6);
    }
    Collections.sort(latenciesMs);
    result.put("p50Ms", latenciesMs.get(latenciesMs.size() / 2));
    result.put("p99Ms", latenciesMs.get(latenciesMs.size() * 99 / 100));
  }

  /** Unless told otherwise, reads the topic again and again, because the JVM's long warm-up alone can use it up. */
  private void measureConsumer() throws Exception {
    var bytes = new ByteArrayDeserializer();
    config.put("group.id", job.groupId);
    var consumer = new KafkaConsumer<>(config, bytes, bytes);
    consumer.subscribe(List.of(job.topic));
    while (consumer.assignment().isEmpty()) consumer.poll(Duration.ofMillis(100));
    warmUpAndMeasure(
        deadline -> {
          do consumeFromStart(consumer, deadline);
          while (!job.readsOnce && System.nanoTime() < deadline);
        });
  }

  private void consumeFromStart(KafkaConsumer<byte[], byte[]> consumer, long deadline) {
    for (var partition : consumer.assignment()) consumer.seek(partition, 0);
    long[] nextOffsets = new long[job.partitions];
    long consumed = 0;
    long bytes = 0;
    while (consumed < job.storedRecords && System.nanoTime() < deadline) {
      for (var record : consumer.poll(Duration.ofMillis(100))) {
        bytes += record.key().length + record.value().length;
        nextOffsets[record.partition()] = record.offset() + 1;
        consumed++;
      }
    }
    if (Arrays.stream(nextOffsets).sum() != consumed
        || bytes != consumed * (job.keyBytes + job.valueBytes)) {
      throw new IllegalStateException("The records consumed are not the records stored.");
    }
    count += consumed;
  }
}
