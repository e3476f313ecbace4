"""The one way to read a topic outside a consumer group.

It fetches by itself. aiokafka's consumer costs twice as much for each record, and has one isolation
level, though the end of a topic and its committed records need two.
"""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

from aiokafka import errors
from aiokafka.conn import CloseReason
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.record import MemoryRecords
from msgspec import Struct

from jsondrop.config import MiB
from jsondrop.kafka.brokers import Unreachable
from jsondrop.kafka.connection import STEP_SECONDS, Cluster
from jsondrop.kafka.stored import Aborts, StoredBatch, checked, split_fetch
from jsondrop.kafka.topics import TopicFacts
from jsondrop.model import Receipt, Unavailable, as_receipt

# A transaction may stay open for a minute, and nothing behind it can be read until it ends.
STALL_SECONDS = 60 + STEP_SECONDS
RUN_RECORDS = 1000

_WAIT_MS = 500
_ANSWER_MS = 20_000
_LATEST, _EARLIEST = -1, -2

Offsets = dict[int, int]
"""By partition."""


class Record(Struct, gc=False):
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


Sieve = Callable[[list[Record]], list[Record]]
"""It gets aiokafka's own records, which saves copying them, so it may read only `key` and `value`."""

_FIELDS = [attrgetter(name) for name in Record.__struct_fields__[1:]]


