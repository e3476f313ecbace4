"""Membership of a consumer group on one topic."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from jsondrop.kafka import workarounds
from jsondrop.kafka.assignor import SteadyAssignor
from jsondrop.kafka.connection import Cluster, kafka_step
from jsondrop.kafka.reader import Record


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """Keep calling `poll`, even while paused, or the group takes the partitions away."""

    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic
        self._since: dict[int, int] = {}
        self._generation = -1
        self._rebalancing = True

    @property
    def joined(self) -> bool:
        return not self._rebalancing and workarounds.generation_of(self._consumer) > 0

    @property
    def terms(self) -> dict[int, int]:
        """For each partition held, the generation since which nobody else can have had it."""
        return dict(self._since)

    def on_partitions_revoked(self, revoked: object) -> None:
        self._rebalancing = True

    def on_partitions_assigned(self, assigned: list[Any]) -> None:
        generation = workarounds.generation_of(self._consumer)
        kept = self._since if generation - self._generation in (0, 1) else {}
        self._since = {place.partition: kept.get(place.partition, generation) for place in assigned}
        self._generation = generation
        self._rebalancing = False

    async def poll(self, *, paused: bool = False) -> list[Record]:
        async with kafka_step(f"read {self._topic}"):
            if not self._rebalancing:  # a rebalance also forgets what was paused
                (self._consumer.pause if paused else self._consumer.resume)(*self._consumer.assignment())
            fetched = await self._consumer.getmany(timeout_ms=100, max_records=500)
        return list(chain.from_iterable(fetched.values()))

    async def commit(self) -> None:
        """Marks all that was polled as read, unless a rebalance has begun: then it may come again."""
        async with kafka_step(f"commit offsets of {self._topic}"):
            with suppress(CommitFailedError, IllegalStateError):
                if self.joined:
                    await self._consumer.commit()

    async def confirms(self, partition: int, term: int) -> bool:
        """Whether the broker agrees, right now, that the partition has been ours since that generation."""
        place = TopicPartition(self._topic, partition)
        async with kafka_step("confirm the group's assignment"):
            with suppress(CommitFailedError, IllegalStateError):
                if self.joined and self._since.get(partition) == term:
                    # The broker refuses a commit from any generation but the current one.
                    await self._consumer.commit({place: await self._consumer.position(place)})
                    return self.joined and self._since.get(partition) == term
        return False


@asynccontextmanager
async def join_group(cluster: Cluster, group: str, topic: str) -> AsyncIterator[Member]:
    session_ms = int(cluster.settings.session_timeout * 1000)
    async with cluster.client(
        AIOKafkaConsumer,
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=min(1000, session_ms // 4),
        # A join is answered only after a dead member's session has run out.
        request_timeout_ms=session_ms + 25_000,
        partition_assignment_strategy=[SteadyAssignor(topic)],
    ) as consumer:
        member = Member(consumer, topic)
        consumer.subscribe([topic], listener=member)
        try:
            yield member
        finally:
            await workarounds.leave_group(consumer)
