"""The cost lab's reports open in Chromium, and Kafka's tool takes the command that it prints."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pytest

from harness.brokers import Tierlog
from harness.process import run
from harness.tools import installed, kafka_script, tierlog

pytestmark = pytest.mark.tierlog_only

NAME = "<img src=x onerror=document.title=1> & co"
SCENARIO = f"""
name = "{NAME}"
duration = "45d"
cluster = {{ replicas = 3, zones = 3, broker_price = 0.1 }}
topic = {{ name = "swept", partitions = 3, rate = "1 MiB/s", daily_swing = "50%" }}
"""
# Runs once the page is laid out, and leaves what it finds where --dump-dom shows it.
PROBE = """<script>
const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
const box = element => element.getBoundingClientRect();
const charts = [...document.querySelectorAll("svg")];
document.documentElement.replaceChildren("FOUND" + encodeURIComponent(JSON.stringify({
  heading: document.querySelector("h1").innerText,
  text: document.body.innerText,
  shapes: charts.map(chart => [...chart.querySelectorAll("polyline, rect")]
    .filter(shape => box(shape).width > 20).length),
  clipped: charts.flatMap(chart => [...chart.querySelectorAll("text")]
    .filter(text => outside(box(text), box(chart))).map(text => text.textContent)),
  overflows: document.documentElement.scrollWidth > innerWidth,
  fetched: [...document.querySelectorAll("[src], link[href]:not([href^='data:'])")].length,
})) + "FOUND");
</script>"""


def cost(folder: Path, *arguments: str) -> Any:
    (folder / "scenario.toml").write_text(SCENARIO)
    command = [str(tierlog()), "cost", *arguments, "--format", "json", "--report", "report.html"]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)


def open_in_chromium(page: Path) -> Any:
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text().replace("</body>", PROBE + "</body>"))
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={page.with_name('profile')}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    command = [
        str(installed("chromium")),
        *flags,
        "--window-size=1000,800",
        "--dump-dom",
        probed.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, text=True, timeout=90).stdout
    return json.loads(unquote(dom.split("FOUND")[1]))


@pytest.mark.parametrize(
    ("arguments", "charts", "figure"),
    [
        (["simulate"], 5, lambda it: it["total"]["cost"]),
        (["sweep", "--vary", "retention.ms=1d,30d"], 1, lambda it: it["choices"][1]["cost"]),
        (["compare"], 1, lambda it: it["offers"][3]["cost"]),
    ],
    ids=["simulate", "sweep", "compare"],
)
def test_a_report_stands_alone(
    tmp_path: Path, arguments: list[str], charts: int, figure: Callable[[Any], str]
) -> None:
    result = cost(tmp_path, *arguments, "scenario.toml")
    page = open_in_chromium(tmp_path / "report.html")
    assert page["heading"] == NAME
    assert f"{float(figure(result)):,.2f}" in page["text"]
    assert len(page["shapes"]) == charts
    assert min(page["shapes"]) > 2
    assert (page["clipped"], page["overflows"], page["fetched"]) == ([], False, 0)


def test_the_command_of_a_sweep_applies_its_choice(tmp_path: Path) -> None:
    (command,) = cost(tmp_path, "sweep", "scenario.toml", "--vary", "tier.max.lag.ms=1m,5m")[
        "commands"
    ]
    with Tierlog(tmp_path / "data") as broker:
        broker.admin.create_topic("swept")
        _, *arguments = shlex.split(command.replace("localhost:9092", broker.address))
        run(kafka_script("kafka-configs", *arguments))
        what_if = ["what-if", "swept", "--set=retention.ms=1d", "--format=json"]
        answer = json.loads(broker.command("cost", *what_if, "--report", tmp_path / "report.html"))
    assert answer["observed"]["settings"]["tier.max.lag.ms"] == "300000"
    assert "Nobody has read it" in open_in_chromium(tmp_path / "report.html")["text"]
