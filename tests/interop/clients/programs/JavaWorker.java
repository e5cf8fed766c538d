import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * A member of a share group, as {@code queues/workers.py} describes: ADDRESS TOPIC GROUP [KEY=VALUE]...
 */
final class JavaWorker {
    private static final Duration BETWEEN_RENEWALS = Duration.ofMillis(300);

    /** When each offset was first seen, by {@link System#nanoTime}. */
    private final Map<Long, Long> firstSeen = new HashMap<>();

    private JavaWorker() {}

    public static void main(String[] args) throws InterruptedException {
        var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", args[0], "group.id", args[2]));
        for (var setting : List.of(args).subList(3, args.length)) {
            var parts = setting.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        var isExplicit = "explicit".equals(settings.get("share.acknowledgement.mode"));
        var worker = new JavaWorker();

        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[1]));
            for (long poll = 0; ; poll++) {
                var records = consumer.poll(Duration.ofMillis(100));
                if (records.isEmpty()) {
                    continue;
                }
                var answers = new HashMap<Long, AcknowledgeType>();
                for (var record : records) {
                    var answer = isExplicit ? worker.process(record) : AcknowledgeType.ACCEPT;
                    answers.put(record.offset(), answer);
                    if (isExplicit) {
                        consumer.acknowledge(record, answer);
                    }
                }
                var outcome = consumer.commitSync().values().stream()
                        .map(error -> error.map(it -> it.getClass().getSimpleName()).orElse("ok"))
                        .collect(Collectors.joining(","));
                for (var record : records) {
                    var attempt = record.deliveryCount().orElseThrow();
                    var answer = answers.get(record.offset());
                    System.out.printf("%d %d %d %s %s%n", poll, record.offset(), attempt, answer, outcome);
                }
            }
        }
    }

    private AcknowledgeType process(ConsumerRecord<String, String> record) throws InterruptedException {
        var steps = record.value().split(",");
        var step = steps[Math.min(record.deliveryCount().orElseThrow(), steps.length) - 1].split(":");
        return switch (step[0]) {
            case "accept" -> AcknowledgeType.ACCEPT;
            case "release" -> AcknowledgeType.RELEASE;
            case "reject" -> AcknowledgeType.REJECT;
            case "stall" -> {
                Thread.sleep(Long.parseLong(step[1]));
                yield AcknowledgeType.ACCEPT;
            }
            case "renew" -> {
                long began = firstSeen.computeIfAbsent(record.offset(), offset -> System.nanoTime());
                Thread.sleep(BETWEEN_RENEWALS.toMillis());
                var isDone = Duration.ofNanos(System.nanoTime() - began).toMillis() > Long.parseLong(step[1]);
                yield isDone ? AcknowledgeType.ACCEPT : AcknowledgeType.RENEW;
            }
            default -> throw new IllegalArgumentException(record.value());
        };
    }
}
