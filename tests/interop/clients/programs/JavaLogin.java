import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client, logging in as {@code test_security.py} describes: ADDRESS TOPIC PROPERTIES. */
final class JavaLogin {
    private JavaLogin() {}

    public static void main(String[] args) throws Exception {
        var topic = args[1];
        var settings = new Properties();
        try (var file = Files.newBufferedReader(Path.of(args[2]))) {
            settings.load(file);
        }
        settings.put("bootstrap.servers", args[0]);
        settings.put("group.id", topic);
        settings.put("auto.offset.reset", "earliest");

        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>(topic, "before")).get();
            Thread.sleep(2200);
            producer.send(new ProducerRecord<>(topic, "after")).get();
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (int seen = 0; seen < 2; ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.value());
                    seen++;
                }
            }
        }
    }
}
