"""Leaves out what a file gave before it grew.

The same first bytes do not prove the same first records. More text can lengthen a number, or turn a line of
several records into one bad record, and a new `root` counts other things.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from isal.isal_zlib import crc32
from msgspec import UNSET, Struct, UnsetType

from jsondrop.jsontext import as_lines, part_of
from jsondrop.model import BadRecord, Filtered, RecordBatch
from jsondrop.parser import Item

_MOST_BROKEN = 100


class Progress(Struct, frozen=True):
    """How far a file has been read."""

    records: int = 0
    """The number of its last well-formed record."""
    checksum: int = 0
    """CRC-32 of the well-formed records and their numbers."""
    broken: tuple[int, ...] = ()
    """The same of each of the last bad ones after those, which may only have been cut short."""
    broken_to: tuple[int, int, int] | UnsetType = UNSET
    """The number, line and column of the last bad one before those, if there were more."""


class Growth:
    def __init__(self, before: Progress) -> None:
        self.starts_as_before = not before.records
        """If this is still false at the file's end, records were left out that had not been read."""
        self.left_out = before.records
        self._before = before
        self._records = self._checksum = 0
        self._broken = deque[tuple[int, tuple[int, int, int]]](maxlen=_MOST_BROKEN + 1)
        """The checksum and the place of each."""

    @property
    def progress(self) -> Progress:
        checksums = tuple(checksum for checksum, _ in self._broken)[-_MOST_BROKEN:]
        earlier = self._broken[0][1] if len(self._broken) > _MOST_BROKEN else UNSET
        return Progress(self._records, self._checksum, checksums, earlier)

    def only_new(self, items: Iterable[Item]) -> Iterator[Item]:
        """The others count as filtered."""
        for item in items:
            if isinstance(item, RecordBatch):
                yield from self._new_records(item)
            else:
                yield Filtered(1) if isinstance(item, BadRecord) and self._is_known(item) else item

    def _new_records(self, batch: RecordBatch) -> Iterator[Item]:
        if (old := min(len(batch.records), self._before.records + 1 - batch.first)) > 0:
            self._note(batch, old)
            self.starts_as_before = self._checksum == self._before.checksum
            yield Filtered(old)
            batch = batch.without_first(old)
        if batch.records:
            self._note(batch, len(batch.records))
            yield batch

    def _note(self, batch: RecordBatch, count: int) -> None:
        """The checksum does not depend on where batches end."""
        if batch.first != self._records + 1:
            self._checksum = crc32(b"%d:" % batch.first, self._checksum)
        self._checksum = crc32(as_lines(part_of(batch.records, 0, count)), self._checksum)
        self._records = batch.first + count - 1
        self._broken.clear()

    def _is_known(self, bad: BadRecord) -> bool:
        if bad.record <= self._before.records:
            return True
        checksum = crc32(f"{bad.record}:{bad.text}".encode(errors="surrogatepass"))
        self._broken.append((checksum, (bad.record, bad.line, bad.column)))
        # The number alone would not do: more text can join broken lines, and so free their numbers.
        last = self._before.broken_to
        is_earlier = last is not UNSET and bad.record <= last[0] and (bad.line, bad.column) <= last[1:]
        self.left_out += (is_known := is_earlier or checksum in self._before.broken)
        return is_known
