"""Every client consumes in a group that rebalances, commits, and resumes after a restart."""

from dataclasses import dataclass

import pytest

from clients.client import Client, Member, Record, records
from harness.brokers import Broker
from harness.wait import wait_for

PARTITIONS = 4


@dataclass
class Scene:
    """One client, with a topic and a group of its own."""

    broker: Broker
    client: Client
    topic: str
    group: str

    def produce(self, label: str) -> list[Record]:
        sent = records(label)
        self.client.produce(self.broker.address, self.topic, sent)
        return sent

    def join(self) -> Member:
        return self.client.join(self.broker.address, self.topic, self.group)

    def await_members(self, count: int) -> list[set[int]]:
        admin = self.broker.admin
        return wait_for(
            f"a stable group of {count}",
            lambda: admin.assignments(self.group),
            lambda assignments: len(assignments) == count,
        )

    def lag(self) -> int:
        admin = self.broker.admin
        committed = admin.committed_offsets(self.group)
        return sum(admin.end_offsets(self.topic).values()) - sum(committed.values())


@pytest.fixture
def scene(broker: Broker, client: Client, topic: str, group: str) -> Scene:
    broker.admin.create_topic(topic, PARTITIONS)
    return Scene(broker, client, topic, group)


def test_members_share_the_partitions_and_hand_them_over(scene: Scene) -> None:
    alone = scene.produce("1-alone")
    with scene.join() as first:
        assert sorted(first.await_records(len(alone))) == alone

        with scene.join() as second:
            one, other = scene.await_members(2)
            assert (len(one), len(other), one | other) == (2, 2, set(range(PARTITIONS)))
            shared = scene.produce("2-shared")
            wait_for(
                "the two to read everything",
                lambda: len(first.received() + second.received()),
                lambda seen: seen >= len(alone + shared),
            )
            assert set(first.received()) & set(shared)
            assert set(second.received()) & set(shared)

            first.stop()
            assert scene.await_members(1) == [set(range(PARTITIONS))]
            handed_over = scene.produce("3-handed-over")
            sent = alone + shared + handed_over
            second.await_records(len(sent) - len(first.received()))
            second.stop()

            assert sorted(first.received() + second.received()) == sent
    assert scene.lag() == 0


def test_a_group_resumes_from_its_commits_after_a_restart(scene: Scene) -> None:
    before = scene.produce("before")
    with scene.join() as member:
        member.await_records(len(before))
        member.stop()
    unread = scene.produce("1-unread")

    scene.broker.restart()

    after = scene.produce("2-after")
    assert scene.lag() == len(unread + after)
    with scene.join() as member:
        assert sorted(member.await_records(len(unread + after))) == unread + after


def test_a_running_member_carries_on_through_a_restart(scene: Scene) -> None:
    before = scene.produce("1-before")
    with scene.join() as member:
        member.await_records(len(before))
        wait_for("the periodic commit", scene.lag, lambda lag: lag == 0)

        scene.broker.restart()

        after = scene.produce("2-after")
        assert sorted(member.await_records(len(before + after))) == before + after
        wait_for("a commit to the new broker", scene.lag, lambda lag: lag == 0)
