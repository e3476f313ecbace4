"""Reading committed records outside any consumer group."""

from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from itertools import chain
from typing import Any, Literal, Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition

from jsondrop.kafka.connection import STEP_SECONDS, Cluster, kafka_step
from jsondrop.kafka.topics import TopicFacts

# A transaction may stay open for a minute, and nothing behind it can be read until it ends.
_STALL_SECONDS = 60 + STEP_SECONDS


class Record(Protocol):
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


async def read_to_end(
    cluster: Cluster,
    topic: TopicFacts,
    partitions: Iterable[int] | None = None,
    since: datetime | None = None,
    isolation: Literal["read_committed", "read_uncommitted"] = "read_committed",
) -> AsyncGenerator[list[Record]]:
    """Yields everything committed before the call. Close it with `contextlib.aclosing`."""
    places = _places(topic, partitions)
    doing = f"read {topic.name}"
    # A read_committed client would report only the start of the oldest open transaction.
    async with _consumer(cluster, "read_uncommitted") as consumer, kafka_step(doing):
        ends = await consumer.end_offsets(places)
    async with _consumer(cluster, isolation) as consumer:
        async with kafka_step(doing):
            starts = await consumer.beginning_offsets(places)
            if since:
                found = await consumer.offsets_for_times(dict.fromkeys(places, int(since.timestamp() * 1000)))
                starts = {place: at.offset if at else ends[place] for place, at in found.items()}
        _start_at(consumer, starts)
        positions = starts
        while any(positions[place] < ends[place] for place in places):
            before, records = positions, []
            async with kafka_step(doing, _STALL_SECONDS):
                while positions == before:
                    records = await _poll(consumer, 20)
                    positions = {place: await consumer.position(place) for place in places}
            yield records


async def follow(cluster: Cluster, topic: TopicFacts, last: int | None = 0) -> AsyncGenerator[list[Record]]:
    """Yields records as they are committed, and an empty list at first and after each idle second.

    It starts `last` offsets before the end of each partition, or with None at the beginning.
    """
    places = _places(topic, None)
    async with _consumer(cluster, "read_committed") as consumer:
        async with kafka_step(f"read {topic.name}"):
            starts = await consumer.beginning_offsets(places)
            if last is not None:
                ends = await consumer.end_offsets(places)
                starts = {place: max(starts[place], ends[place] - last) for place in places}
        _start_at(consumer, starts)
        yield []
        while True:
            async with kafka_step(f"read {topic.name}"):
                records = await _poll(consumer, 1000)
            yield records


def _places(topic: TopicFacts, partitions: Iterable[int] | None) -> list[Any]:
    return [
        TopicPartition(topic.name, p) for p in (range(topic.partitions) if partitions is None else partitions)
    ]


def _consumer(cluster: Cluster, isolation: str) -> AbstractAsyncContextManager[Any]:
    return cluster.client(
        AIOKafkaConsumer, isolation_level=isolation, enable_auto_commit=False, auto_offset_reset="earliest"
    )


def _start_at(consumer: Any, starts: dict[Any, int]) -> None:
    consumer.assign(list(starts))
    for place, offset in starts.items():
        consumer.seek(place, offset)


async def _poll(consumer: Any, wait_ms: int) -> list[Record]:
    fetched = await consumer.getmany(timeout_ms=wait_ms, max_records=5000)
    return list(chain.from_iterable(fetched.values()))
