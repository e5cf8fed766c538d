import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;

/**
 * {@code WordCount ADDRESS STATE_FOLDER} counts the words in the topic {@code sentences} exactly once, through a
 * repartition topic and a RocksDB store, and writes each new count to {@code counts}.
 */
final class WordCount {
    public static void main(String[] args) {
        var topology = new StreamsBuilder();
        topology.<String, String>stream("sentences")
                .flatMapValues(sentence -> List.of(sentence.split(" ")))
                .groupBy((key, word) -> word)
                .count()
                .toStream()
                .mapValues(count -> count.toString())
                .to("counts");

        var streams = new KafkaStreams(topology.build(), new StreamsConfig(Map.of(
                "bootstrap.servers", args[0],
                "state.dir", args[1],
                "application.id", "word-count",
                "processing.guarantee", "exactly_once_v2",
                "default.key.serde", Serdes.StringSerde.class,
                "default.value.serde", Serdes.StringSerde.class,
                // Every count is written, and at once, so that a kill leaves some in an open transaction.
                "statestore.cache.max.bytes", 0,
                "producer.linger.ms", 0,
                // The default of 10 s is too short for a cold JVM on a busy machine.
                "producer.transaction.timeout.ms", 60_000,
                // The successor of a killed process need not wait for its session to end.
                "main.consumer.group.instance.id", "only")));
        streams.setStateListener((state, before) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}
