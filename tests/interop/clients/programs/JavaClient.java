import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client as a {@code Library} of {@code client.py}. It runs on the jars of 2.8 and of 4.4. */
record JavaClient(String address, String topic) {
    private static final Duration POLL = Duration.ofMillis(100);

    public static void main(String[] args) throws Exception {
        var client = new JavaClient(args[1], args[2]);
        switch (args[0]) {
            case "produce" -> client.produce(args[3]);
            case "consume" -> client.consume(args[3]);
            case "follow" -> client.follow(Long.parseLong(args[3]));
            case "copy" -> client.copy(args[3]);
            case "create" -> client.create();
            case "describe" -> client.describe();
            case "delete" -> client.delete();
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private void produce(String codec) throws Exception {
        var stdin = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var producer = producer(Map.of("compression.type", codec))) {
            var answers = stdin.lines()
                    .map(line -> line.split(":"))
                    .map(fields -> producer.send(new ProducerRecord<>(topic, fields[0], fields[1])))
                    .toList();
            for (var answer : answers) {
                answer.get();
            }
        }
    }

    private void consume(String group) {
        var stopping = new CompletableFuture<Void>();
        var closed = new CompletableFuture<Void>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stopping.complete(null);
            closed.join();
        }));

        try (var consumer = consumer(Map.of("group.id", group))) {
            consumer.subscribe(List.of(topic));
            while (!stopping.isDone()) {
                consumer.poll(POLL).forEach(JavaClient::print);
            }
        } finally {
            closed.complete(null);
        }
    }

    private void follow(long time) {
        var partition = new TopicPartition(topic, 0);
        try (var consumer = consumer(Map.of("isolation.level", "read_committed", "max.partition.fetch.bytes", 1))) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, consumer.offsetsForTimes(Map.of(partition, time)).get(partition).offset());
            while (true) {
                consumer.poll(POLL).forEach(JavaClient::print);
            }
        }
    }

    private void copy(String group) throws Exception {
        try (var consumer = consumer(Map.of("group.id", group, "enable.auto.commit", false));
                var producer = producer(Map.of("transactional.id", group))) {
            producer.initTransactions();
            consumer.subscribe(List.of(topic));
            while (true) {
                for (var record : consumer.poll(POLL)) {
                    producer.beginTransaction();
                    producer.send(new ProducerRecord<>(topic + "-copy", record.key(), record.value())).get();
                    var next = Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(record.offset() + 1));
                    producer.sendOffsetsToTransaction(next, consumer.groupMetadata());
                    if (record.value().equals("commit")) {
                        producer.commitTransaction();
                    } else {
                        producer.abortTransaction();
                    }
                    print(record);
                }
            }
        }
    }

    private void create() throws Exception {
        try (var admin = Admin.create(settings(Map.of()))) {
            admin.createTopics(List.of(new NewTopic(topic, 2, (short) 1))).all().get();
            admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(3))).all().get();
            var change = new AlterConfigOp(new ConfigEntry("retention.ms", "86400000"), AlterConfigOp.OpType.SET);
            admin.incrementalAlterConfigs(Map.of(resource(), List.of(change))).all().get();
        }
    }

    // 2.8 has no other way to list groups, and the two share no way to read describeTopics.
    @SuppressWarnings({"deprecation", "removal"})
    private void describe() throws Exception {
        try (var admin = Admin.create(settings(Map.of()));
                var consumer = consumer(Map.of())) {
            System.out.println("partitions:" + consumer.partitionsFor(topic).size());
            var config = admin.describeConfigs(List.of(resource())).all().get().get(resource());
            System.out.println("retention.ms:" + config.get("retention.ms").value());
            admin.listConsumerGroups().all().get().forEach(group -> System.out.println("group:" + group.groupId()));
        }
    }

    private void delete() throws Exception {
        try (var admin = Admin.create(settings(Map.of()))) {
            admin.deleteTopics(List.of(topic)).all().get();
        }
    }

    private KafkaProducer<String, String> producer(Map<String, Object> own) {
        return new KafkaProducer<>(settings(own), new StringSerializer(), new StringSerializer());
    }

    private KafkaConsumer<String, String> consumer(Map<String, Object> own) {
        var settings = settings(own);
        settings.put("auto.offset.reset", "earliest");
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private Map<String, Object> settings(Map<String, Object> own) {
        var settings = new HashMap<>(own);
        settings.put("bootstrap.servers", address);
        return settings;
    }

    private ConfigResource resource() {
        return new ConfigResource(ConfigResource.Type.TOPIC, topic);
    }

    private static void print(ConsumerRecord<String, String> record) {
        System.out.println(record.key() + ":" + record.value());
    }
}
