"""Kafka's records, written by column, so that nothing is done for each of them in Python.

A record's body is its key, value and headers. It is the same in any batch, which adds a frame to it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, repeat
from operator import add, itemgetter
from typing import Any, NamedTuple, TypeAlias

from jsondrop.encode.varints import Pieces, joined, length_varints, size_varints, varint, varints
from jsondrop.jsontext import sizes_of, split_lines, take
from jsondrop.model import ID_HEADER, SOURCE_HEADER, TOMBSTONE, MessageBatch, ObjectLines

Nullable: TypeAlias = Sequence[bytes | None]

MOST_RECORDS = 8192
"""In one batch. Their offsets then take two bytes at most."""
FRAME_BYTES = 13
"""At most, around a body of under 1 MiB: length, attributes, time and offset."""
# The table for all offsets takes half a MiB, and small files never need it.
_FEW_RECORDS = 1024

_NULL, _ZERO = varint(-1), varint(0)
_SOURCE_NAME, _ID_NAME = (varint(len(name)) + name.encode() for name in (SOURCE_HEADER, ID_HEADER))
_ONE_BYTE_OFFSETS = 64
_TABLED_SIZES = 4096


def bare_bodies(keys: Nullable, values: Nullable) -> list[bytes]:
    """Of records without headers."""
    return joined([*_sized(keys), *_sized(values), repeat(_ZERO)])


def headed_tombstone(key: bytes, header: str, content: bytes) -> bytes:
    """The body of a record with no value and one header."""
    return b"".join([varint(len(key)), key, _NULL, varint(1), _text(header), varint(len(content)), content])


def message_bodies(batch: MessageBatch, source: str, file_id: str) -> list[bytes]:
    own: Pieces = []
    counts: list[int] = []
    always = 2
    for name, column in (batch.headers or {}).items():
        if all(column) or None not in column:
            always += 1
            own += repeat(_text(name)), *_sized(column)
        else:
            counts = list(map(add, counts or repeat(0), [text is not None for text in column]))
            own += _where_given(_text(name), column)
    start = _before_the_id(source)
    parts: Pieces = [*_sized(batch.keys)] if batch.keys else [repeat(_NULL)]
    parts += _sized(batch.values or _values_in(batch))
    if counts:
        parts.append(size_varints(list(map(add, counts, repeat(always)))))
    else:
        start = varint(always) + start
    return joined([*parts, *_ids(batch, start, f"{file_id}:".encode()), *own])


def framed(bodies: Sequence[bytes], times: Sequence[int] | None, offset: int, first_time: int) -> bytes:
    """The records of one batch from `offset` on. Without `times`, all have the batch's own."""
    count, sizes = len(bodies), map(len, bodies)
    table = _offsets(bool(times), _FEW_RECORDS if offset + count <= _FEW_RECORDS else MOST_RECORDS)
    offsets, offset_sizes = (column[offset : offset + count] for column in table)
    if not times:
        return _in_rows(size_varints(list(map(add, sizes, offset_sizes))), offsets, bodies)
    deltas = varints([time - first_time for time in times])
    lengths = size_varints(list(map(add, map(add, sizes, offset_sizes), map(len, deltas))))
    return _in_rows(lengths, [_ZERO] * count, deltas, offsets, bodies)


def _in_rows(*columns: Sequence[bytes]) -> bytes:
    pieces = [b""] * (len(columns) * len(columns[0]))
    for at, column in enumerate(columns):
        pieces[at :: len(columns)] = column
    return b"".join(pieces)


