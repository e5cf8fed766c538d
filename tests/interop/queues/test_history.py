"""The verdict on a queue's history notices each way in which it can be wrong."""

import pytest

from queues.history import Event, History, Outage

ATTEMPTS, LOCK_MS = 3, 1
OUTAGE = Outage(100, 110)
# Kind, offset, attempt, start of the poll, time.
IN_DOUBT = "delivered 0 2 10 20; accepting 0 2 10 30"
ACCEPTED = f"{IN_DOUBT}; confirmed 0 2 10 40"
ACCEPTED_AFTER_OUTAGE = "delivered 0 1 115 120; accepting 0 1 115 130; confirmed 0 1 115 140"


@pytest.mark.parametrize(
    ("lines", "letter", "expected"),
    [
        (ACCEPTED, None, set()),
        (IN_DOUBT, None, set()),
        (f"{IN_DOUBT}; delivered 0 3 50 60", 3, set()),
        (f"{ACCEPTED}; delivered 0 1 5 50", None, set()),
        (f"{ACCEPTED}; confirmed 0 1 5 2000000", None, set()),
        (f"{ACCEPTED_AFTER_OUTAGE}; delivered 0 1 90 150", None, set()),
        ("delivered 0 1 10 20", None, {"lost"}),
        ("delivered 0 1 10 20", 1, {"given up early"}),
        ("delivered 0 4 10 20", 4, {"too many attempts"}),
        (ACCEPTED, 3, {"accepted and dead-lettered"}),
        (f"{ACCEPTED}; confirmed 0 1 5 45", None, {"accepted twice"}),
        (f"{ACCEPTED}; delivered 0 1 45 50", None, {"delivered after its accept"}),
        (f"{ACCEPTED}; delivered 0 3 5 50", None, {"delivered after its accept"}),
        (f"{ACCEPTED}; delivered 0 2 5 120", None, {"delivered after its accept"}),
    ],
)
def test_the_verdict(lines: str, letter: int | None, expected: set[str]) -> None:
    events = [Event.parse(line) for line in lines.split(";")]
    history = History(
        ["accept"], ATTEMPTS, LOCK_MS, events, [OUTAGE], {0: letter} if letter else {}
    )
    assert {violation.partition(":")[0] for violation in history.violations()} == expected
