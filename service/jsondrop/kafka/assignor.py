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


class _Share(msgspec.Struct):
    """What a member is given, and later says that it holds."""

    round: int = 0
    partitions: list[int] = []
    orphans: list[int] = []


class SteadyAssignor:
    """For a group on one topic. aiokafka's sticky assignor shares its state among a process's consumers."""

    name = "jsondrop-steady"

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._share = _Share()

    @property
    def orphans(self) -> list[int]:
        """Those of our partitions that no member of the group held before the last rebalance."""
        return self._share.orphans

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(self._share))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        claims = {
            name: msgspec.json.decode(member.user_data, type=_Share) for name, member in members.items()
        }
        # A woken zombie still claims what another has been given since.
        oldest_first = sorted(claims, key=lambda name: claims[name].round)
        holders = {partition: name for name in oldest_first for partition in claims[name].partitions}
        held = {name: [p for p in claim.partitions if holders[p] == name] for name, claim in claims.items()}
        next_round = claims[oldest_first[-1]].round + 1
        return {
            name: self._assignment(_Share(next_round, sorted(share), sorted(set(share) - holders.keys())))
            for name, share in spread(cluster.partitions_for_topic(self._topic) or (), held).items()
        }

    def on_assignment(self, assignment: Any) -> None:
        self._share = msgspec.json.decode(assignment.user_data, type=_Share)

    def _assignment(self, share: _Share) -> Any:
        return ConsumerProtocolMemberAssignment(
            0, [(self._topic, share.partitions)], msgspec.json.encode(share)
        )
