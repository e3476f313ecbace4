"""Spreads partitions evenly and moves as few as it can, since a moved file must be prepared again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


def spread(partitions: Iterable[int], held: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """`held` is what each member has now."""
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


class _Claim(msgspec.Struct):
    generation: int
    partitions: list[int]


class SteadyAssignor:
    """For a group on one topic. aiokafka's sticky assignor shares its state among a process's consumers."""

    name = "jsondrop-steady"

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._held: list[int] = []
        self.generation = -1
        """That of the last assignment. The member sets it, since aiokafka does not tell an assignor."""
        self.orphans: list[int] = []
        """Those of our partitions that no member of the group held before the last rebalance."""

    def metadata(self, topics: Iterable[str]) -> Any:
        claim = _Claim(self.generation, self._held)
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(claim))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        claims = {name: msgspec.json.decode(one.user_data, type=_Claim) for name, one in members.items()}
        # A woken zombie still claims what another has been given since.
        oldest_first = sorted(claims, key=lambda name: claims[name].generation)
        holders = {partition: name for name in oldest_first for partition in claims[name].partitions}
        held = {name: [p for p in claim.partitions if holders[p] == name] for name, claim in claims.items()}
        return {
            name: ConsumerProtocolMemberAssignment(
                0, [(self._topic, sorted(share))], msgspec.json.encode(sorted(share - holders.keys()))
            )
            for name, share in spread(cluster.partitions_for_topic(self._topic) or (), held).items()
        }

    def on_assignment(self, assignment: Any) -> None:
        self._held = [place.partition for place in assignment.partitions()]
        self.orphans = msgspec.json.decode(assignment.user_data, type=list[int])
