import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client: {@code produce ADDRESS TOPIC CODEC} or {@code consume ADDRESS TOPIC GROUP}. */
final class JavaClient {
    public static void main(String[] args) throws ExecutionException, InterruptedException {
        switch (args[0]) {
            case "produce" -> produce(args[1], args[2], args[3]);
            case "consume" -> consume(args[1], args[2], args[3]);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private static void produce(String address, String topic, String codec)
            throws ExecutionException, InterruptedException {
        Map<String, Object> settings = Map.of("bootstrap.servers", address, "compression.type", codec);
        var stdin = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var answers = stdin.lines()
                    .map(line -> line.split(":"))
                    .map(fields -> producer.send(new ProducerRecord<>(topic, fields[0], fields[1])))
                    .toList();
            for (var answer : answers) {
                answer.get();
            }
        }
    }

    private static void consume(String address, String topic, String group) {
        var stopping = new CompletableFuture<Void>();
        var closed = new CompletableFuture<Void>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stopping.complete(null);
            closed.join();
        }));

        Map<String, Object> settings =
                Map.of("bootstrap.servers", address, "group.id", group, "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (!stopping.isDone()) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.key() + ":" + record.value());
                }
            }
        } finally {
            closed.complete(null);
        }
    }
}
