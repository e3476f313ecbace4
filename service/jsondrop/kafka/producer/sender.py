"""Writing outside transactions, for records that may safely come twice."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer

from jsondrop.kafka.connection import Cluster
from jsondrop.model import Unavailable

# So many cost a third as much in whole batches. Fewer would wait behind other callers' batches for nothing.
MANY_RECORDS = 32


class Outgoing(NamedTuple):
    partition: int
    key: bytes | None
    value: bytes | None


class Sender:
    """Connects when it is first used, and again after a failure."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: Any = None
        self._connecting = asyncio.Lock()

    async def send(self, topic: str, records: Sequence[Outgoing]) -> None:
        """Returns once all in-sync replicas hold every record."""
        async with self._cluster.step(f"write to {topic}"), self._connecting:
            if not self._producer:
                self._producer = await self._cluster.connect(
                    AIOKafkaProducer, acks="all", max_batch_size=256 * 1024
                )
            producer = self._producer
        try:
            async with self._cluster.step(f"write to {topic}"):
                if len(records) < MANY_RECORDS:
                    sends = [await producer.send(topic, r.value, r.key, r.partition) for r in records]
                else:
                    sends = [
                        await producer.send_batch(batch, topic, partition=partition)
                        for partition, batch in _in_batches(producer, records)
                    ]
                await asyncio.gather(*sends)
        except Unavailable:
            if self._producer is producer:
                await self.close()
            raise

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            await self._cluster.destroy(producer)


def _in_batches(producer: Any, records: Sequence[Outgoing]) -> Iterator[tuple[int, Any]]:
    """Each with its partition. An empty batch takes a record of any size."""
    batches: dict[int, Any] = defaultdict(producer.create_batch)
    for partition, key, value in records:
        while not batches[partition].append(timestamp=None, key=key, value=value):
            yield partition, batches.pop(partition)
    yield from batches.items()
