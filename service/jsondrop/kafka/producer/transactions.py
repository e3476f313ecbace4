"""Writing in transactions, a whole batch at a time."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import IllegalOperation

from jsondrop.encode import bare_bodies
from jsondrop.kafka.connection import Cluster
from jsondrop.kafka.internals.batches import ReadyBatch
from jsondrop.kafka.internals.producer import add_partition, failure_of
from jsondrop.kafka.internals.topic_ids import ids_at_leaders
from jsondrop.kafka.producer.batches import Batcher, Place, SealedBatch
from jsondrop.kafka.producer.manifest import Manifest, Span
from jsondrop.kafka.topics import TopicFacts
from jsondrop.model import Unavailable

# Sequence numbers turn negative at 2**31, and brokers refuse them.
RECORDS_PER_PRODUCER = 2**30
# A commit must outlast the move of its coordinator: see internals/end_txn.py.
COMMIT_SECONDS = 45
# A request is in memory several times over while it is sent, and would take a batch of every partition.
UNANSWERED_BYTES = 2_000_000


class _Sent(NamedTuple):
    records: int
    answer: "asyncio.Future[Any]"


class _Mark(NamedTuple):
    """How far a producer's earlier transactions got in one partition."""

    sequence: int = 0
    offset: int = 0


class Position(NamedTuple):
    """The place just after a record."""

    sent: list[_Sent]
    records: int
    """How many the transaction had for that partition by then."""

    @property
    def offset(self) -> int:
        """Known once the transaction is flushed."""
        left = self.records
        for records, answer in self.sent:
            if left <= records:
                return int(answer.result().offset) + left
            left -= records
        raise RuntimeError("the record has not been sent")


