"""Where the programs under test and their peers are, each installed on first use."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from harness.process import Command

TOOLS = Path(__file__).parents[1] / "tools"


@cache
def installed(tool: str) -> Path:
    return Path(subprocess.check_output([TOOLS / "install", tool], text=True).strip())


@cache
def tierlog() -> Path:
    """`$TIERLOG_BIN`, or else a debug build of this checkout."""
    if binary := os.environ.get("TIERLOG_BIN"):
        return Path(binary)
    # The whole workspace, as the Rust tests ask for it, so that their build is reused.
    build = ["cargo", "build", "--workspace", "--bins", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(build, cwd=TOOLS).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def java(main: str, *arguments: str | Path, jars: str = "kafka") -> Command:
    """Runs one of Kafka's classes or of ours, in a JVM tuned for short lives."""
    return [
        "java",
        "-Xmx256M",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        f"-Dlog4j2.configurationFile={TOOLS / 'log4j2.properties'}",
        f"--class-path={installed(jars)}/*:{installed('java-classes')}",
        main,
        *arguments,
    ]


def kafka_script(name: str, *arguments: str | Path) -> Command:
    """Runs the class behind one of the scripts in Kafka's `bin` folder."""
    main = {
        "kafka-acls": "AclCommand",
        "kafka-configs": "ConfigCommand",
        "kafka-console-consumer": "consumer.ConsoleConsumer",
        "kafka-console-producer": "ConsoleProducer",
        "kafka-console-share-consumer": "consumer.ConsoleShareConsumer",
        "kafka-consumer-groups": "consumer.group.ConsumerGroupCommand",
        "kafka-delete-records": "DeleteRecordsCommand",
        "kafka-dump-log": "DumpLogSegments",
        "kafka-features": "FeatureCommand",
        "kafka-get-offsets": "GetOffsetShell",
        "kafka-leader-election": "LeaderElectionCommand",
        "kafka-log-dirs": "LogDirsCommand",
        "kafka-reassign-partitions": "reassign.ReassignPartitionsCommand",
        "kafka-share-groups": "consumer.group.ShareGroupCommand",
        "kafka-topics": "TopicCommand",
        "kafka-transactions": "TransactionsCommand",
    }[name]
    return java(f"org.apache.kafka.tools.{main}", *arguments)
