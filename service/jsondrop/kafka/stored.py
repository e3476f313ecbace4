"""Record batches as a broker stores them, for a reader that needs their producers and their bytes."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from aiokafka.record import MemoryRecords

from jsondrop.kafka.internals.abort_markers import is_abort_marker
from jsondrop.kafka.producer.batches import Place, SealedBatch
from jsondrop.model import Unavailable

_HEADER = struct.Struct(">qi9xhiqqqhii")
_BEFORE_LENGTH_ENDS = 12
_CODEC, _TRANSACTIONAL, _CONTROL = 0x07, 0x10, 0x20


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


def split_fetch(
    fetched: bytes, aborts: list[tuple[int, int]] | None
) -> Iterator[tuple[int, StoredBatch | None]]:
    """The end offset of each whole batch, with the batch if it is a transaction's.

    `aborts` has producer ids and first offsets, the last first. It is None if the fetch was uncommitted.
    """
    coming, aborted, at = list(aborts or ()), set[int](), 0
    while at + _HEADER.size <= len(fetched):
        offset, size, attributes, last, _, _, producer, epoch, sequence, count = _HEADER.unpack_from(
            fetched, at
        )
        start, at, end = at, at + _BEFORE_LENGTH_ENDS + size, offset + last + 1
        if at > len(fetched):
            return
        while coming and coming[-1][1] < end:
            aborted.add(coming.pop()[0])
        if not (attributes & _TRANSACTIONAL and count):
            yield end, None
            continue
        raw, is_marker = fetched[start:at], bool(attributes & _CONTROL)
        if not (batch := MemoryRecords(raw).next_batch()).validate_crc():
            raise Unavailable("kafka", f"the batch at offset {offset} came with a wrong checksum")
        outcome = None if aborts is None else producer in aborted
        if is_marker and (outcome := is_abort_marker(batch)):
            aborted.discard(producer)
        yield end, StoredBatch(offset, end, producer, epoch, sequence, count, is_marker, outcome, raw)
