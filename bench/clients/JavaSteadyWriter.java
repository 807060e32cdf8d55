import java.io.BufferedOutputStream;
import java.io.PrintStream;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** What ../steady-writer.js does, on the Java client with its defaults. */
public class JavaSteadyWriter {
  public static void main(String[] args) throws Exception {
    var bytes = new ByteArraySerializer();
    var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", args[0]), bytes, bytes);
    var output = new PrintStream(new BufferedOutputStream(System.out));
    int partitions = Integer.parseInt(args[2]);
    var value = new byte[100];
    long startedAt = System.currentTimeMillis();
    for (int next = 0; ; next++) {
      int serial = next;
      long dueAt = startedAt + serial;
      while (System.currentTimeMillis() < dueAt) Thread.sleep(1);
      producer.send(
          new ProducerRecord<>(args[1], serial % partitions, null, value),
          (receipt, failure) -> {
            if (failure != null) {
              failure.printStackTrace();
              Runtime.getRuntime().halt(1);
            }
            output.println(serial + " " + dueAt + " " + (System.currentTimeMillis() - dueAt));
          });
      if (serial % 100 == 0) output.flush();
    }
  }
}
