"""What a monitor needs of Kafka: a cheap sign of life, and a topic's recent past followed by its future."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient

from jsondrop.errors import Unavailable
from jsondrop.kafka import workarounds
from jsondrop.kafka.connection import Cluster, kafka_step
from jsondrop.kafka.reader import Offsets, Record, offsets_at, open_consumer, places_of, poll, start_at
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
        self._places = places_of(topic)
        self._next: Offsets = {}
        self._unread_ends: Offsets = {}

    @property
    def caught_up(self) -> bool:
        """Whether all that `rewind` found has been read."""
        return not self._unread_ends

    async def rewind(self, times: Sequence[float], most: int) -> float:
        """Goes to the first of these Unix times that has at most `most` offsets after it, or else the last.

        Returns that time.
        """
        async with open_consumer(self._cluster) as consumer, kafka_step(self._doing):
            ends = await consumer.end_offsets(self._places)
            for time in times:
                starts = await offsets_at(consumer, time, ends)
                if sum(ends.values()) - sum(starts.values()) <= most:
                    break
        self._unread_ends = ends
        self._move_to(starts)
        return time

    async def read_on(self) -> AsyncGenerator[list[Record]]:
        """After `rewind`: yields runs for ever, empty while nothing comes. Call again after Unavailable."""
        async with open_consumer(self._cluster, fetch_max_wait_ms=2000) as consumer:
            start_at(consumer, self._next)
            while True:
                async with kafka_step(self._doing):
                    wait_ms = 5000 if self.caught_up else 100
                    records = await poll(consumer, wait_ms, _RUN_RECORDS)
                    self._move_to({place: await consumer.position(place) for place in self._places})
                yield records
                # Letting records gather saves a fetch for each small transaction.
                await asyncio.sleep(0.25 if self.caught_up and len(records) < _RUN_RECORDS else 0)

    def _move_to(self, offsets: Offsets) -> None:
        self._next = offsets
        self._unread_ends = {place: end for place, end in self._unread_ends.items() if offsets[place] < end}