@dataclass
class Transaction:
    """After any error, the transaction and its producer are of no more use."""

    _cluster: Cluster
    _producer: Any
    _batches: Batcher
    _before: dict[Place, _Mark]
    _added: Counter[Place] = field(default_factory=Counter)
    _flushed: Counter[Place] = field(default_factory=Counter)
    _sent: dict[Place, list[_Sent]] = field(default_factory=lambda: defaultdict(list))
    _sends: list["asyncio.Future[Any]"] = field(default_factory=list)
    _unanswered: deque[tuple[int, "asyncio.Future[Any]"]] = field(default_factory=deque)
    _unanswered_bytes: int = 0
    records: int = 0

    async def add(
        self, topic: TopicFacts, partition: int, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> Position:
        """Appends at least one record, without headers. Each must fit the topic's limit."""
        self._batches.add(topic, partition, bare_bodies(keys, values))
        await self._send_sealed()
        return self._count((topic.name, partition), len(values))

    async def expect(self, places: Iterable[Place]) -> None:
        """They will get records later. One request then tells the coordinator of all the partitions."""
        async with _step(self._cluster, self._producer, "add to a transaction"):
            for place in places:
                add_partition(self._producer, *place)

    async def add_batches(self, batches: Batcher) -> dict[Place, Position]:
        """They can be added again. The open blocks are shared with other records."""
        ends: dict[Place, Position] = {}
        for sealed in batches.whole_batches():
            ends[sealed.place] = await self.add_sealed(sealed)
        for place, block in batches.open.items():
            self._batches.add(block.topic, place[1], block.bodies, block.times)
            ends[place] = self._count(place, len(block.bodies))
        await self._send_sealed()
        return ends

    async def add_sealed(self, batch: SealedBatch) -> Position:
        self._batches.seal(batch.place)
        await self._send_sealed()
        await self._send(batch)
        return self._count(batch.place, batch.records)

    async def add_manifest(self, topic: TopicFacts, partition: int, *, repair: bool = False) -> None:
        """As the last record, by which a successor can tell if it was torn. One partition needs none."""
        if len(self._added) == 1 and not repair:
            return
        # To wait for offsets would slow each commit, so any earlier offset in the partition will do.
        if repair or self._added.keys() - self._flushed.keys() - self._before.keys():
            await self.flush()
        spans: dict[str, dict[int, Span]] = defaultdict(dict)
        for place, records in self._added.items():
            (sequence, start), end = self._before.get(place, _Mark()), None
            if flushed := self._flushed[place]:
                start = Position(self._sent[place], 0).offset
                end = Position(self._sent[place], records).offset if flushed == records else None
            spans[place[0]][place[1]] = Span(sequence, records, start, end)
        self._batches.add(topic, partition, [Manifest(spans, repair).body()])
        self._count((topic.name, partition), 1)

    async def flush(self) -> None:
        """Returns when the brokers hold all that was added."""
        await self.send()
        for sent in self._sends:
            async with _step(self._cluster, self._producer, "send a batch"):
                await sent
        self._flushed = self._added.copy()

    async def confirm(self, topic: TopicFacts, partitions: Iterable[int]) -> None:
        """After a flush. Brokers go by names, and so commit a transaction whose topic has been replaced."""
        async with _step(self._cluster, self._producer, f"look at {topic.name}"):
            if topic.id and await ids_at_leaders(self._producer, topic.name, partitions) != {topic.id}:
                raise Unavailable("kafka", f"{topic.name} has been deleted")

    async def commit(self) -> None:
        await self.send()
        async with _step(self._cluster, self._producer, "commit a transaction"):
            # aiokafka commits even when a send has failed, so each one is awaited first.
            await asyncio.gather(*self._sends)
        async with _step(self._cluster, self._producer, "commit a transaction", COMMIT_SECONDS):
            await self._producer.commit_transaction()
        for place, records in self._added.items():
            sequence = self._before.get(place, _Mark()).sequence + records
            self._before[place] = _Mark(sequence, Position(self._sent[place], records).offset)

    def _count(self, place: Place, records: int) -> Position:
        self.records += records
        self._added[place] += records
        return Position(self._sent[place], self._added[place])

    async def send(self) -> None:
        """Starts to send all that was added."""
        self._batches.seal_all()
        await self._send_sealed()

    async def _send_sealed(self) -> None:
        for batch in self._batches.take_sealed():
            await self._send(batch)

    async def _send(self, batch: SealedBatch) -> None:
        (topic, partition), ready = batch.place, ReadyBatch(batch.records, len(batch.payload), batch.stamped)
        async with _step(self._cluster, self._producer, f"send to {topic}"):
            self._unanswered_bytes += len(batch.payload)
            while self._unanswered and self._unanswered_bytes > UNANSWERED_BYTES:
                size, oldest = self._unanswered.popleft()
                await oldest
                self._unanswered_bytes -= size
            answer = await self._producer.send_batch(ready, topic, partition=partition)
        self._sent[batch.place].append(_Sent(batch.records, answer))
        self._sends.append(answer)
        self._unanswered.append((len(batch.payload), answer))


class TransactionalProducer:
    """The one writer of a transactional id. Opening it fences every earlier one, and ends its transaction."""

    def __init__(self, cluster: Cluster, producer: Any) -> None:
        self._cluster = cluster
        self._producer = producer
        self._records_before = 0
        self._marks: dict[Place, _Mark] = {}
        self._latest: Transaction | None = None

    @classmethod
    async def open(cls, cluster: Cluster, transactional_id: str) -> "TransactionalProducer":
        producer = await cluster.connect(AIOKafkaProducer, transactional_id=transactional_id, acks="all")
        return cls(cluster, producer)

    @property
    def worn_out(self) -> bool:
        """It must be replaced before the next transaction."""
        written = self._records_before + (self._latest.records if self._latest else 0)
        return written >= RECORDS_PER_PRODUCER

    async def begin(self) -> Transaction:
        async with _step(self._cluster, self._producer, "begin a transaction"):
            await self._producer.begin_transaction()
        self._records_before += self._latest.records if self._latest else 0
        batches = Batcher(self._cluster.settings.compression)
        self._latest = Transaction(self._cluster, self._producer, batches, self._marks)
        return self._latest

    async def aclose(self) -> None:
        await self._cluster.destroy(self._producer)


@asynccontextmanager
async def _step(
    cluster: Cluster, producer: Any, doing: str, seconds: float | None = None
) -> AsyncIterator[None]:
    async with cluster.step(doing, seconds):
        try:
            yield
        except (IllegalOperation, AssertionError):
            if failure := failure_of(producer):
                raise failure from failure.__cause__
            raise
