"""The messages of one file that go in one transaction, as Kafka's records."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jsondrop.config import KiB, MiB
from jsondrop.encode import PlainRecords, message_bodies
from jsondrop.jsontext import take
from jsondrop.kafka import Batcher, TopicFacts, partition_of, partitions_of
from jsondrop.ledger.format import Job
from jsondrop.model import Checksum, MessageBatch

_Columns = Sequence[Any]
"""Each is a list, or None."""

HELD_BYTES = 4 * MiB
"""The most memory that one transaction's messages take."""
SENT_BYTES = 12 * MiB
"""About the most in one transaction, which a slow network must carry within a minute."""
SHARING_BYTES = 32 * KiB
"""Fewer share their Kafka batch with other files."""

# So that a transaction of tiny messages is no longer in time than others.
_BYTES_BESIDE_A_RECORD = 32


class Routing(NamedTuple):
    """What all of a file's messages have in common."""

    source: str
    file_id: str
    topic: str
    """The feed's own."""
    partitions: Mapping[str, int]
    """The file's own in each topic, for messages without a key."""

    @classmethod
    def of(cls, job: Job) -> "Routing":
        receipt = job.receipt
        return cls(
            receipt.source, receipt.file_id, receipt.topic, {receipt.topic: job.partition} | job.partitions
        )


class PendingMessages:
    """The file's own task fills it, so that the partition's one writer has only to send it."""

    def __init__(self, routing: Routing, topics: Mapping[str, TopicFacts], compression: str) -> None:
        """`topics` are all those of the feed."""
        self.routing = routing
        self.topics = topics
        self._compression = compression
        self.batches = Batcher(compression)
        self.counts: Counter[str] = Counter()
        self.times: dict[str, tuple[int, int]] = {}
        """The oldest and the newest timestamp for each topic."""
        self.checksum = Checksum(0, {})
        """Of the file's messages, up to the last of these."""

    def following(self) -> "PendingMessages":
        """An empty one for the same file."""
        following = PendingMessages(self.routing, self.topics, self._compression)
        following.checksum = self.checksum
        return following

    def fills(self, transaction_bytes: int) -> bool:
        """That limit is on their size before compression."""
        size = self.batches.size + _BYTES_BESIDE_A_RECORD * self.counts.total()
        return (
            size >= transaction_bytes
            or self.batches.packed >= SENT_BYTES
            or self.batches.weight >= HELD_BYTES
        )

    def add(self, batch: MessageBatch, *, are_dead_letters: bool = False) -> None:
        if not are_dead_letters:
            self.checksum = self.checksum.extended(batch)
        source, file_id, own_topic, _ = self.routing
        if len(batch.lines) >= SHARING_BYTES and (plain := PlainRecords.of(batch, source, file_id)):
            self.counts[own_topic] += batch.count
            self.batches.add_plain(self.topics[own_topic], self._own_partition(own_topic), plain)
            return
        for name, (oldest, newest) in batch.time_ranges(own_topic).items():
            known = self.times.get(name, (oldest, newest))
            self.times[name] = min(oldest, known[0]), max(newest, known[1])
        bodies = message_bodies(batch, source, file_id)
        columns = bodies, batch.timestamps, batch.keys
        for name, (*records, keys) in _grouped(batch.topics or [own_topic], columns):
            topic = self.topics[name]
            self.counts[name] += len(records[0])
            own = self._own_partition(name)
            for number, (part, times) in _grouped(_partitions(keys, topic, own), records):
                self.batches.add(topic, number, part, times)

    def _own_partition(self, topic: str) -> int:
        partitions = self.routing.partitions
        # The topic may have been made anew, and smaller.
        return partitions.get(topic, partitions[self.routing.topic]) % self.topics[topic].partitions


def _partitions(keys: list[Any] | None, topic: TopicFacts, own: int) -> list[int]:
    """`own` is the file's partition, for messages without a key."""
    if not keys or topic.partitions == 1:
        return [own]
    if all(keys):
        return partitions_of(keys, topic.partitions)
    return [own if key is None else partition_of(key, topic.partitions) for key in keys]


def _grouped(labels: Sequence[Any], columns: _Columns) -> Iterator[tuple[Any, _Columns]]:
    """Each label with its part of the columns. A lone label has them whole."""
    if len(distinct := sorted(set(labels))) == 1:
        return iter([(distinct[0], columns)])
    parts = [_parts(column, labels, distinct) if column else [None] * len(distinct) for column in columns]
    return zip(distinct, zip(*parts, strict=True), strict=True)


def _parts(column: list[Any], labels: Sequence[Any], distinct: list[Any]) -> list[Any]:
    parts: Any = {label: [] for label in distinct}
    deque(map(list.append, take(parts, labels), column), maxlen=0)
    return list(parts.values())
