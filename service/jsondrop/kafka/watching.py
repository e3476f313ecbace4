"""What a monitor needs of Kafka: a cheap sign of life, and a topic's recent past followed by its future."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from jsondrop.errors import Unavailable
from jsondrop.kafka import workarounds
from jsondrop.kafka.connection import Cluster, kafka_step
from jsondrop.kafka.reader import Record
from jsondrop.kafka.topics import TopicFacts

_KEPT_CONNECTION_SECONDS = 2
_RUN_RECORDS = 1000


class Pulse:
    """Keeps its connection between pings, since a TLS or SASL handshake costs far more than the ping."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin: Any = None

    async def ping(self) -> None:
        """Raises Unavailable."""
        if self._admin:
            # One broker may have gone, or have dropped the connection, while the cluster is well.
            with suppress(Unavailable):
                async with kafka_step("reach the cluster", _KEPT_CONNECTION_SECONDS):
                    await self._admin.describe_topics([])
                return
            await self.aclose()
        self._admin = await self._cluster.connect(AIOKafkaAdminClient)

    async def aclose(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            await workarounds.destroy(admin)


class Bookmark:
    """A place in a topic that outlives connections, so that each committed record is read once."""

    def __init__(self, cluster: Cluster, topic: TopicFacts) -> None:
        self._cluster = cluster
        self._doing = f"read {topic.name}"
        self._places = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
        self._next: dict[Any, int] = {}
        self._unread_ends: dict[Any, int] = {}

    @property
    def caught_up(self) -> bool:
        """Whether all that `rewind` found has been read."""
        return not self._unread_ends

    async def rewind(self, times: Sequence[float], most: int) -> float:
        """Goes to the first of these Unix times that has at most `most` offsets after it, or else the last.

        Returns that time.
        """
        async with self._consumer() as consumer, kafka_step(self._doing):
            ends = await consumer.end_offsets(self._places)
            for time in times:
                found = await consumer.offsets_for_times(dict.fromkeys(self._places, int(time * 1000)))
                starts = {place: at.offset if at else ends[place] for place, at in found.items()}
                if sum(ends.values()) - sum(starts.values()) <= most:
                    break
        self._unread_ends = ends
        self._move_to(starts)
        return time

    async def read_on(self) -> AsyncGenerator[list[Record]]:
        """Yields runs for ever, and empty ones while nothing comes. Call it again after Unavailable."""
        async with self._consumer() as consumer:
            consumer.assign(self._places)
            for place, offset in self._next.items():
                consumer.seek(place, offset)
            while True:
                async with kafka_step(self._doing):
                    wait_ms = 5000 if self.caught_up else 100
                    fetched = await consumer.getmany(timeout_ms=wait_ms, max_records=_RUN_RECORDS)
                    self._move_to({place: await consumer.position(place) for place in self._places})
                records = list(chain.from_iterable(fetched.values()))
                yield records
                # Letting records gather saves a fetch for each small transaction.
                await asyncio.sleep(0.25 if self.caught_up and len(records) < _RUN_RECORDS else 0)

    def _move_to(self, offsets: dict[Any, int]) -> None:
        self._next = offsets
        self._unread_ends = {place: end for place, end in self._unread_ends.items() if offsets[place] < end}

    def _consumer(self) -> Any:
        return self._cluster.client(
            AIOKafkaConsumer,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=2000,
        )
