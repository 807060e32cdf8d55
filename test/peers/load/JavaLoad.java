import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** A writer and a group's reader on the Java client. See clients.js for what they do and print. */
public class JavaLoad {
  /** Takes the brokers, the topic, the group, the partitions, and the most records outstanding. */
  public static void main(String[] args) throws Exception {
    // The Java client notices a hung broker only through these.
    Map<String, Object> config =
        Map.of(
            "bootstrap.servers", args[0],
            "request.timeout.ms", 3000,
            "socket.connection.setup.timeout.ms", 1000);
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    new Thread(() -> read(new HashMap<>(config), args[1], args[2])).start();
    write(config, args[1], Integer.parseInt(args[3]), new Semaphore(Integer.parseInt(args[4])));
  }

  /** Writes until a line comes on standard input. It is idempotent and acks=all by default. */
  private static void write(
      Map<String, Object> config, String topic, int partitions, Semaphore room) throws Exception {
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(config, text, text)) {
      for (int serial = 0; System.in.available() == 0; serial++) {
        var value = "Java-" + serial;
        room.acquire();
        System.out.println("sent " + value);
        producer.send(
            new ProducerRecord<>(topic, serial % partitions, null, value),
            (receipt, error) -> {
              room.release();
              System.out.println(
                  error == null
                      ? "acknowledged " + value + " " + receipt.partition() + " " + receipt.offset()
                      : "failed " + value + " " + error);
            });
        if (serial % partitions == 0) Thread.sleep(4);
      }
    }
    System.out.println("finished");
  }

  private static void read(Map<String, Object> config, String topic, String groupId) {
    config.put("group.id", groupId);
    config.put("auto.offset.reset", "earliest");
    config.put("auto.commit.interval.ms", 100);
    config.put("heartbeat.interval.ms", 500);
    // Its first id is lost if the answer to its first JoinGroup is, and others then wait this long.
    config.put("session.timeout.ms", 10_000);
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(config, text, text)) {
      consumer.subscribe(
          List.of(topic),
          new ConsumerRebalanceListener() {
            public void onPartitionsRevoked(Collection<TopicPartition> partitions) {}

            public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
              for (var each : partitions) System.out.println("assigned " + each.partition());
            }
          });
      while (true) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          System.out.println(
              "read " + record.value() + " " + record.partition() + " " + record.offset());
        }
      }
    }
  }
}
