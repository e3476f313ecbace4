"""Record batches: filled by partition, compressed, and stamped with their producer only as they are sent."""

import struct
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, repeat
from operator import add
from typing import Any, NamedTuple, TypeAlias

from fastcrc import crc32

from jsondrop.encode import FRAME_BYTES, MOST_RECORDS, PlainRecords, framed
from jsondrop.kafka.producer.compression import CODECS, UNCOMPRESSED, Codec
from jsondrop.kafka.topics import TopicFacts

Place: TypeAlias = tuple[str, int]
"""A topic and a partition."""
Times: TypeAlias = Sequence[int | None]
_Frame: TypeAlias = Callable[[int, int], bytes]
"""From the first offset and the batch's first time to a block of framed records."""

BATCH_BYTES = 1_000_000
UNCOMPRESSED_BYTES = 4_000_000
"""A consumer unpacks a whole batch at once."""
BLOCK_BYTES, LEAST_BLOCK_BYTES, OPEN_BYTES = 230_000, 64_000, 1_400_000
"""A block is framed and compressed while it is in the cache. All open ones share the last."""

# A record as a Python object, until it is in a block.
_BYTES_BESIDE_A_BODY = 32
_CODEC_FRAMING_BYTES = 64
_UNCHECKED, _CHECKED = struct.Struct(">qiibI"), struct.Struct(">hiqqqhii")
_HEADER_BYTES = _UNCHECKED.size + _CHECKED.size
BEFORE_LENGTH_ENDS = 12
_MAGIC, _TRANSACTIONAL, _NO_LEADER_EPOCH = 2, 0x10, -1


class SealedBatch(NamedTuple):
    place: Place
    records: int
    times: tuple[int, int] | None
    """The first and the latest. None: all have the time of sending."""
    payload: bytes
    codec: int = 0

    def stamped(self, producer_id: int, epoch: int, sequence: int) -> bytes:
        """As it goes to the broker."""
        times = self.times or [_now()] * 2
        attributes = self.codec | _TRANSACTIONAL
        checked = _CHECKED.pack(
            attributes, self.records - 1, *times, producer_id, epoch, sequence, self.records
        )
        length = _HEADER_BYTES - BEFORE_LENGTH_ENDS + len(self.payload)
        crc = crc32.iscsi(self.payload, crc32.iscsi(checked))  # CRC-32C
        return _UNCHECKED.pack(0, length, _NO_LEADER_EPOCH, _MAGIC, crc) + checked + self.payload


@dataclass
class OpenBlock:
    """Records that have no place in a batch yet."""

    topic: TopicFacts
    bodies: list[bytes] = field(default_factory=list)
    times: list[int | None] = field(default_factory=list)
    """Empty until a record has a time of its own."""
    size: int = 0

    def extend(self, bodies: Sequence[bytes], times: Times | None, size: int) -> None:
        if times or self.times:
            self.times += repeat(None, len(self.bodies) - len(self.times))
            self.times += times or repeat(None, len(bodies))
        self.bodies += bodies
        self.size += size


class _FillingBatch:
    """Blocks of framed records. Where the codec can, each is compressed as it comes, so that more fit."""

    def __init__(self, topic: TopicFacts, partition: int, codec: Codec) -> None:
        self._place = topic.name, partition
        self._capacity = _capacity(topic)
        is_stored_as_sent = topic.compression in ("producer", codec.name)
        self._most_uncompressed = UNCOMPRESSED_BYTES if is_stored_as_sent else self._capacity
        self.codec = codec
        self._blocks: list[Any] = []
        self._uncompressed = 0
        self._times: tuple[int, int] | None = None
        self.size = self._records = 0

    def take(self, count: int, size: int, times: list[int] | None, frame: _Frame) -> bool:
        """False if the block needs a new batch. `size` is the most that it can have before compression."""
        if self._records and not self._may_take(count, size, timed=bool(times)):
            return False
        first, latest = self._times or ((times[0], times[0]) if times else (0, 0))
        block = frame(self._records, first)
        packed = self._packed(block, count)
        if self._records and self.size + len(packed) > self._capacity:
            return False
        self._blocks.append(packed)
        self._uncompressed += len(block)
        self._times = (first, max(latest, max(times))) if times else None
        self.size += len(packed)
        self._records += count
        return True

    def sealed(self) -> SealedBatch:
        codec = self.codec
        payload = b"".join([codec.header, *self._blocks, codec.end])
        if codec.at_once:
            packed = bytes(memoryview(codec.at_once(payload)))
            payload, codec = (packed, codec) if len(packed) < len(payload) else (payload, UNCOMPRESSED)
        return SealedBatch(self._place, self._records, self._times, payload, codec.number)

    def _may_take(self, count: int, size: int, *, timed: bool) -> bool:
        """If the block shrinks as the earlier ones did."""
        return (
            self.size + size * self.size // self._uncompressed <= self._capacity
            and self._uncompressed + size <= self._most_uncompressed
            and self._records + count <= MOST_RECORDS
            and bool(self._times) == timed
        )

    def _packed(self, block: bytes, count: int) -> Any:
        """The first block decides whether the batch is compressed."""
        codec = self.codec
        # A record that may need the capacity's margin stays as it is.
        if self._records or count > 1 or len(block) <= self._capacity * 3 // 4:
            if not codec.block:
                return block
            packed = codec.block(block)
            if self._records or len(codec.header) + len(packed) + len(codec.end) < len(block):
                return packed
        self.codec = UNCOMPRESSED
        return block


