"""Sets topics up and observes topics and groups, through librdkafka's admin client."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from harness.wait import wait_for

STILL_LOADING = {
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.UNKNOWN_LEADER_EPOCH,
}


class Placement(NamedTuple):
    leader: int
    replicas: list[int]
    in_sync: set[int]


class Admin:
    def __init__(self, address: str) -> None:
        self._client = AdminClient({"bootstrap.servers": address})

    def create_topic(
        self, topic: str, partitions: int = 1, settings: Mapping[str, str] | None = None
    ) -> None:
        self._create(NewTopic(topic, partitions, config=dict(settings or {})))

    def place_topic(
        self,
        topic: str,
        replicas: Sequence[list[int]],
        settings: Mapping[str, str] | None = None,
    ) -> None:
        """Creates a topic with these replicas for each partition, the preferred leader first."""
        config = dict(settings or {})
        self._create(
            NewTopic(topic, len(replicas), replica_assignment=list(replicas), config=config)
        )

    def placement(self, topic: str, partition: int = 0) -> Placement:
        listed = wait_for(
            f"{topic} to be listed",
            lambda: self._client.list_topics().topics.get(topic),
            lambda listed: listed is not None and partition in listed.partitions,
        )
        assert listed is not None
        found = listed.partitions[partition]
        return Placement(found.leader, found.replicas, set(found.isrs))

    def topics(self) -> dict[str, int]:
        """How many partitions each topic has."""
        topics = self._client.list_topics().topics
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def setting(self, topic: str, key: str) -> str:
        resource = ConfigResource("topic", topic)
        return str(self._client.describe_configs([resource])[resource].result()[key].value)

    def configure(self, topic: str, key: str, value: str) -> None:
        self._set("topic", topic, key, value)

    def configure_group(self, group: str, key: str, value: str) -> None:
        self._set("group", group, key, value)

    def topic_id(self, topic: str) -> str:
        """The id as Kafka prints it, in URL-safe Base64; librdkafka uses the other alphabet."""
        description = self._client.describe_topics(TopicCollection([topic]))[topic].result()
        return str(description.topic_id).replace("+", "-").replace("/", "_")

    def start_offsets(self, topic: str) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.earliest())

    def end_offsets(self, topic: str) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.latest())

    def offsets_at(self, topic: str, timestamp_ms: int) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.for_timestamp(timestamp_ms))

    def committed_offsets(self, group: str) -> dict[int, int]:
        """By partition, for a group that reads one topic."""
        request = [ConsumerGroupTopicPartitions(group)]
        answer = _once_loaded(lambda: self._client.list_consumer_group_offsets(request)[group])
        return {entry.partition: entry.offset for entry in answer.topic_partitions}

    def assignments(self, group: str) -> list[set[int]]:
        """The partitions of each member, or nothing while the group is not stable."""
        description = _once_loaded(lambda: self._client.describe_consumer_groups([group])[group])
        if description.state != ConsumerGroupState.STABLE:
            return []
        return [
            {entry.partition for entry in member.assignment.topic_partitions}
            for member in description.members
        ]

    def _set(self, kind: str, name: str, key: str, value: str) -> None:
        entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(kind, name, incremental_configs=[entry])
        self._client.incremental_alter_configs([resource])[resource].result()

    def _create(self, new: NewTopic) -> None:
        self._client.create_topics([new])[new.topic].result()
        wait_for(f"{new.topic} to appear", lambda: new.topic in self.topics())

    def _offsets(self, topic: str, spec: OffsetSpec) -> dict[int, int]:
        def ask(asked: TopicPartition) -> Future[Any]:
            self.topics()  # Else librdkafka keeps asking the leader that it has cached.
            return self._client.list_offsets({asked: spec})[asked]

        def offset(asked: TopicPartition) -> int:
            return int(_once_loaded(lambda: ask(asked)).offset)

        return {p: offset(TopicPartition(topic, p)) for p in range(self.topics()[topic])}


def _once_loaded(ask: Callable[[], Future[Any]]) -> Any:
    """Asks again while a restarted broker loads, which librdkafka's admin calls do not."""

    def is_final(answer: Future[Any]) -> bool:
        error = answer.exception()
        return not (isinstance(error, KafkaException) and error.args[0].code() in STILL_LOADING)

    return wait_for("the broker to load", ask, is_final).result()
