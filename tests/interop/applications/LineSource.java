import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Sends each line of a growing {@code file} to a {@code topic}, and keeps its place in Connect's offsets. */
public final class LineSource extends SourceConnector {
    private Map<String, String> settings;

    @Override public String version() { return "1"; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public Class<? extends Task> taskClass() { return Reader.class; }
    @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public void stop() {}

    @Override
    public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
        return ExactlyOnceSupport.SUPPORTED;
    }

    public static final class Reader extends SourceTask {
        private Map<String, String> source;
        private String topic;
        private int sent;

        @Override public String version() { return "1"; }
        @Override public void stop() {}

        @Override
        public void start(Map<String, String> settings) {
            source = Map.of("file", settings.get("file"));
            topic = settings.get("topic");
            var stored = context.offsetStorageReader().offset(source);
            sent = stored == null ? 0 : ((Number) stored.get("sent")).intValue();
        }

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(100);
            var lines = lines();
            var fresh = IntStream.range(sent, lines.size())
                    .mapToObj(n -> new SourceRecord(
                            source, Map.of("sent", n + 1), topic, Schema.STRING_SCHEMA, lines.get(n)))
                    .toList();
            sent = lines.size();
            return fresh;
        }

        private List<String> lines() {
            try {
                return Files.readAllLines(Path.of(source.get("file")));
            } catch (IOException error) {
                throw new ConnectException(error);
            }
        }
    }
}
