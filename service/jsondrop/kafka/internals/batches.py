"""Stands in for aiokafka's BatchBuilder, which takes records only one by one.

Also writes a produce request in one join, where aiokafka copies its batches once for each of eight levels.
"""

from collections.abc import Callable
from typing import Any

from aiokafka.protocol.produce import ProduceRequest_v7
from aiokafka.protocol.types import Int16, Int32, String

_TEXT = String("utf-8")


class ReadyBatch:
    def __init__(self, records: int, size: int, stamped: Callable[[int, int, int], bytes]) -> None:
        """`stamped` takes the producer's id, its epoch and the first sequence number."""
        self._records = records
        self._size = size
        self._stamped = stamped
        self._bytes = b""

    def closed(self) -> bool:
        return True

    def record_count(self) -> int:
        return self._records

    def size(self) -> int:
        return self._size

    def _set_producer_state(self, producer_id: int, epoch: int, sequence: int) -> None:
        """Called once, so a batch that is sent again has the same bytes."""
        self._bytes = self._stamped(producer_id, epoch, sequence)

    def _build(self) -> bytes:
        return self._bytes


class _Unjoined:
    """A connection adds its header before a request, and then the length before both. That joins them."""

    def __init__(self, pieces: list[bytes], has_header: bool = False) -> None:
        self._pieces = pieces
        self._has_header = has_header

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def __radd__(self, before: bytes) -> "bytes | _Unjoined":
        pieces = [before, *self._pieces]
        return b"".join(pieces) if self._has_header else _Unjoined(pieces, has_header=True)


def _encode(request: Any) -> _Unjoined:
    pieces = [_TEXT.encode(request.transactional_id), Int16.encode(request.required_acks)]
    pieces += Int32.encode(request.timeout), Int32.encode(len(request.topics))
    for topic, batches in request.topics:
        pieces += _TEXT.encode(topic), Int32.encode(len(batches))
        for partition, batch in batches:
            pieces += Int32.encode(partition), Int32.encode(len(batch)), batch
    return _Unjoined(pieces)


def install() -> None:
    # Every broker since Kafka 2.1 is asked in this version.
    ProduceRequest_v7.encode = _encode
