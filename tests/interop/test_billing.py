"""A month is closed on the real binary, and other people's tools read what comes of it."""

import csv
import hashlib
import json
import re
import subprocess
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from cloudevents.core.bindings.kafka import KafkaMessage, from_binary_event
from cloudevents.core.formats.json import JSONFormat
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from harness.brokers import Tierlog
from harness.process import run
from harness.tools import installed, tierlog
from harness.writer import Outgoing, write_topic

pytestmark = pytest.mark.tierlog_only

NOVEMBER = ["--from", "2025-11-01", "--to", "2025-12-01"]
PLAN = """
name = "default"
currency = "USD"
floor = 5
stream.retained_gb_hours = { window = "1h", free = 0.000001, price = 1_000_000 }
stream.throughput_bytes.in.price = 1000
stream.partition_seconds = { per = "hour", price = 0.5 }
"""


def broker_at(folder: Path, moment: datetime) -> Tierlog:
    shift = {
        "LD_PRELOAD": str(installed("libfaketime")),
        "FAKETIME": f"{round(moment.timestamp() - time.time()):+}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    return Tierlog(folder / "data", ["--set", "log.retention.ms=-1"], shift)


@pytest.fixture(scope="module")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Tierlog]:
    """November has a credit and is closed, and December has a correction of it."""
    folder = tmp_path_factory.mktemp("billing")
    (folder / "plan.toml").write_text(PLAN)
    with broker_at(folder, datetime(2025, 11, 30, 18, 10, tzinfo=UTC)) as broker:
        broker.command("plan", "apply", folder / "plan.toml")
        broker.command("account", "set", "idle")
        broker.admin.create_topic("orders", settings={"billing.account": "Acme, Inc."})
        write_topic(broker, "orders", [Outgoing(0, 1, b"x" * 500_000)])
        broker.command("invoice", "credit", "Acme, Inc.", "1.25", "--reason", "An outage")
    with broker_at(folder, datetime(2025, 12, 1, 2, 30, tzinfo=UTC)) as broker:
        broker.command("invoice", "close", "last")
        broker.command("invoice", "correct", "idle", "-5", "--month=2025-11", "--reason=Left early")
        yield broker


def november(broker: Tierlog) -> Any:
    return json.loads(broker.command("invoice", "show", "2025-11", "--format=json"))


def test_a_closed_month_shows_in_every_format_and_from_the_bucket(broker: Tierlog) -> None:
    [acme, idle] = november(broker)["invoices"]
    assert (acme["id"], idle["total"]) == ("2025-11-0001", "5.00")
    for form in ("table", "html"):
        assert acme["total"] in broker.command("invoice", "show", "2025-11", "--format", form)
    lines = csv.DictReader(broker.command("invoice", "show", "last", "--format=csv").splitlines())
    assert sum(Decimal(line["amount"]) for line in lines) == Decimal(acme["total"]) + 5

    export = broker.command("usage", "export", *NOVEMBER, "--account=Acme, Inc.", "--format=jsonl")
    assert hashlib.sha256(export.encode()).hexdigest() == acme["seal"]["sha256"]
    bucket = f"--bucket=file://{broker.data_dir}/bucket"
    verified = json.loads(run([tierlog(), "usage", "verify", "--format=json", bucket]))
    assert (verified["closed_months"], verified["findings"]) == (["2025-11"], [])


def cloud_events(broker: Tierlog, topic: str) -> list[Any]:
    consumer = Consumer(
        {"bootstrap.servers": broker.address, "group.id": "sdk", "enable.partition.eof": True}
    )
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    events = []
    while (message := consumer.poll(30)) and not message.error():
        headers: Any = message.headers()
        record = KafkaMessage(dict(headers), message.key(), message.value() or b"")
        events.append(from_binary_event(record))
    consumer.close()
    return events


def test_the_cloudevents_sdk_reads_the_ledger_and_its_export(broker: Tierlog) -> None:
    ledger = {event.get_id(): event for event in cloud_events(broker, "__usage")}
    billed = [
        event.get_data()
        for event in ledger.values()
        if event.get_subject() == "Acme, Inc." and event.get_time().month == 11
        if event.get_type() == "tierlog.usage.partition"
    ]
    [orders] = november(broker)["invoices"][0]["topics"]
    assert len(billed) == 6
    assert sum(int(row["retained_byte_ms"]) for row in billed) == int(orders["retained_byte_ms"])

    batch = json.loads(broker.command("usage", "export", *NOVEMBER, "--format=cloudevents"))
    exported = [JSONFormat().read(None, json.dumps(event)) for event in batch]
    assert len(exported) == 12
    for event in exported:
        assert event.get_attributes().items() <= ledger[event.get_id()].get_attributes().items()


def test_the_cloudevents_sdk_reads_the_other_books(broker: Tierlog) -> None:
    audited = {event.get_type() for event in cloud_events(broker, "__audit")}
    assert {"topic.created", "plan.changed", "invoice.adjusted", "month.closed"} <= audited
    filed = [event.get_type().split(".")[-1] for event in cloud_events(broker, "__invoices")]
    assert filed == ["adjustment", "invoice", "invoice", "closing", "adjustment"]


def test_the_focus_validator_accepts_the_export(broker: Tierlog, tmp_path: Path) -> None:
    export = broker.command("usage", "export", "--from=2025-11-01", "--format=focus")
    rows = list(csv.DictReader(export.splitlines()))
    assert {row["ChargeCategory"] for row in rows} == {"Usage", "Credit", "Adjustment"}
    assert {row["ChargeClass"] for row in rows} == {"", "Correction"}

    # One rule wants every InvoiceId null and another wants none, so every file fails one.
    always = {"InvoiceId-C-004-C"}
    assert failed_rules(tmp_path, export) == always
    assert failed_rules(tmp_path, export.replace(",USD,", ",dollars,")) > always


def failed_rules(folder: Path, export: str) -> set[str]:
    """The validator runs only from its own folder, and exits with 0 whatever it finds."""
    (folder / "focus.csv").write_text(export)
    tools = installed("focus-validator")
    arguments = ["--validate-version", "1.2", "--block-download", "--data-file"]
    report = subprocess.check_output(
        [tools / "focus-validator", *arguments, folder / "focus.csv"],
        cwd=tools.parent / "lib/python3.12/site-packages",
        text=True,
    )
    assert len(re.findall(r": PASS", report)) > 100
    return set(re.findall(r"(\S+): FAIL", report))
