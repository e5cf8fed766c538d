"""The fault run's verdict notices each way in which a history can be wrong."""

import pytest

from cluster.history import History, Outcome, Partition, Reading, Record, Transaction, Write

PARTITION = Partition("topic", 0)
# By offset: two plain records, then transactions that committed, aborted and were left in doubt.
EVERYTHING = "p/0 p/1 c/0 c/1 a/0 u/0 u/1"
COMMITTED = "p/0 p/1 c/0 c/1 - u/0 u/1"


def logs(names: str) -> dict[Partition, list[Record]]:
    return {PARTITION: [Record(*it) for it in enumerate(names.split()) if it[1] != "-"]}


def verdict(everything: str = EVERYTHING, committed: str = COMMITTED, read: str = "") -> set[str]:
    outcomes = {"c": Outcome.COMMITTED, "a": Outcome.ABORTED, "u": Outcome.UNKNOWN}
    transactions = {name: Transaction(name, outcome) for name, outcome in outcomes.items()}
    history = History(readings=[Reading("reader", True, logs(read))])
    for offset, name in enumerate(EVERYTHING.split()):
        writer, sequence = name.split("/")
        transaction = transactions.get(writer)
        history.writes[name] = Write(writer, int(sequence), PARTITION, 0, transaction, 1, offset)
    violations = history.violations(logs(everything), logs(committed))
    return {violation.partition(":")[0] for violation in violations}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"read": COMMITTED}, set()),
        ({"read": "- p/1 c/0"}, set()),
        ({"committed": "p/0 p/1 c/0 c/1"}, set()),
        ({"everything": "p/0 - c/0 c/1 a/0 u/0 u/1"}, {"lost"}),
        ({"everything": f"{EVERYTHING} p/1"}, {"duplicated or reordered", "moved"}),
        ({"everything": "p/1 p/0 c/0 c/1 a/0 u/0 u/1"}, {"duplicated or reordered", "moved"}),
        ({"everything": f"{EVERYTHING} x/0"}, {"phantom"}),
        ({"committed": "p/0 - c/0 c/1"}, {"hidden"}),
        ({"committed": "p/0 p/1"}, {"not atomic"}),
        ({"committed": EVERYTHING}, {"not atomic"}),
        ({"committed": "p/0 p/1 c/0 c/1 - u/0"}, {"not atomic"}),
        ({"read": "p/0 - c/0"}, {"misread"}),
        ({"read": "p/0 x/0"}, {"misread"}),
        ({"read": EVERYTHING}, {"misread"}),
    ],
)
def test_the_verdict(changes: dict[str, str], expected: set[str]) -> None:
    assert verdict(**changes) == expected
