"""Replicas hold the same bytes at every offset that they share."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from cluster.batches import Batch, stored
from cluster.history import Partition
from harness.cluster import Cluster, Member


def on_disk(member: Member, topic_id: str, partition: int) -> list[Batch]:
    return stored(member.data_dir / "logs" / f"{topic_id}-{partition}")


def copies(cluster: Cluster, topic_id: str, partition: int) -> dict[str, list[Batch]]:
    return {str(member): on_disk(member, topic_id, partition) for member in cluster.members}


def differences(partition: Partition, logs: Mapping[str, Sequence[Batch]]) -> Iterator[str]:
    """The first difference between each two logs."""
    for (one, ours), (other, theirs) in combinations(logs.items(), 2):
        if not (ours and theirs):
            continue
        start, end = max(ours[0].start, theirs[0].start), min(ours[-1].end, theirs[-1].end)
        shared = ([it for it in log if it.end > start and it.start < end] for log in (ours, theirs))
        for our, their in zip(*shared, strict=False):
            if our != their:
                yield f"replicas differ: in {partition}, {one} has {our} and {other} has {their}"
                break