class TopicReader:
    """Has connections inside `async with`. Any call may raise Unavailable, and can then be made again."""

    def __init__(
        self, cluster: Cluster, topic: TopicFacts, partitions: Iterable[int] = (), *, committed: bool = True
    ) -> None:
        self.positions: Offsets = dict.fromkeys(partitions or range(topic.partitions), 0)
        """Just after what has been yielded. Set it to seek; an offset that is gone means the first."""
        self._cluster = cluster
        self._brokers = cluster.brokers
        self._topic = topic.name
        self._committed = committed
        self._leaders: dict[int, int] = {}
        self._connections: dict[int, Any] = {}

    async def __aenter__(self) -> "TopicReader":
        await self._brokers.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._connections:
            self._brokers.disconnect(self._connections.popitem()[1], CloseReason.SHUTDOWN)
        await self._brokers.__aexit__()

    async def starts(self) -> Offsets:
        """Retention and deletion move them on; compaction does not."""
        return await self._offsets(_EARLIEST)

    async def ends(self, *, stable: bool = False) -> Offsets:
        """The stable ones lie before any open transaction, so that reading up to them never waits."""
        return await self._offsets(_LATEST, stable)

    async def offsets_at(self, time: float) -> Offsets:
        """Of the first records from this Unix time on; a partition that has none gives its stable end."""
        ends, found = await self.ends(stable=True), await self._offsets(int(time * 1000), stable=True)
        return {partition: ends[partition] if at < 0 else at for partition, at in found.items()}

    def to_end(self, ends: Offsets | None = None) -> AsyncIterator[list[Record]]:
        """Runs of records, up to `ends` or else through all that was committed before the call."""
        return self._between(self.positions, ends)

    async def receipts(self) -> AsyncIterator[Receipt]:
        """To the end, less any record that is none."""
        async for records in self.to_end():
            for _, receipt in receipts_in(records):
                yield receipt

    async def follow(self) -> AsyncIterator[list[Record]]:
        """Runs of records for ever, as they are committed. It waits out an outage."""
        while True:
            try:
                for records in await self._fetch(self.positions, dict.fromkeys(self.positions, 2**63)):
                    yield records
                    await asyncio.sleep(0)
            except Unavailable as error:
                if not isinstance(error.__cause__, TimeoutError):
                    raise

    async def newest_first(self, ends: Offsets, sieve: Sieve = list) -> AsyncIterator[Record]:
        """From `ends` back to the positions, which stay. Partitions take turns by their records' times.

        A `sieve` drops records in bulk. The oldest of each run comes anyway, to tell how far it has got.
        """
        firsts, heap = await self._offsets(_EARLIEST), []
        for number, end in ends.items():
            older = self._backward(number, max(firsts[number], self.positions[number]), end, sieve)
            if record := await anext(older, None):
                heap.append((-record.timestamp, -number, record, older))
        heapq.heapify(heap)
        while heap:
            _, rank, newest, older = heapq.heappop(heap)
            yield newest
            if record := await anext(older, None):
                heapq.heappush(heap, (-record.timestamp, rank, record, older))

    async def stored(
        self, partition: int, start: int, end: int, *, stable_end: int
    ) -> AsyncGenerator[StoredBatch, None]:
        """The batches of transactions, aborted or not. From `stable_end` on it reads uncommitted."""

        def request(offset: int, committed: bool, _: list[int]) -> Any:
            return FetchRequest(_WAIT_MS, 1, MiB, int(committed), [(self._topic, [(partition, offset, MiB)])])

        while (position := start) < end:
            async with self._cluster.step(f"read {self._topic}", STALL_SECONDS):
                while start == position:
                    committed = start < stable_end
                    [answer] = await self._ask_leaders([partition], partial(request, start, committed))
                    found = list(split_fetch(answer, committed=committed))
                    if answer[1]:
                        start = max(start, (await self.starts())[partition])
                    start = found[-1][0] if found else start
            for _, batch in found:
                if batch and batch.offset < end:
                    yield batch

    async def _backward(self, partition: int, first: int, end: int, sieve: Sieve) -> AsyncIterator[Record]:
        stride = 16
        while end > first:
            start = max(first, end - stride)
            runs = self._between({partition: start}, {partition: end}, sieve)
            window = [one async for run in runs for one in run]
            for record in reversed(window):
                yield record
            small = sum(len(record.value or b"") for record in window) < MiB
            end, stride = start, min(2 * stride, 8 * RUN_RECORDS) if small else stride

    async def _between(
        self, positions: Offsets, ends: Offsets | None, sieve: Sieve = list
    ) -> AsyncIterator[list[Record]]:
        ends = ends or await self.ends()
        while left := {partition: end for partition, end in ends.items() if positions[partition] < end}:
            async with self._cluster.step(f"read {self._topic}", STALL_SECONDS):
                before = dict(positions)
                while (runs := await self._fetch(positions, left, sieve)) == () and positions == before:
                    pass
            for records in runs:
                yield records
                await asyncio.sleep(0)

    async def _fetch(self, positions: Offsets, ends: Offsets, sieve: Sieve = list) -> Iterable[list[Record]]:
        """Gives () if nothing came. The runs are decoded, and move the positions, as they are taken."""

        def request(partitions: list[int], wait_ms: int) -> Any:
            wanted = [(partition, positions[partition], MiB) for partition in partitions]
            return FetchRequest(wait_ms, 1, 4 * MiB, int(self._committed), [(self._topic, wanted)])

        # An idle leader must not hold up one that has more, so the first try does not wait.
        for wait_ms in (0, _WAIT_MS):
            answers = await self._ask_leaders(ends, partial(request, wait_ms=wait_ms))
            if gone := [number for number, code, *_ in answers if code]:
                firsts = await self._offsets(_EARLIEST)
                positions.update({number: firsts[number] for number in gone})
            if filled := [answer for answer in answers if answer[-1]]:
                return chain.from_iterable(
                    _runs(answer, positions, ends[answer[0]], sieve) for answer in filled
                )
        return ()

    async def _offsets(self, time: int, stable: bool = False) -> Offsets:
        def request(partitions: list[int]) -> Any:
            return OffsetRequest(-1, int(stable), [(self._topic, [(number, time) for number in partitions])])

        return {number: offset for number, _, _, offset in await self._ask_leaders(self.positions, request)}

    async def _ask_leaders(self, partitions: Iterable[int], request: Callable[[list[int]], Any]) -> list[Any]:
        """Each partition's part of its leader's answer, with no error but an offset out of range."""
        left, answers = set(partitions), []
        async with self._cluster.step(f"read {self._topic}"):
            while True:
                with suppress(Unreachable):
                    self._leaders = self._leaders or await self._find_leaders()
                shares = defaultdict(list)
                for partition in sorted(left):
                    shares[self._leaders.get(partition, -1)].append(partition)
                asked = (self._ask(leader, request(share)) for leader, share in shares.items())
                for answer in chain.from_iterable(await asyncio.gather(*asked)):
                    if (error := errors.for_code(answer[1])) in (
                        errors.NoError,
                        errors.OffsetOutOfRangeError,
                    ):
                        left.remove(answer[0])
                        answers.append(answer)
                    elif not error.retriable:
                        raise error(self._topic)
                if not left:
                    return answers
                self._leaders = {}
                await asyncio.sleep(0.1)

    async def _find_leaders(self) -> dict[int, int]:
        code, *_, partitions = (await self._brokers.metadata(self._topic)).topics[0]
        if code == errors.TopicAuthorizationFailedError.errno:
            raise errors.TopicAuthorizationFailedError(self._topic)
        return {number: leader for _, number, leader, *_ in partitions}

    async def _ask(self, leader: int, request: Any) -> list[Any]:
        """No answers if the leader is not to be had. Only a connection that has answered is kept."""
        connection = self._connections.pop(leader, None)
        try:
            with suppress(errors.KafkaError, OSError):
                if address := self._brokers.live.get(leader):
                    connection = connection or await self._brokers.connect(address, _ANSWER_MS)
                    response = await connection.send(request)
                    self._connections[leader], connection = connection, None
                    return [answer for _, answers in response.topics for answer in answers]
            return []
        finally:
            if connection:
                self._brokers.disconnect(connection, CloseReason.SHUTDOWN)


def receipts_in(records: Iterable[Record]) -> Iterator[tuple[Record, Receipt]]:
    return ((record, receipt) for record in records if (receipt := as_receipt(record.value)))


def _runs(answer: Any, positions: Offsets, end: int, sieve: Sieve) -> Iterator[list[Record]]:
    """The records of one partition's fetch that lie between its position and `end`, less the aborted."""
    partition, batches = answer[0], MemoryRecords(answer[-1])
    aborts = Aborts(answer)
    position, records = positions[partition], list[Any]()

    def run() -> list[Record]:
        kept = records[:1] + sieve(records[1:])
        return list(map(Record, repeat(partition), *(map(field, kept) for field in _FIELDS)))

    while position < end and batches.has_next():
        batch = checked(batches.next_batch(), partition)
        if not (aborts.include(batch) or batch.is_control_batch):
            found = list(batch)
            if found and not position <= found[0].offset <= found[-1].offset < end:
                found = [record for record in found if position <= record.offset < end]
            records += found
        position = min(max(position, batch.next_offset), end)
        if len(records) >= RUN_RECORDS:
            positions[partition] = position
            yield run()
            records = []
    positions[partition] = position
    yield run()
