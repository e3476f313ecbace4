"""Spreads partitions evenly and moves as few as it can, since a moved file must be prepared again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


def spread(partitions: Iterable[int], held: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """`held` is what each member believes it has; a member that was away may be wrong."""
    free = set(partitions)
    members = sorted(held, key=lambda member: (-len(held[member]), member))
    each, extra = divmod(len(free), len(members))
    quotas = {member: each + (rank < extra) for rank, member in enumerate(members)}
    shares = {}
    for member in reversed(members):
        shares[member] = [partition for partition in held[member] if partition in free][: quotas[member]]
        free.difference_update(shares[member])
    for member in members:
        while len(shares[member]) < quotas[member]:
            shares[member].append(free.pop())
    return shares


class SteadyAssignor:
    """For a group on one topic. aiokafka's sticky assignor shares its state among a process's consumers."""

    name = "jsondrop-steady"

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._held: list[int] = []
        self.orphans: list[int] = []
        """Those of our partitions that no member of the group held before the last rebalance."""

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(self._held))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        held = {
            name: msgspec.json.decode(member.user_data, type=list[int]) for name, member in members.items()
        }
        shares = spread(cluster.partitions_for_topic(self._topic) or (), held)
        claimed = set().union(*held.values())
        return {
            name: ConsumerProtocolMemberAssignment(
                0, [(self._topic, sorted(share))], msgspec.json.encode(sorted(set(share) - claimed))
            )
            for name, share in shares.items()
        }

    def on_assignment(self, assignment: Any) -> None:
        self._held = [place.partition for place in assignment.partitions()]
        self.orphans = msgspec.json.decode(assignment.user_data or b"[]", type=list[int])