class PlainRecords(NamedTuple):
    """Messages with only a value and ids in a row. One join frames them, with no body for each."""

    values: Sequence[Any]
    sizes: Sequence[int]
    total: int
    """The sum of the sizes."""
    first: int
    """The record number of the first."""
    before_id: bytes
    id_prefix: bytes

    @classmethod
    def of(cls, batch: MessageBatch, source: str, file_id: str) -> "PlainRecords | None":
        if batch.ids or batch.columns:
            return None
        values = _values_in(batch)
        before_id, total = varint(2) + _before_the_id(source), len(batch.lines) - batch.count
        return cls(values, sizes_of(values), total, batch.first, before_id, f"{file_id}:".encode())

    @property
    def most_bytes(self) -> int:
        last_id = len(self.id_prefix) + len(str(self.first + len(self.values)))
        return self.total + len(self.values) * (FRAME_BYTES + len(self.before_id) + last_id)

    def halves(self) -> Iterator["PlainRecords"]:
        for part in (slice(0, half := len(self.values) // 2), slice(half, None)):
            sizes, first = self.sizes[part], self.first + part.start
            yield self._replace(values=self.values[part], sizes=sizes, total=sum(sizes), first=first)

    def framed(self, offset: int) -> bytes:
        """As `framed` gives them, with no times."""
        count, heads = len(self.values), _keyless_heads()
        pieces: list[Any] = [b""] * (6 * count)
        pieces[1::6], pieces[3::6] = heads[offset : offset + count], self.values
        wider = min(max(_ONE_BYTE_OFFSETS - offset, 0), count)
        for start, stop in ((0, wider), (wider, count)):
            for tail, digits in _ids_in_a_row(
                self.first + start, stop - start, self.before_id, self.id_prefix
            ):
                end, beside = start + len(digits), len(heads[offset + start]) + len(tail) + len(digits[0])
                columns = *_both_lengths(self.sizes[start:end], beside), [tail] * len(digits), digits
                for at, column in zip((0, 2, 4, 5), columns, strict=True):
                    pieces[6 * start + at : 6 * end : 6] = column
                start = end
        return b"".join(pieces)


def _both_lengths(sizes: Sequence[int], beside: int) -> tuple[Sequence[bytes], Sequence[bytes]]:
    """Of each record and of its value. `beside` counts all but the value and its length."""
    if len(sizes) > 1:
        with suppress(IndexError):
            pick, (of_records, of_values) = itemgetter(*sizes), _length_tables(beside)
            return pick(of_records), pick(of_values)
    of_each = size_varints(sizes)
    return size_varints(
        [beside + size + len(spelled) for size, spelled in zip(sizes, of_each, strict=True)]
    ), of_each


@lru_cache(32)
def _length_tables(beside: int) -> tuple[Sequence[bytes], Sequence[bytes]]:
    of_values = size_varints(range(_TABLED_SIZES))
    short, long = range(beside + 1, beside + 65), range(beside + 66, beside + 2 + _TABLED_SIZES)
    return size_varints([*short, *long]), of_values


@cache
def _keyless_heads() -> list[bytes]:
    return [head + _NULL for head in _offsets(False, MOST_RECORDS)[0]]


@cache
def _offsets(timed: bool, most: int) -> tuple[Sequence[Any], Sequence[Any]]:
    """With their sizes. Those count the attributes, which untimed ones start with, as with a time of zero."""
    offsets = size_varints(range(most))
    if not timed:
        offsets = [_ZERO + _ZERO + offset for offset in offsets]
    return offsets, [len(offset) + timed for offset in offsets]


def _values_in(batch: MessageBatch) -> Nullable:
    values = batch.texts or split_lines(batch.lines)
    if batch.keys and not isinstance(values, ObjectLines) and TOMBSTONE in values:
        return [None if line == TOMBSTONE else line for line in values]
    return values


def _before_the_id(source: str) -> bytes:
    return _SOURCE_NAME + _text(source) + _ID_NAME


def _ids(batch: MessageBatch, before: bytes, prefix: bytes) -> Pieces:
    if not batch.ids:
        rows = list(_ids_in_a_row(batch.first, batch.count, before, prefix))
        return [
            chain(*(repeat(start, len(ends)) for start, ends in rows)),
            chain(*(ends for _, ends in rows)),
        ]
    sizes = list(map(len, batch.ids))
    starts = {size: before + varint(len(prefix) + size) + prefix for size in set(sizes)}
    return [take(starts, sizes) if len(starts) > 1 else repeat(starts[sizes[0]]), batch.ids]  # type: ignore[arg-type]


def _ids_in_a_row(
    first: int, count: int, before: bytes, prefix: bytes
) -> Iterator[tuple[bytes, list[bytes]]]:
    """For each stretch that differs only in its last digits: all before those, and those."""
    while count:
        thousands, low = divmod(first, 1000)
        width, start = (3, b"%b%d" % (prefix, thousands)) if thousands else (len(str(low)), prefix)
        digits = _digits(width)[low : low + count]
        yield before + varint(len(start) + width) + start, digits
        first, count = first + len(digits), count - len(digits)


@cache
def _digits(width: int) -> list[bytes]:
    return [b"%0*d" % (width, number) for number in range(10**width)]


def _where_given(start: bytes, column: Nullable, otherwise: bytes = b"") -> Pieces:
    """A key, value or header that some records go without."""
    texts = [text or b"" for text in column]
    sizes = zip(column, length_varints(texts), strict=True)
    return [[otherwise if text is None else start + size for text, size in sizes], texts]


def _sized(column: Any) -> Pieces:
    try:
        return [length_varints(column), column]
    except TypeError:
        return _where_given(b"", column, _NULL)


def _text(text: str) -> bytes:
    return varint(len(encoded := text.encode())) + encoded
