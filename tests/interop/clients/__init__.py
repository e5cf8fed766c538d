"""The clients under test. One that is added to `CLIENTS` goes through every client test."""

import sys
from pathlib import Path

from clients.client import Client
from harness.tools import installed, java, kafka_script

PROGRAMS = Path(__file__).parent / "programs"

JAVA = Client(
    "java",
    producer=lambda *arguments: java(PROGRAMS / "JavaClient.java", "produce", *arguments),
    consumer=lambda *arguments: java(PROGRAMS / "JavaClient.java", "consume", *arguments),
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

LIBRDKAFKA = Client(
    "librdkafka",
    producer=lambda *arguments: [sys.executable, PROGRAMS / "rdkafka.py", "produce", *arguments],
    consumer=lambda *arguments: [sys.executable, PROGRAMS / "rdkafka.py", "consume", *arguments],
)

# Debian's kcat also stands for Debian's older librdkafka. `-E` lets it outlive a broker restart.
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

CLIENTS = (JAVA, CONSOLE, LIBRDKAFKA, KCAT)
