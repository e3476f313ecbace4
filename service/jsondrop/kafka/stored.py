"""Record batches as a broker stores them, for a reader that needs their producers and their bytes."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from aiokafka.record import MemoryRecords

from jsondrop.kafka.internals.abort_markers import is_abort_marker
from jsondrop.kafka.producer.batches import BEFORE_LENGTH_ENDS, Place, SealedBatch
from jsondrop.model import Unavailable

_HEADER = struct.Struct(">qi9xhiqqqhii")
_CODEC = 0x07


class StoredBatch(NamedTuple):
    """A transaction's batch, or the marker that ends it."""

    offset: int
    end: int
    producer_id: int
    epoch: int
    sequence: int
    count_left: int
    """Of its records, after compaction."""
    is_marker: bool
    aborted: bool | None
    """None if it was read uncommitted. A marker always tells."""
    raw: bytes

    def records(self) -> list[Any]:
        return list(MemoryRecords(self.raw).next_batch())

    def sealed(self, place: Place) -> SealedBatch:
        """To be sent again, with the same keys, times, headers and values."""
        _, _, attributes, _, first, latest, *_ = _HEADER.unpack_from(self.raw)
        payload = self.raw[_HEADER.size :]
        return SealedBatch(place, self.count_left, (first, latest), payload, attributes & _CODEC)


class Aborts:
    """Tells which batches of one partition's committed fetch are aborted."""

    def __init__(self, answer: Any) -> None:
        # Producer ids and first offsets. Their place in the answer depends on its version.
        listed = next((part for part in answer if isinstance(part, list)), ())
        self._coming = sorted(listed, key=lambda each: -each[1])
        self._producers: set[int] = set()

    def include(self, batch: Any) -> bool:
        """Takes each batch in its turn. A marker is included if it is that of an abort."""
        while self._coming and self._coming[-1][1] < batch.next_offset:
            self._producers.add(self._coming.pop()[0])
        if not batch.is_control_batch:
            return batch.is_transactional and batch.producer_id in self._producers
        if is_abort := is_abort_marker(batch):
            self._producers.discard(batch.producer_id)
        return is_abort


def checked(batch: Any, partition: int) -> Any:
    """Raises Unavailable."""
    if not batch.validate_crc():
        raise Unavailable("kafka", f"a batch in partition {partition} came with a wrong checksum")
    return batch


def split_fetch(answer: Any, *, committed: bool) -> Iterator[tuple[int, StoredBatch | None]]:
    """The end offset of each whole batch of one partition, with the batch if it is a transaction's."""
    fetched, aborts, at = answer[-1] or b"", Aborts(answer), 0
    while at + _HEADER.size <= len(fetched):
        offset, size, *_, producer, epoch, sequence, count = _HEADER.unpack_from(fetched, at)
        start, at = at, at + BEFORE_LENGTH_ENDS + size
        if at > len(fetched):
            return
        batch = checked(MemoryRecords(raw := fetched[start:at]).next_batch(), answer[0])
        end, is_marker, aborted = batch.next_offset, batch.is_control_batch, aborts.include(batch)
        outcome = aborted if committed or is_marker else None
        stored = StoredBatch(offset, end, producer, epoch, sequence, count, is_marker, outcome, raw)
        yield end, stored if batch.is_transactional and count else None
