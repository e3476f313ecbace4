"""Bytes that must wait: in memory while that is cheap, then on disk, within one budget."""

import io
import math
import struct
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import msgspec

from jsondrop.config import KiB, MiB
from jsondrop.model import BadFile, MessageBatch, Unavailable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

MEMORY_FOR_ONE = 4 * MiB
MEMORY_FOR_ALL = 16 * MiB
MEMORY_TO_REWIND = 9 * MiB
PIECE_BYTES = 256 * KiB
_LENGTHS = struct.Struct("QQ")
_AS_IT_IS_BYTES = 32 * KiB
_LEFT_FOR_OTHERS = MEMORY_FOR_ALL // 2
"""Batches that are kept as they are never move to disk, so they may not take this much of the budget."""

_encode = msgspec.msgpack.Encoder().encode
_decode_batch = msgspec.msgpack.Decoder(MessageBatch).decode


@dataclass
class SpoolBudget:
    """What all the buffers of one worker may still take. Only a Spool gives way; the others may overdraw."""

    dir: Path | None = None
    disk_left: float = math.inf
    memory_left: int = MEMORY_FOR_ALL

    def __post_init__(self) -> None:
        self.share = self.disk_left

    @property
    def folder(self) -> Path:
        return self.dir or Path(tempfile.gettempdir())

    def rewind_buffer(self, stored_bytes: int = 0, is_judged: bool = False) -> "SpillBuffer":
        """For a zip, or text that the parser must see twice, in a file of that size.

        A file that `is_judged` keeps its verdict, which a worker with a larger share may have given.
        """
        return SpillBuffer(self, MEMORY_TO_REWIND, stored_bytes, is_judged)

    def scratch_file(self) -> IO[bytes]:
        """It has no name, so a crash leaves nothing behind."""
        # A cleaner of temporary files may have found the folder empty, and removed it.
        self.folder.mkdir(parents=True, exist_ok=True)
        return _Scratch(self)


class _Scratch(io.BufferedRandom):
    def __init__(self, budget: SpoolBudget) -> None:
        self._budget = budget
        self._size = 0
        super().__init__(tempfile.TemporaryFile(buffering=0, dir=budget.folder))  # noqa: SIM115

    def write(self, data: "ReadableBuffer", /) -> int:
        written = super().write(data)
        self._resize(max(self._size, self.tell()))
        return written

    def close(self) -> None:
        self._resize(0)
        # Closing flushes, which fails again on a full disk.
        with suppress(OSError):
            super().close()

    def _resize(self, size: int) -> None:
        self._budget.disk_left -= size - self._size
        self._size = size


class SpillBuffer:
    """Bytes that are appended, and read back. Raises Unavailable if the disk fails."""

    def __init__(
        self,
        budget: SpoolBudget,
        memory_bytes: int = MEMORY_FOR_ONE,
        stored_bytes: int = 0,
        is_judged: bool = False,
    ) -> None:
        self._stored_bytes = stored_bytes
        self._is_judged = is_judged
        self._budget = budget
        self._memory_bytes = memory_bytes
        self._file: IO[bytes] = io.BytesIO()
        self.size = self._in_memory = 0

    def append(self, data: bytes | bytearray) -> None:
        try:
            if self._stays_in_memory(len(data)):
                self._hold(self.size + len(data))
            elif self._in_memory == self.size:
                held, self._file = cast(io.BytesIO, self._file).getvalue(), self._budget.scratch_file()
                self._hold(0)
                self._file.write(held)
            self._file.seek(self.size)
            self.size += self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise self._disk_failure(error) from error

    def check_room(self, more: int) -> None:
        """Before it takes so much more of a zip. Raises Unavailable, or BadFile if it can never fit."""
        size, budget = max(self._stored_bytes, self.size + more), self._budget
        if size <= self._memory_bytes or size <= (room := budget.disk_left + self.size - self._in_memory):
            return
        needs = f"a zip needs at least {size:,} bytes of scratch disk"
        if size > budget.share and not self._is_judged:
            share = f"a worker's share of spool.max_bytes is {int(budget.share):,}"
            advice = "send a tar or smaller zips, or have that setting raised and the file replayed"
            raise BadFile("too_large", f"{needs}, and {share}; {advice}")
        free = f"this worker has {max(0, int(room)):,} free of its share of spool.max_bytes"
        raise Unavailable("spool", f"{needs}, and {free}")

    def read(self, offset: int, size: int) -> bytes:
        try:
            self._file.seek(offset)
            return self._file.read(size)
        except OSError as error:
            raise self._disk_failure(error) from error

    def pieces(self) -> Iterator[bytes]:
        return (self.read(offset, PIECE_BYTES) for offset in range(0, self.size, PIECE_BYTES))

    def close(self) -> None:
        self._hold(0)
        self._file.close()

    def _stays_in_memory(self, more: int) -> bool:
        return self._in_memory == self.size and self.size + more <= self._memory_bytes

    def _hold(self, in_memory: int) -> None:
        self._budget.memory_left -= in_memory - self._in_memory
        self._in_memory = in_memory

    def _disk_failure(self, error: OSError) -> Unavailable:
        cause = f"{self._budget.folder}: {error.strerror or error}"
        return Unavailable("spool", f"cannot use a scratch file in {cause}")


class Spool(SpillBuffer):
    """A file's output until its verdict. Only a cache: past the budget, or on a bad disk, it drops all."""

    dropped = False
    failure: str | None = None
    """What the disk said, if that is why."""
    _first: tuple[MessageBatch, ...] = ()
    """Kept as they are, which saves three copies. The later ones are encoded."""
    _first_weight = 0
    """What they take of the budget. One small batch is free."""

    def append(self, data: bytes | bytearray) -> None:
        if not self._stays_in_memory(len(data)) and self._in_memory + len(data) > self._budget.disk_left:
            self.close()
        if not self.dropped:
            try:
                super().append(data)
            except Unavailable as error:
                self.failure = str(error)
                self.close()

    def add_batch(self, batch: MessageBatch) -> None:
        if self.dropped:
            return
        weight, spare = batch.weight, self._budget.memory_left - _LEFT_FOR_OTHERS
        if not (self._first or self.size) and weight <= _AS_IT_IS_BYTES:
            self._first = (batch,)
        elif not self.size and weight <= min(self._memory_bytes, spare):
            self._first += (msgspec.structs.replace(batch),)  # a copy holds no `texts`
            self._first_weight += weight
            self._memory_bytes -= weight
            self._budget.memory_left -= weight
        else:
            rest = _encode(msgspec.structs.replace(batch, lines=b""))  # the lines need no copy
            self.append(_LENGTHS.pack(len(rest), len(batch.lines)) + rest)
            self.append(batch.lines)

    def batches(self) -> Iterator[MessageBatch]:
        yield from self._first
        offset = 0
        while offset < self.size:
            rest, lines = _LENGTHS.unpack(self.read(offset, _LENGTHS.size))
            batch = _decode_batch(self.read(offset := offset + _LENGTHS.size, rest))
            batch.lines = self.read(offset + rest, lines)
            yield batch
            offset += rest + lines

    def close(self) -> None:
        self._budget.memory_left += self._first_weight
        self.dropped, self._first, self._first_weight = True, (), 0
        super().close()

    def _stays_in_memory(self, more: int) -> bool:
        return more <= self._budget.memory_left and super()._stays_in_memory(more)