class Batcher:
    """Gathers records into blocks, and blocks into batches. Each partition's stay in order."""

    def __init__(self, compression: str) -> None:
        self._codec = CODECS[compression]
        self._stored: list[Callable[[], SealedBatch]] = []
        self.sealed: list[SealedBatch] = []
        self._filling: dict[Place, _FillingBatch] = {}
        self.open: dict[Place, OpenBlock] = {}
        self.size = 0
        """Of all its records, before compression."""
        self.packed = 0
        """Of its batches as they are sent, with those that have been taken."""
        self._taken = 0

    @property
    def weight(self) -> int:
        """About the memory that they take, with the stored ones."""
        in_blocks = sum(b.size + _BYTES_BESIDE_A_BODY * len(b.bodies) for b in self.open.values())
        return self.packed - self._taken + in_blocks

    def add(
        self, topic: TopicFacts, partition: int, bodies: Sequence[bytes], times: Times | None = None
    ) -> None:
        """At least one. Each must fit the topic's limit."""
        place, size = (topic.name, partition), sum(map(len, bodies)) + FRAME_BYTES * len(bodies)
        self.size += size
        block = self.open.get(place) or self.open.setdefault(place, OpenBlock(topic))
        enough = min(BLOCK_BYTES, max(OPEN_BYTES // len(self.open), LEAST_BLOCK_BYTES))
        room = min(_capacity(topic), 2 * enough)
        if block.size + size <= room and len(block.bodies) + len(bodies) <= MOST_RECORDS:
            block.extend(bodies, times, size)
            if block.size >= enough:
                self._close(place)
            return
        ends, start = list(accumulate(map(add, map(len, bodies), repeat(FRAME_BYTES)), initial=0)), 0
        while True:
            fitting = bisect_right(ends, ends[start] + min(room, enough) - block.size) - 1
            stop = max(min(fitting, start + MOST_RECORDS - len(block.bodies)), start + (not block.bodies))
            block.extend(bodies[start:stop], times and times[start:stop], ends[stop] - ends[start])
            if (start := stop) == len(bodies):
                return
            self._close(place)
            block = self.open[place] = OpenBlock(topic)

    def add_plain(self, topic: TopicFacts, partition: int, records: PlainRecords) -> None:
        """The same for records that need no body of their own, and share no block with others."""
        if (place := (topic.name, partition)) in self.open:
            self._close(place)
        count, size = len(records.values), records.most_bytes
        if count > 1 and (count > MOST_RECORDS or 2 * size > _capacity(topic)):
            for half in records.halves():
                self.add_plain(topic, partition, half)
            return
        self.size += size
        self._add_block(topic, partition, count, size, None, lambda offset, _: records.framed(offset))

    def take_sealed(self) -> list[SealedBatch]:
        taken, self.sealed = self.sealed, []
        self._taken += sum(len(batch.payload) for batch in taken)
        return taken

    def add_stored(self, load: Callable[[], SealedBatch], size: int) -> None:
        """One that waits elsewhere until it is sent. These come before all others."""
        self._stored.append(load)
        self.packed += size

    def whole_batches(self) -> Iterator[SealedBatch]:
        """With every record but those in `open`."""
        self.seal_blocks()
        yield from (load() for load in self._stored)
        yield from self.sealed

    def seal(self, place: Place) -> None:
        if place in self.open:
            self._close(place)
        self._seal(place)

    def seal_blocks(self) -> None:
        """All but the open ones."""
        for place in list(self._filling):
            self._seal(place)

    def seal_all(self) -> None:
        for place in list(self.open):
            self._close(place)
        self.seal_blocks()

    def _close(self, place: Place) -> None:
        block = self.open.pop(place)
        times = _all_times(block)
        frame = partial(framed, block.bodies, times)
        self._add_block(block.topic, place[1], len(block.bodies), block.size, times, frame)

    def _add_block(
        self, topic: TopicFacts, partition: int, count: int, size: int, times: list[int] | None, frame: _Frame
    ) -> None:
        batch = self._filling.get(place := (topic.name, partition))
        before = batch.size if batch else 0
        if not (batch and batch.take(count, size, times, frame)):
            self._seal(place)
            batch = self._filling[place] = _FillingBatch(topic, partition, self._codec)
            batch.take(count, size, times, frame)
            before = 0
        self.packed += batch.size - before
        if batch.codec is not self._codec:  # the next block may well shrink
            self._seal(place)

    def _seal(self, place: Place) -> None:
        if batch := self._filling.pop(place, None):
            self.sealed.append(batch.sealed())
            self.packed += len(self.sealed[-1].payload) - batch.size


def _capacity(topic: TopicFacts) -> int:
    # A topic may compress batches anew, which can enlarge them, and its limit applies afterwards.
    return min(BATCH_BYTES, topic.max_batch_bytes * 9 // 10 - _CODEC_FRAMING_BYTES) - _HEADER_BYTES


def _all_times(block: OpenBlock) -> list[int] | None:
    times: list[Any] = block.times
    if not all(times):
        now = _now()
        return [now if at is None else at for at in times]
    return times or None


def _now() -> int:
    return int(time.time() * 1000)
