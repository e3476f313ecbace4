"""`table: by_column`. A column is kept as one text with a cell on each line: a list would be far larger."""

import json
import re
from array import array
from collections.abc import Generator, Iterable, Iterator
from io import BytesIO
from itertools import islice, repeat, zip_longest
from typing import NamedTuple

from jsondrop.config import KiB
from jsondrop.jsontext import (
    CLOSER_OF,
    REFUSED,
    Fault,
    decode_members,
    disguised,
    encode_lines,
    parts_of,
    shown,
    value_end,
)
from jsondrop.model import Tick
from jsondrop.parser.fast.splitter import split_array
from jsondrop.parser.tables.header import MAX_COLUMNS, Header
from jsondrop.parser.text.tokens import OPEN_OBJECT

_RUN_BYTES = 32 * KiB
_GUESSES = 8


class Columns(NamedTuple):
    header: Header
    rows: Iterator[tuple[bytes, ...]]
    height: int


class _Column(NamedTuple):
    name: bytes
    keys: bytes | None
    """None for an array."""
    cells: bytes


def read_columns(table: bytes) -> Generator[Tick, None, Columns]:
    """Raises Fault."""
    if table[0] != OPEN_OBJECT:
        raise Fault("table", "by_column needs an object that maps each column's name to its cells")
    view = disguised(table, nan_as_null=False)
    extents = list(islice(parts_of(view, 0, len(table)), 2 * MAX_COLUMNS + 2))
    names = [table[start:end] for start, end in extents[::2]]
    header, columns = Header(names), list[_Column]()
    for name, (start, end) in zip(names, extents[1::2], strict=True):
        if table[start] not in CLOSER_OF:
            raise Fault("table", f"the column {shown(name)} is neither an array nor an object keyed by row")
        keys, cells = bytearray(), bytearray()
        for more_keys, more_cells in _runs(table, view, start, end):
            keys += more_keys
            cells += more_cells
            yield Tick()
        if cells and columns and bytes(keys) == columns[0].keys:
            columns.append(_Column(name, columns[0].keys, bytes(cells)))
        else:
            columns.append(_Column(name, bytes(keys) or None, bytes(cells)))
    del view
    kinds = {column.keys for column in columns if column.cells}
    if len(kinds) <= 1:
        count = max((column.cells.count(b"\n") for column in columns), default=0)
        return Columns(header, zip_longest(*(BytesIO(c.cells) for c in columns), fillvalue=b"null"), count)
    if None in kinds:
        raise Fault("table", "some columns are arrays and others are keyed by row, so they cannot be matched")
    row_of: dict[bytes, int] = {}
    placed = []
    for column in columns:
        placed.append(_in_row_order(column, row_of))
        yield Tick()
    count = len(row_of)
    return Columns(header, zip(*(_filled(*column, count) for column in placed), strict=True), count)


def _runs(table: bytes, view: bytes, start: int, end: int) -> Iterator[tuple[bytes, bytes]]:
    """The keys and the cells of the container there, some at a time, one on a line."""
    keyed, at, last = table[start] == OPEN_OBJECT, start + 1, end - 1
    while at < last:
        for stop in _guessed_stops(table, at, last, keyed):
            if run := _split(table[at:stop], keyed):
                at = stop + 1
                yield run
                break
        else:
            parts, stop = list[bytes](), min(last, at + _RUN_BYTES)
            while at < stop or (keyed and len(parts) % 2):
                if not (part_end := value_end(view, at, end)):
                    raise RecursionError
                parts.append(table[at:part_end] + b"\n")
                at = part_end + 1
            yield (b"".join(parts[::2]), b"".join(parts[1::2])) if keyed else (b"", b"".join(parts))


def _guessed_stops(table: bytes, start: int, last: int, keyed: bool) -> Iterator[int]:
    """Commas before what starts as this run does. The run decodes only if the guess is right."""
    if last - start <= 2 * _RUN_BYTES:
        yield last
        return
    first, stop = table[start : start + 1], start + _RUN_BYTES
    like = re.escape(first) if first in b'"[{' else b""
    # A row's key is mostly a number or a time, and a name inside a cell is not.
    mark = re.compile(b"," + like + b"[0-9]" * (keyed and table[start + 1 : start + 2].isdigit()))
    for _ in range(_GUESSES):
        if not (found := mark.search(table, stop + 1, start + 2 * _RUN_BYTES)):
            return
        yield (stop := found.start())


def _split(run: bytes, keyed: bool) -> tuple[bytes, bytes] | None:
    try:
        if not keyed:
            return b"", encode_lines(split_array(b"[%b]" % run))
        members = decode_members(b"{%b}" % run)
    except REFUSED:
        return None
    keys, cells = encode_lines(list(members)), encode_lines(list(members.values()))
    # Anything shorter has lost a repeated key, or an escape.
    return (keys, cells) if len(keys) + len(cells) == len(run) + 1 else None


def _in_row_order(column: _Column, row_of: dict[bytes, int]) -> tuple[Iterable[int], bytes]:
    """Adds its keys to `row_of`. Gives the rows that it has cells for, and those cells."""
    keys = map(_unescaped, BytesIO(column.keys or b""))
    rows = array("I", (row_of.setdefault(key, len(row_of)) for key in keys))
    if all(map(int.__lt__, rows, islice(rows, 1, None))):
        return rows, column.cells
    cell_of = dict(zip(rows, BytesIO(column.cells), strict=True))
    if len(cell_of) < len(rows):
        raise Fault("table", f"the column {shown(column.name)} has the same row's key twice")
    rows = array("I", sorted(rows))
    return rows, b"".join(map(cell_of.__getitem__, rows))


def _unescaped(key: bytes) -> bytes:
    return str.encode(json.loads(key), errors="surrogatepass") if b"\\" in key else key[1:-2]


def _filled(rows: Iterable[int], cells: bytes, count: int) -> Iterator[bytes]:
    done = 0
    for row, cell in zip(rows, BytesIO(cells), strict=True):
        if row > done:
            yield from repeat(b"null", row - done)
        yield cell
        done = row + 1
    yield from repeat(b"null", count - done)
