"""The clients under test. One that is added to a list here goes through that list's tests."""

import sys
from pathlib import Path

from clients.client import Client, Library
from harness.tools import installed, java, kafka_script

PROGRAMS = Path(__file__).parent / "programs"

LIBRDKAFKA = Library.of("librdkafka", lambda: [sys.executable, PROGRAMS / "rdkafka.py"])

LIBRARIES = (
    Library.of("java", lambda: java("JavaClient")),
    Library.of("java-2.8", lambda: java("JavaClient", jars="kafka-2.8")),
    LIBRDKAFKA,
    Library.of("system-rdkafka", lambda: [installed("system-python"), PROGRAMS / "rdkafka.py"]),
    Library.of("sarama", lambda: [installed("sarama")]),
    Library.of("kafka-python", lambda: [sys.executable, PROGRAMS / "kafka_python.py"]),
    Library.of(
        "kafkajs",
        lambda: ["env", f"NODE_PATH={installed('node-modules')}", "node", PROGRAMS / "kafka_js.js"],
        codecs=("none", "gzip"),
    ),
)

CONSOLE = Client(
    "console",
    producer=lambda address, topic, codec: kafka_script(
        "kafka-console-producer",
        f"--bootstrap-server={address}",
        f"--topic={topic}",
        f"--compression-codec={codec}",
        "--reader-property=parse.key=true",
        "--reader-property=key.separator=:",
    ),
    consumer=lambda address, topic, group: kafka_script(
        "kafka-console-consumer",
        f"--bootstrap-server={address}",
        f"--topic={topic}",
        f"--group={group}",
        "--from-beginning",
        "--formatter-property=print.key=true",
        "--formatter-property=key.separator=:",
    ),
)

# `-E` lets kcat outlive a broker restart.
KCAT = Client(
    "kcat",
    producer=lambda address, topic, codec: [
        installed("kcat"),
        *("-P", "-b", address, "-t", topic, "-K:", "-X", f"compression.codec={codec}"),
    ],
    consumer=lambda address, topic, group: [
        installed("kcat"),
        *("-b", address, "-G", group, "-K:", "-u", "-E", "-X", "auto.offset.reset=earliest", topic),
    ],
)

CLIENTS = (*LIBRARIES, CONSOLE, KCAT)
